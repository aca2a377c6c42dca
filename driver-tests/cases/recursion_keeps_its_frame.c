// FLAGS: -O2
// FLAGS: -O2 -g -fstack-protector-strong
// PASSES: walk
// A recursion down a list, whose frames take under half of an 8 MiB stack with clang.
#include <stdio.h>
#include <stdlib.h>
struct node { struct node *next; int n; unsigned char *a, *b, *c, *d, *e, *f, *g, *h, *j; };
__attribute__((noinline)) void walk(struct node *p) {
  if (p->next) walk(p->next);
  for (int i = 0; i < p->n; i++) { p->a[i] = p->b[i] + p->c[i]; p->d[i] = p->e[i] + p->f[i]; p->g[i] = p->h[i] + p->j[i]; }
}
int main(void) {
  enum { N = 200000 };
  static unsigned char m[9][64];
  struct node *all = calloc(N, sizeof *all);
  for (int i = 0; i < N; i++)
    all[i] = (struct node){i + 1 < N ? all + i + 1 : 0, 64, m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]};
  walk(all);
  printf("%d\n", m[0][0]);
}
