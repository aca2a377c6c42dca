// ARGUMENT: overlap
// SPECULATES: one_cell
// SPECULATES: two_cells
// A later store may give allocated memory another type, and then it is the one that counts.
// VECTORISES: one_cell
// VECTORISES: two_cells
#include <stdio.h>
#include <stdlib.h>
#define KEEP __attribute__((noinline))
KEEP void one_cell(long *progress, char *flags, double *values, int n) {
  for (int i = 0; i < n; i++) *progress = i, flags[i] = 1, values[i] = 1.5;
}
KEEP void two_cells(long *whole, double *real, char *flags, int n) {
  for (int i = 0; i < n; i++) {
    *whole = i;
    if (flags[i]++) *real = i + 0.5;
  }
}
int main(int argc, char **argv) {
  char flags[64];
  double *values = malloc(65 * sizeof *values);
  one_cell((long *)(values + (argc > 1 ? 63 : 64)), flags, values, 64);
  printf("%g\n", values[63]);
  two_cells((long *)(values + (argc > 1 ? 0 : 1)), values, flags, 64);
  printf("%g\n", values[0]);
  free(values);
}
