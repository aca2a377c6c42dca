// With an argument nothing matches, and the counter lies in read-only memory.
// ARGUMENT: readonly
// PASSES: tally
#include <stdio.h>
#include <sys/mman.h>
struct counts { unsigned hits, limit; };
__attribute__((noinline)) void tally(struct counts *c, unsigned char *text, int n) {
  for (int i = 0; i < n; i++) {
    if (text[i] > c->limit) c->hits++;
    text[i] ^= 1;
  }
}
int main(int argc, char **argv) {
  struct counts *c = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  static unsigned char text[200];
  for (int i = 0; i < 200; i++) text[i] = (unsigned char)i;
  c->limit = argc > 1 ? 255 : 100;
  if (argc > 1) mprotect(c, 4096, PROT_READ);
  for (int round = 0; round < 1001; round++) tally(c, text, 200);
  printf("%u %d\n", c->hits, text[9]);
}
