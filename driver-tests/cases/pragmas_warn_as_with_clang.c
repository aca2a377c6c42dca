// FLAGS: -O2 -fopenmp-simd
// FLAGS: -O3 -fopenmp-simd
// REFUSES: refused_by_clang: pragma
// REFUSES: simd_sum: pragma
// PASSES: not_unrolled
// PASSES: beside_a_pragma
// Each warning comes once, and a sum is added in clang's order.
#include <stdio.h>
#define KEEP __attribute__((noinline))
struct text { char *letters; int length; };
KEEP void refused_by_clang(struct text *t) {
#pragma clang loop vectorize(enable)
  for (int i = 0; i < t->length; i++) t->letters[i]++;
}
KEEP float simd_sum(struct text *t, const float *in) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < t->length; i++) sum += in[i], t->letters[i]++;
  return sum;
}
KEEP void not_unrolled(struct text *t) {
#pragma clang loop unroll(full)
  for (int i = 0; i < t->length; i++) t->letters[i]++;
}
KEEP void beside_a_pragma(struct text *t, float *out, int n) {
  for (int i = 0; i < t->length; i++) t->letters[i]++;
#pragma omp simd
  for (int i = 0; i < n; i++) out[i] = 1.0f / (i + 1);
}
int main(void) {
  static char letters[99];
  static float numbers[99];
  struct text t = {letters, 99};
  refused_by_clang(&t), not_unrolled(&t), beside_a_pragma(&t, numbers, 99);
  printf("%a %d\n", simd_sum(&t, numbers), letters[98]);
}
