// Clang's frames fit an 8 MiB stack.
#include <stdio.h>
#include <stdlib.h>
struct node { struct node *next; int *value; };
static long sum(struct node *n) { return n ? *n->value + sum(n->next) : 0; }
int main(void) {
  enum { N = 100000 };
  int one = 1;
  struct node *all = calloc(N, sizeof *all);
  for (int i = 0; i < N; i++) all[i] = (struct node){i + 1 < N ? all + i + 1 : 0, &one};
  printf("%ld\n", sum(all));
  free(all);
}
