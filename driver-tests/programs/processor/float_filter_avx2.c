// A five-tap float filter gains from AVX2's wider vectors, and would print another result if its a*b+c were fused.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static inline __attribute__((always_inline)) void taps(float *restrict out, const float *restrict in, long n, const float *restrict k) {
  for (long i = 0; i < n; i++) out[i] = in[i] * k[0] + in[i + 1] * k[1] + in[i + 2] * k[2] + in[i + 3] * k[3] + in[i + 4] * k[4];
}
__attribute__((noinline)) void filter(float *out, const float *in, long n, const float *k) {
  taps(out, in, n, k);
}
static volatile long usual = 3000, unusual = 5;
static volatile float centre = 0.37f;
int main(int argc, char **argv) {
  int reps = argc > 1 ? atoi(argv[1]) : 500;
  float *in = malloc(3004 * sizeof *in), *out = calloc(3000, sizeof *out), k[5] = {0.07f, -0.245f, centre, 0.245f, 0.07f};
  for (int i = 0; i < 3004; i++) in[i] = i * 7919 % 1009 / 7.f;
  unsigned long sum = 0;
  for (int r = 0; r < reps; r++) {
    unsigned bits;
    filter(out, in, r % 97 == 96 ? unusual : usual, k);
    memcpy(&bits, &out[r * 7L % 3000], 4), sum = sum * 31 + bits;
  }
  printf("%lu\n", sum);
}
