// FLAGS: -O2
// PASSES: mark
// `strlen` has no `nosync`, yet it is no barrier.
#include <stdio.h>
#include <string.h>
struct text { char *letters; int length; };
__attribute__((noinline)) void mark(struct text *t, const char **words) {
  for (int i = 0; i < t->length; i++) t->letters[i] = strlen(words[i & 1]);
}
int main(void) {
  char letters[40];
  mark(&(struct text){letters, 40}, (const char *[]){"one", "three"});
  printf("%d %d\n", letters[38], letters[39]);
}
