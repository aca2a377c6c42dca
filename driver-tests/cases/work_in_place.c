// The output is one input, or both. With an argument it is also up to 40 bytes off either.
// FLAGS: -O2
// FLAGS: -O3 -fno-strict-aliasing
// ARGUMENT: shifted
// SPECULATES: mask
// SPECULATES: backwards
// SPECULATES: split
// VECTORISES: mask
// VECTORISES: backwards
// VECTORISES: split
// REFUSES: neighbours: no store forces
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline)) void
KERNEL mask(void *to, void *from, void *with, int n) {
  unsigned char *out = to, *in = from, *key = with;
  for (int i = 0; i < n; i++) out[i] = in[i] ^ (key[i] + 1);
}
KERNEL backwards(void *to, void *from, void *with, int n) {
  unsigned *out = to, *in = from, *key = with;
  for (long i = n / 4 - 1; i >= 0; i--) out[i] = in[i] * 3 + key[i];
}
// The second read sees the first write, if they are in place.
KERNEL split(void *to, void *from, void *with, int n) {
  unsigned char *out = to, *in = from, *rest = with;
  while (n--) *out++ = *in >> 1, *rest++ = *in++ + 7;
}
KERNEL neighbours(void *to, void *from, void *with, int n) {
  unsigned char *out = to;
  for (int i = 0; i < n; i++) out[i + 3] = out[i] + 1;
}

int main(int argc, char **argv) {
  void (*kernels[])(void *, void *, void *, int) = {mask, backwards, split, neighbours};
  unsigned char *memory = malloc(1024), *middle = memory + 64, *apart = memory + 512;
  int most = argc > 1 ? 40 : 0;
  for (int kernel = 0; kernel < 4; kernel++) {
    unsigned long sum = 0;
    for (int n = 1; n < 200; n += 11)
      for (int shift = -most; shift <= most; shift += kernels[kernel] == backwards ? 4 : 1) {
        for (int i = 0; i < 1024; i++) memory[i] = i * 37 >> 2;
        kernels[kernel](middle, middle + shift, apart, n);
        kernels[kernel](middle, middle, middle + shift, n);
        for (int i = 0; i < 1024; i++) sum = sum * 31 + memory[i];
      }
    printf("%lu\n", sum);
  }
}
