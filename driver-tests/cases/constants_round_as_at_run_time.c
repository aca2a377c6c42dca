// In the copy, a value that passes through a cell becomes a constant, and LLVM could round its own way.
// FLAGS: -O2 -fno-math-errno -lm
// PASSES: fused
// PASSES: powers
#include <math.h>
#include <stdio.h>
struct settings { double value; } settings;
double out[9000], kept[9000], in[9000];
__attribute__((noinline)) void fused(struct settings *s, double *out, double *kept, const double *in, int n) {
  for (int i = 0; i < n; i++) s->value = 0.1, kept[i] = in[i], out[i] = s->value * 10.0 - 1.0;
}
__attribute__((noinline)) void powers(struct settings *s, double *out, double *kept, const double *in, int n) {
  for (int i = 0; i < n; i++) {
    double x = in[i];
    s->value = -1.0, kept[i] = x, out[i] = pow(x, s->value);
  }
}
int main(void) {
  int inexact = 0;
  for (int i = 0; i < 9000; i++) in[i] = 1.0 + i * 0.37;
  fused(&settings, out, kept, in, 9000);
  printf("%a\n", out[5]);
  powers(&settings, out, kept, in, 9000);
  for (int i = 0; i < 9000; i++) inexact += out[i] != 1 / in[i];
  printf("%d\n", inexact);
}
