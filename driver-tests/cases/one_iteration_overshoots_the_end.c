// Each loop runs once, and its counter jumps past the end. The guard must not take that for a long run.
// FLAGS: -O2
// FLAGS: -O3 -fwrapv
// PASSES: refill
// PASSES: every_third
#include <stdio.h>
struct bits { unsigned char *out; int live; };
__attribute__((noinline)) void refill(struct bits *b, int wanted) {
  while (b->live < wanted) *b->out++ = 1, b->live += 8;
}
struct bytes { unsigned char *data; long length; };
__attribute__((noinline)) void every_third(struct bytes *b) {
  for (long i = 0; i < b->length; i += 3) b->data[i]++;
}
int main(void) {
  // The buffer lies just below the cells, where a range that is too long would reach them.
  static struct { unsigned char buffer[64]; struct bits bits; struct bytes bytes; } all;
  for (int round = 0; round < 40; round++) {
    all.bits = (struct bits){all.buffer + round, 1 + round % 7};
    refill(&all.bits, 8);
    all.bytes = (struct bytes){all.buffer + round / 2, 1 + round % 2};
    every_third(&all.bytes);
  }
  for (int i = 0; i < 64; i++) printf("%d", all.buffer[i]);
  printf(" %d\n", all.bits.live);
}
