// LLVM reads `factor` ahead of its test, and so can vectorise the second loop. A guard on the first must not end that.
// PASSES: scale
// VECTORISES: scale
#include <stdio.h>

struct bytes { unsigned char *data; int size; };
float factor = 3;

__attribute__((noinline)) void scale(struct bytes *out, float *to, const float *from, int count) {
  for (int i = 0; i < out->size; i++) out->data[i]++;
  for (int i = 0; i < count; i++) to[i] = from[i] > 0 ? from[i] * factor : 1;
}

unsigned char data[256];
float from[64] = {1, -1, 2}, to[64];

int main(void) {
  struct bytes out = {data, 256};
  for (int round = 0; round < 1000; round++) scale(&out, to, from, 64);
  printf("%d %g %g\n", data[9], to[1], to[2]);
}
