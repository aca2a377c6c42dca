// LLVM reads `key` early, and one test of its value is on `pos`, which the copy keeps in a register.
// PASSES: put
#include <stdio.h>

struct coder { unsigned char *out, *in; int pos, size, sum, odd, big, mul, add; };
int key = 0x55;

__attribute__((noinline)) void put(struct coder *e) {
  for (int i = 0; i < e->size; i++) {
    int c = e->in[i], k = c & 1 ? key : 0, pos = e->pos++;
    e->sum += c, e->odd += c & 1, e->big ^= c;
    e->out[i] = c * e->mul + e->add + (pos >= 16 ? k : 1);
  }
}

unsigned char out[256], in[256];

int main(void) {
  struct coder e = {out, in, 0, 256, 0, 0, 0, 3, 1};
  for (int i = 0; i < 256; i++) in[i] = i * i / 3;
  for (int round = 0; round < 3000; round++) e.pos = 0, put(&e);
  for (int i = 0; i < 256; i++) printf("%d ", out[i]);
}
