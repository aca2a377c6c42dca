// ARGUMENT: overlap
// PASSES: adjust
// A guard must not read what the loop would not have read. With an argument, `table` is null.
#include <stdio.h>
#include <stdlib.h>
struct table { unsigned char *offset; };
struct bytes { unsigned char *data; int length; };
__attribute__((noinline)) void adjust(struct bytes *b, struct table *table) {
  for (int i = 0; i < b->length; i++)
    b->data[i] = b->data[i] > 200 ? table->offset[i] : b->data[i] / 2 + 9;
}
int main(int argc, char **argv) {
  struct bytes b = {calloc(512, 1), 512};
  struct table t = {calloc(512, 1)};
  for (int round = 0; round < 5000; round++) {
    if (argc == 1) b.data[round % 512] = 255;
    adjust(&b, argc > 1 ? NULL : &t);
  }
  printf("%d %d\n", b.data[0], b.data[511]);
}
