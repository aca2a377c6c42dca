// PASSES: even
// Two functions call each other a million times in tail position, which clang turns into jumps.
#include <stdatomic.h>
#include <stdio.h>
long odd(char *out, const char *in, int *n, atomic_int *events, long left);
__attribute__((noinline)) long even(char *out, const char *in, int *n, atomic_int *events, long left) {
  if (!left) return out[0];
  for (int i = 0; i < *n; i++) {
    if (__builtin_expect(i == n[1], 0)) atomic_fetch_add(events, 1);
    out[i] = in[i] + 1;
  }
  return odd(out, in, n, events, left - 1);
}
__attribute__((noinline)) long odd(char *out, const char *in, int *n, atomic_int *events, long left) {
  return left ? even(out, in, n, events, left - 1) : out[1];
}
int main(void) {
  static char out[128], in[128];
  static atomic_int events;
  int n[] = {128, 999};
  printf("%ld\n", even(out, in, n, &events, 1000000));
}
