// A skewed branch, an indirect call, a copy of one usual size, and a loop that a guard helps.
// The first argument is the number of rounds. A second one makes it fork, wait for ever, or take the other way.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
struct bytes { int length; char *data; };
static long usual(long x) { return x * 3 + 1; }
static long unusual(long x) { return x / 2; }
long (*steps[])(long) = {usual, unusual};
size_t copied = 8;

__attribute__((noinline)) void brighten(struct bytes *b) {
  for (int i = 0; i < b->length; i++) b->data[i] += 2;
}
__attribute__((noinline)) long other_way(long x) { return x % 3 ? x + copied : labs(x) >> 3; }

__attribute__((noinline)) long work(long rounds, char how) {
  static char data[640], copy[640];
  long sum = 0;
  for (long i = 0; i < rounds; i++) {
    sum += how == 'o' ? other_way(i) : steps[i % 100 == 0](i);
    if (i % 7 == 0) memcpy(copy, data + i % 64, copied), sum += copy[3];
    if (i % 100 == 0) brighten(&(struct bytes){640, data});
    if (how == 'w' && i == rounds - 1) puts("waiting"), fflush(stdout), pause();
  }
  return sum;
}

int main(int argc, char **argv) {
  if (argc < 2) return !puts("usage: branchy ROUNDS [fork|wait|other]");
  char how = argc > 2 ? argv[2][0] : 0;
  if (how == 'f' && fork() > 0) wait(0);
  printf("%ld\n", work(atol(argv[1]), how));
}
