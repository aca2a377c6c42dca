#include <stdio.h>
void level(float *, int, float, float, float), blend(int *, const int *, int, int), add(int *, const int *, int);
float levels[999];
int in[999] = {3}, out[999];
volatile int n = 999;
int main(void) {
  level(levels, n, 0.1f, 10.0f, -1.0f), blend(out, in, n, 7), add(out, in, n);
  printf("%a %d\n", levels[n - 1], out[0]);
}
