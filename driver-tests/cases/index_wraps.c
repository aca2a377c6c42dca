// With an argument the index wraps, and the stores reach the bound from the other side.
// ARGUMENT: wrap
// SPECULATES: fill
// VECTORISES: fill
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void fill(char *base, unsigned short start, int *count) {
  for (int i = 0; i < *count; i++) base[(unsigned short)(start + i)] = 0;
}
int main(int argc, char **argv) {
  char *base = malloc(70000);
  int *count = (int *)(base + 8), sum = 0;
  for (int round = 0; round < 500; round++) {
    *count = 100, base[20] = 1;
    fill(base, argc > 1 ? 65530 : 1000, count);
    sum += *count + base[20];
  }
  printf("%d\n", sum);
}
