// What the runtime needs of Linux, with a header for each processor.
//
// Each C file becomes one piece of machine code with no relocations, entered at its first byte. So
// its constants lie among its code, and it has no variables of its own.
#pragma once

typedef unsigned long u64;
typedef unsigned int u32;

#ifdef __aarch64__
#include "aarch64.h"
#else
#include "x86_64.h"
#endif

#define TEXT(literal)                                                                                \
  ({                                                                                                 \
    const char *text;                                                                                \
    __asm__(".subsection 1\n 1: .asciz " #literal "\n .subsection 0\n" ADDRESS_OF_1 : "=r"(text)); \
    text;                                                                                            \
  })

// None of these is inherited by `exec`, or waits on a pipe.
enum { OPEN_TEXT = 02004000, OPEN_FOLDER = OPEN_TEXT | ONLY_FOLDER, OPEN_OLD = OPEN_TEXT | NO_LINK | 2, OPEN_NEW = OPEN_OLD | 0300 };
// Words of `struct stat` and `struct statfs`. The owner is half of its word.
enum { STAT_WORDS = 18, STAT_OWNER = 3, STAT_SIZE = 6, STATFS_WORDS = 15, STATFS_BLOCKS = 2, STATFS_FREE = 4 };

#define FIRST_SEVEN(number, a, b, c, d, e, f, ...) number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define SYSTEM(...) system_call(FIRST_SEVEN(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0))
