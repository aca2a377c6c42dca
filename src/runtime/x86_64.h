// The x86-64 part of `machine.h`.
#pragma once

#define ADDRESS_OF_1 "lea 1b(%%rip), %0"
#define LANDING "endbr64;"

enum {
  SYS_WRITE = 1, SYS_CLOSE = 3, SYS_FSTAT = 5, SYS_LSEEK = 8, SYS_MMAP = 9, SYS_MUNMAP = 11, SYS_PREAD = 17,
  SYS_GETPID = 39, SYS_OPENAT = 257, SYS_PRLIMIT = 302
};
enum { ONLY_FOLDER = 0200000, NO_LINK = 0400000, OWNER_SHIFT = 32 };

__attribute__((always_inline)) static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

// Calls `function(r8, r9, r10, the word pushed before the call)`, and keeps every register.
#define KEEPING_REGISTERS(function)                                                            \
  LANDING "push %rax; push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10;" \
          "push %r11; mov %r8, %rdi; mov %r9, %rsi; mov %r10, %rdx;"                           \
          "mov 80(%rsp), %rcx; call " #function "; pop %r11; pop %r10; pop %r9; pop %r8;"      \
          "pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax; ret"
#define JUMP_TO(function) LANDING "jmp " #function
