// REFUSES: with_volatile: volatile or atomic
// REFUSES: with_atomic: volatile or atomic
// REFUSES: with_call: calls a function
// REFUSES: with_setjmp: setjmp
// REFUSES: with_assembly: assembly
// REFUSES: scattered: not known on entry
// REFUSES: rarely_read: may never read
// REFUSES: tuned: no store forces
#include <setjmp.h>
#include <stdio.h>
#define KEEP __attribute__((noinline))
struct text { char *letters; int length; };
KEEP void with_volatile(char *p, volatile int *n) { for (int i = 0; i < *n; i++) p[i]++; }
KEEP void with_atomic(struct text *t, _Atomic int *done) { for (int i = 0; i < t->length; i++) t->letters[i]++, ++*done; }
KEEP void with_call(struct text *t) { for (int i = 0; i < t->length; i++) printf("%d", t->letters[i]++); }
KEEP void with_setjmp(struct text *t) {
  jmp_buf back;
  if (setjmp(back)) return;
  for (int i = 0; i < t->length; i++) t->letters[i]++;
  longjmp(back, 1);
}
KEEP void with_assembly(struct text *t) {
  for (int i = 0; i < t->length; i++) { t->letters[i]++; __asm__ volatile("" ::: "memory"); }
}
KEEP void scattered(struct text *t, const long *at) { for (int i = 0; i < t->length; i++) t->letters[at[i]]++; }
KEEP void rarely_read(char *p, int n, const int *fallback) { for (int i = 0; i < n; i++) if (p[i]++, p[7 - i] == 99) p[i] = *fallback; }
KEEP void tuned(char *restrict p, const char *restrict q, int n) { for (int i = 0; i < n; i++) p[i] += q[i]; }
int main(void) {
  char letters[8] = {0};
  struct text t = {letters, 8};
  long at[8] = {7, 3, 3};
  _Atomic int done = 0;
  with_volatile(letters, &t.length), with_atomic(&t, &done), with_setjmp(&t), with_assembly(&t), scattered(&t, at);
  with_call(&t), rarely_read(letters, 8, NULL), tuned(letters, "abcdefgh", 8), with_call(&t);
}
