// PASSES: renumber
// Each float of allocated memory is read one iteration before its bytes are reused for an int.
#include <stdio.h>
#include <stdlib.h>
struct job { int n; };
__attribute__((noinline)) int renumber(struct job *job, int *numbers, const float *weights) {
  int heavy = 0;
  for (int i = 0; i < job->n; i++) { numbers[i] = i; heavy += weights[i + 1] > 0.5f; }
  return heavy;
}
int main(void) {
  enum { N = 1000 };
  struct job job = {N};
  long total = 0;
  for (int round = 0; round < 200; round++) {
    void *memory = malloc((N + 1) * sizeof(float));
    for (int i = 0; i <= N; i++) ((float *)memory)[i] = 1;
    total += renumber(&job, memory, memory);
    free(memory);
  }
  printf("%ld\n", total);
}
