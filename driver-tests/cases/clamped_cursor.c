// The cursor moves by steps that come from the data, and stops at a limit. With an argument, it starts
// past the limit, or the limit lies in the writer itself.
// ARGUMENT: overlap
// SPECULATES: skip_along
#include <stdio.h>
struct writer { unsigned char bytes[200], mark, *at, *limit; };
__attribute__((noinline)) void skip_along(struct writer *w, const unsigned *steps, int n) {
  for (int i = 0; i < n; i++) {
    *w->at = w->mark + i;
    w->at += steps[i];
    if (w->at > w->limit) w->at = w->limit;
  }
}

int main(int argc, char **argv) {
  static struct writer w;
  static unsigned steps[100];
  unsigned long sum = 0;
  for (int i = 0; i < 100; i++) steps[i] = i * 7 % 5;
  for (int round = 0; round < 200; round++) {
    w.at = w.bytes + (argc > 1 ? round : 0);
    w.limit = argc > 1 && round % 2 ? (unsigned char *)&w + 200 : w.bytes + round / 2;
    skip_along(&w, steps, 100);
    for (int i = 0; i < 200; i++) sum = sum * 31 + w.bytes[i] + w.mark;
  }
  printf("%lu\n", sum);
}
