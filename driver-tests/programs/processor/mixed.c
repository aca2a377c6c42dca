// Hot functions of each kind that a clone must treat with care. The test says which get one.
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#define APART __attribute__((noinline))
#define SCALE(count) for (int i = 0; i < (count); i++) out[i] = in[i] * 0.37f + in[i] * in[i]
enum { N = 4000 };
float in[N], out[N];
volatile int usual = N, few = 3;
struct three { long a, b, c; };

APART void plain(int n) { SCALE(n); }
APART void brief(int n) { SCALE(n); }
APART void never_runs(int n) { SCALE(n); }
APART void excluded(int n) { SCALE(n); }
APART __attribute__((target("sse3"))) void has_target(int n) { SCALE(n); }
APART void has_assembly(int n) { for (int i = 0; i < n; i++) { __asm__ volatile("nop"); out[i] = floorf(in[i]); } }
APART void variadic(int count, ...) {
  va_list rest;
  va_start(rest, count);
  int n = va_arg(rest, int);
  SCALE(n);
  va_end(rest);
}
APART struct three by_value(struct three given) { SCALE(given.b); return (struct three){given.c, given.a, given.b}; }
APART long many(long a, long b, long c, long d, long e, long f, long n, long h) { SCALE(n); return a + b + c + d + e + f + h; }
APART int recurses(int depth, int n) { SCALE(n); return depth ? recurses(depth - 1, n) * 3 % 1001 + recurses(0, 1) : 1; }
APART void reassociates(int n) {
#pragma clang fp reassociate(on)
  float sum = 0;
  for (int i = 0; i < n; i++) sum += in[i] * in[i];
  out[0] = sum;
}
APART void greatest(int n) {
  float most = -1;
  for (int i = 0; i < n; i++) most = fmaxf(most, in[i] * (i % 5 ? 0.0f : -0.0f));
  out[0] = most;
}
APART int counts_bits(unsigned long a) { return __builtin_popcountl(a) * __builtin_popcountl(a * a); }
APART void rounds(int n) { for (int i = 0; i < n; i++) out[i] = roundf(in[i] + 8388000); }

unsigned long digest;
APART void note(long value) {
  unsigned bits;
  for (int i = 0; i < N; i += 97) __builtin_memcpy(&bits, out + i, 4), digest = digest * 31 + bits + value;
}

int main(int argc, char **argv) {
  for (int i = 0; i < N; i++) in[i] = i * 7919 % 1009 / 2.f;
  for (int round = 0; round < 40; round++) {
    plain(usual), note(0);
    excluded(usual), has_target(usual), has_assembly(usual), note(0);
    variadic(1, usual), note(by_value((struct three){1, usual, round}).a);
    note(many(1, 2, 3, 4, 5, 6, usual, round)), note(recurses(2, usual));
    reassociates(usual), note(0), greatest(usual), note(0);
    for (int i = 0; i < N; i++) brief(few), digest += counts_bits(digest);
    fesetround(round & 1 ? FE_UPWARD : FE_DOWNWARD), rounds(usual), fesetround(FE_TONEAREST), note(0);
  }
  in[0] = in[N - 1] = INFINITY, in[1] = NAN, feenableexcept(FE_INVALID), rounds(usual), note(0);
  if (argc > 1) never_runs(usual);
  printf("%lu\n", digest);
}
