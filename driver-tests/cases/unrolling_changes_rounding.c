// Clang unrolls the vectorised loop, and works out each element with one rounding. A clone would round twice.
// REFUSES: ramp: might round differently
#include <stdio.h>
float table[128];
__attribute__((noinline)) void ramp(float *out) {
  for (int i = 0; i < 128; i++) out[i] = 133.3333f + i * 66.66666666f;
}
int main(void) {
  ramp(table);
  for (int i = 0; i < 128; i++) printf("%a\n", table[i]);
}
