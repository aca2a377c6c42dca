// REFUSES: run: spent its budget
// A wide choice of offsets. Clang compiles it at once.
#include <stdio.h>
#define C1(k) case k: at = x ^ (37 * (k) + 1); break; case k + 1: at = y & (41 * (k) + 3); break;
#define C4(k) C1(k) C1(k + 2) C1(k + 4) C1(k + 6)
#define C16(k) C4(k) C4(k + 8) C4(k + 16) C4(k + 24)
#define C64(k) C16(k) C16(k + 32) C16(k + 64) C16(k + 96)
struct buffer { long n; char *data; };
__attribute__((noinline)) void run(struct buffer *b, const short *op, long x, long y) {
  for (long i = 0; i < b->n; i++) {
    long at = 0;
    switch (op[i]) { C64(0) C64(128) C64(256) C64(384) }
    b->data[at + i] = 1;
  }
}
int main(void) {
  static char data[1 << 15];
  run(&(struct buffer){2, data}, (short[]){0, 1}, 0, 0);
  printf("%d\n", data[1]);
}
