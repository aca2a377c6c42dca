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
enum { PASSING = 02004000, WRITE_ONLY = 1, READ_AND_WRITE = 2, CREATE = 0100, TRUNCATE = 01000, APPEND = 02000 };
enum { ONLY_NAME = 010000000 };
enum {
  OPEN_FOLDER = PASSING | ONLY_FOLDER,
  OPEN_NAME = PASSING | NO_LINK | ONLY_NAME,
  OPEN_RUN = PASSING | NO_LINK | READ_AND_WRITE | CREATE | APPEND,
  OPEN_TO_TOUCH = PASSING | NO_LINK | WRITE_ONLY | TRUNCATE
};
// Words of `struct stat`. The owner is half of its word, and the time is that of the last change.
enum { STAT_WORDS = 18, STAT_OWNER = 3, STAT_SECONDS = 11, STAT_NANOSECONDS = 12 };

#define FIRST_SEVEN(number, a, b, c, d, e, f, ...) number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define SYSTEM(...) system_call(FIRST_SEVEN(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0))
