// PASSES: f
// An earlier field lies in a protected page, and is never read.
#include <stdio.h>
#include <sys/mman.h>
struct s { int secret; int pad[3]; int n; };
__attribute__((noinline)) void f(struct s *s, char *out, const char *in) {
  for (int i = 0; i < s->n; i++) out[i] = in[i] ? s->secret : 0;
}
int main(void) {
  char *m = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), out[64], in[64] = {0};
  struct s *s = (struct s *)(m + 4096 - 16);
  s->n = 64;
  mprotect(m, 4096, PROT_NONE);
  f(s, out, in);
  printf("%d\n", out[0]);
}
