// The pointer is wild on entry, and the loop's first store repairs it before following it.
// FLAGS: -O2 -fno-strict-aliasing
// ARGUMENT: repair
// SPECULATES: relink
#include <stdio.h>
#include <stdlib.h>
struct node { char *data; };
struct list { struct node *first; };
__attribute__((noinline)) void relink(struct node **slots, struct node *node, struct list *list, int n) {
  for (int i = 0; i < n; i++) {
    slots[i] = node;
    list->first->data[i] = (char)i;
  }
}
int main(int argc, char **argv) {
  struct node node = {calloc(64, 1)}, **slots = calloc(64, sizeof *slots);
  struct list apart = {&node};
  for (int round = 0; round < 3000; round++) {
    slots[0] = (struct node *)8;
    relink(slots, &node, argc > 1 ? (struct list *)slots : &apart, 64);
  }
  printf("%d\n", node.data[63]);
}
