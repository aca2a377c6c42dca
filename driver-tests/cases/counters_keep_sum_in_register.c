// SETTINGS: PAA_PGO=1
// `*sum` is `out[2]`, whose type each store changes. Clang keeps the sum in a register. If a branch counter kept
// it in memory, LLVM would move the store to `out[2]` below the store of the sum, to pack it with the next.
#include <stdio.h>
#include <stdlib.h>
__attribute__((const, noinline)) long scramble(long i) { return i * 5 % 3; }
__attribute__((noinline)) unsigned long widen(unsigned long long *out, unsigned *in, unsigned long *sum, unsigned *seen, int n) {
  unsigned long total = 0;
  for (int i = 0; i < n; i++) {
    unsigned long long *to = out + 4L * i;
    unsigned *from = in + 4L * i;
    total += *sum + seen[scramble(i)];
    to[0] = from[0] + 1u;
    to[1] = from[1] + 1u;
    to[2] = from[2] + 1u;
    *sum = total + 1;
    to[3] = from[3] + 1u;
    seen[i] = 1;
  }
  return total;
}
int main(int argc, char **argv) {
  unsigned in[8] = {10, 20, 30, 40, 50, 60, 70, 80}, seen[3] = {0};
  void *memory = calloc(8, sizeof(long));
  printf("%lu\n", widen(memory, in, (unsigned long *)memory + 2, seen, argc + 1));
}
