// ARGUMENT: overlap
// PASSES: bounce
// Each run of the inner loop has disjoint buffers, yet one run reads what the last one wrote.
// No-alias facts must not outlive the guard that proved them.
// VECTORISES: bounce
#include <stdio.h>
#include <stdlib.h>
struct size { int width; };
__attribute__((noinline)) void bounce(int *a, int *b, struct size *s) {
#pragma clang loop unroll(full)
  for (int pass = 0; pass < 4; pass++) {
    for (int i = 0; i < s->width; i++) a[i] = b[i] * 3 % 1000 + pass;
    int *swap = a; a = b; b = swap;
  }
}
int main(int argc, char **argv) {
  int *a = calloc(200, sizeof(int)), *b = calloc(200, sizeof(int));
  struct size s = {argc > 1 ? 1 : 100};
  for (int round = 0; round < 5001; round++) { b[0] += round; bounce(a, argc > 1 && round % 2 ? a + 1 : b, &s); }
  printf("%d %d %d\n", a[0], a[1], b[0]);
}
