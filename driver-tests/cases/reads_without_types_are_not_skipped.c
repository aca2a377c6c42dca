// With no types, any read of a variable may be an early one. A zero for `bits` would make the shift poison, and a branch
// around `limit` would cost `mark` its vectors.
// FLAGS: -O3 -fno-strict-aliasing
// PASSES: count
// VECTORISES: mark
#include <stdio.h>

struct bytes { unsigned char *data; int size; };
int bits = 4, limit = 100;

__attribute__((noinline)) int count(struct bytes *b, _Bool on) {
  int n = 0;
  for (int i = 0; i < b->size; i++) {
    if (((1 << (bits - 1)) > b->data[i]) & on) n++;
    b->data[i]++;
  }
  return n;
}

__attribute__((noinline)) void mark(struct bytes *b, const unsigned char *in) {
  for (int i = 0; i < b->size; i++) b->data[i] = (in[i] > 9) & (in[i] < limit);
}

unsigned char data[200], in[200] = {5, 50, 150};

int main(int argc, char **argv) {
  struct bytes b = {data, 200};
  int total = 0;
  for (int round = 0; round < 1000; round++) mark(&b, in), total += count(&b, argc > 1 && *argv);
  printf("%d %d\n", total, data[1]);
}
