// The AArch64 part of `machine.h`.
//
// Its weaker memory order needs no barrier here: no count guards other data, and every address that the
// runtime follows is a constant of the program.
#pragma once

#define ADDRESS_OF_1 "adr %0, 1b"
// `bti c`, `paciasp` and `autiasp`, in forms that older processors ignore.
#define LANDING "hint 34\n"
#define SIGN "hint 25\n"
#define AUTHENTICATE "hint 29\n"

enum {
  SYS_OPENAT = 56, SYS_CLOSE = 57, SYS_LSEEK = 62, SYS_WRITE = 64, SYS_PREAD = 67, SYS_FSTAT = 80, SYS_GETPID = 172,
  SYS_MUNMAP = 215, SYS_MMAP = 222, SYS_PRLIMIT = 261
};
enum { ONLY_FOLDER = 040000, NO_LINK = 0100000, OWNER_SHIFT = 0 };

__attribute__((always_inline)) static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

#define EACH_PAIR(operation)                                                                                    \
  operation " x0, x1, [sp]\n" operation " x2, x3, [sp, 16]\n" operation " x4, x5, [sp, 32]\n"                   \
  operation " x6, x7, [sp, 48]\n" operation " x8, x9, [sp, 64]\n" operation " x10, x11, [sp, 80]\n"             \
  operation " x12, x13, [sp, 96]\n" operation " x14, x15, [sp, 112]\n" operation " x18, x30, [sp, 128]\n"

// Calls `function(x9, x10, x11, x17)`, and keeps every register but x16 and x17.
#define KEEPING_REGISTERS(function)                                                                           \
  LANDING SIGN "sub sp, sp, 144\n" EACH_PAIR("stp") "mov x0, x9\n mov x1, x10\n mov x2, x11\n mov x3, x17\n" \
               "bl " #function "\n" EACH_PAIR("ldp") "add sp, sp, 144\n" AUTHENTICATE "ret"
#define JUMP_TO(function) LANDING "b " #function
