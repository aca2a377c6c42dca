// What the runtime needs of x86-64 Linux.
//
// Each C file becomes one piece of machine code with no relocations, entered at its first byte. So
// its constants lie among its code, and it has no variables of its own.
#pragma once

typedef unsigned long u64;
typedef unsigned int u32;

#define TEXT(literal)                                                                              \
  ({                                                                                               \
    const char *text;                                                                              \
    __asm__(".subsection 1; 1: .asciz " #literal "; .subsection 0; lea 1b(%%rip), %0" : "=r"(text)); \
    text;                                                                                          \
  })
#define LANDING "endbr64;"

enum {
  SYS_READ = 0, SYS_CLOSE = 3, SYS_FSTAT = 5, SYS_MMAP = 9, SYS_PWRITE = 18, SYS_FLOCK = 73,
  SYS_FTRUNCATE = 77, SYS_GETRLIMIT = 97, SYS_GETUID = 102, SYS_GETGID = 104,
  SYS_GETEUID = 107, SYS_GETEGID = 108, SYS_FSTATFS = 138, SYS_PRCTL = 157, SYS_GETDENTS = 217,
  SYS_OPENAT = 257, SYS_UNLINKAT = 263, SYS_RENAMEAT = 264, SYS_LINKAT = 265,
  SYS_UTIMENSAT = 280, SYS_FALLOCATE = 285, SYS_GETRANDOM = 318
};
// None of these is inherited by `exec`, or waits on a pipe.
enum { OPEN_TEXT = 02004000, OPEN_FOLDER = 02204000, OPEN_OLD = 02404002, OPEN_NEW = 02404302 };
// Words of `struct stat` and `struct statfs`. The owner is the upper half of its word.
enum { STAT_WORDS = 18, STAT_OWNER = 3, STAT_SIZE = 6, STATFS_WORDS = 15, STATFS_BLOCKS = 2, STATFS_FREE = 4 };

__attribute__((noinline, unused)) static long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

#define FIRST_SEVEN(number, a, b, c, d, e, f, ...) number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define SYSTEM(...) system_call(FIRST_SEVEN(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0))

// Calls `function(r8, r9, r10, r11, the word pushed before the call)`, and keeps every register.
#define KEEPING_REGISTERS(function)                                                            \
  LANDING "push %rax; push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10;" \
          "push %r11; mov %r8, %rdi; mov %r9, %rsi; mov %r10, %rdx; mov %r11, %rcx;"           \
          "mov 80(%rsp), %r8; call " #function "; pop %r11; pop %r10; pop %r9; pop %r8;"       \
          "pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax; ret"
#define JUMP_TO(function) LANDING "jmp " #function
