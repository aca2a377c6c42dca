// A recursion that only just fits its stack has a loop with more results than there are registers for them.
// Another asks for its return address, which an outlined copy could not give.
// FLAGS: -O2
// FLAGS: -O2 -g
// PASSES: sums
// PASSES: note_caller
#include <stdio.h>
struct writer { unsigned char *at, key; unsigned long count; void *caller; };
unsigned char in[64] = {[5] = 7}, out[64];
volatile unsigned long sink;
__attribute__((noinline)) void sums(struct writer *w, const unsigned char *in, int n, int depth) {
  unsigned long s = 0, t = 0, u = 0, v = 0;
  for (int i = 0; i < n; i++) {
    int byte = in[i];
    *w->at++ = byte ^ w->key, w->count++, s += byte, t ^= s, u |= t, v += u;
  }
  sink = s, sink += t, sink += u, sink += v, w->at = out;
  if (depth) sums(w, in, n, depth - 1), sink++;
}
__attribute__((noinline)) void *note_caller(struct writer *w, const unsigned char *in, int n, int depth) {
  for (int i = 0; i < n; i++) {
    *w->at++ = in[i];
    if (in[i] == 7) w->caller = __builtin_return_address(0);
  }
  if (depth) note_caller(w, in, n, depth - 1), sink++;
  return __builtin_return_address(0);
}
int main(void) {
  struct writer w = {out};
  sums(&w, in, 64, 120000);
  int is_same = note_caller(&w, in, 64, 0) == w.caller;
  printf("%lu %lu %d\n", w.count, sink, is_same);
}
