#include <stdio.h>
#include <stdlib.h>
struct bytes { unsigned char *data; unsigned char length; };
__attribute__((noinline)) void brighten(struct bytes *b) {
  for (int i = 0; i < b->length; i++) b->data[i] += 2;
}
int main(int argc, char **argv) {
  struct block { struct bytes b; unsigned char after[400]; } *block = calloc(1, sizeof *block);
  (void)argv;
  for (int round = 0; round < 2000; round++) {
    // With an argument, the first store lengthens the loop.
    block->b.data = argc > 1 ? (unsigned char *)block + sizeof(char *) : block->after;
    block->b.length = 200;
    brighten(&block->b);
  }
  printf("%d %d\n", block->after[193], block->b.length);
}
