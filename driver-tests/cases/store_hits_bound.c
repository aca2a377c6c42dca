// ARGUMENT: overlap
// SPECULATES: fill
// Usually disjoint. With an argument, the loop overwrites its own bound half way.
// VECTORISES: fill
#include <stdio.h>
#include <stdlib.h>
struct job { int cell[64]; int count; int spare[64]; };
__attribute__((noinline)) void fill(int *out, struct job *j, int value) {
  for (int i = 0; i < j->count; i++) out[i] = value;
}
int main(int argc, char **argv) {
  int *words = calloc(1, sizeof(struct job)), *other = calloc(128, sizeof(int));
  struct job *j = (struct job *)words;
  long sum = 0;
  for (int round = 0; round < 20000; round++) {
    j->count = 120;
    fill(argc > 1 ? words : other, j, 3);
  }
  for (int i = 0; i < 64; i++) sum += j->cell[i] + 100 * j->spare[i] + 10000 * other[i];
  printf("%ld %d\n", sum, j->count);
}
