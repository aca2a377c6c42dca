// Look-alike loops that differ only in their data: on some the guard passes, on others it fails.
#include <stdio.h>
#include <stdlib.h>

typedef unsigned char byte;
struct job { int count; byte *by; };
#define SCALE(name, step)                                                             \
  __attribute__((noinline)) void name(byte *row, struct job *job) {                   \
    for (int i = 0; i < job->count; i++) row[i] = (byte)(row[i] * *job->by + step);   \
  }
SCALE(by_a_separate_factor, 1)
SCALE(by_its_own_element, 2)
SCALE(mostly_separate, 3)
SCALE(short_rows, 4)
SCALE(never_called, 5)

__attribute__((noinline)) void eliminate(byte *row, int pivot, int n) {
  for (int i = 0; i < n; i++) row[i] = (byte)(row[i] - row[pivot] + 1);
}

int main(int argc, char **argv) {
  byte *row = calloc(512, 1), *factor = calloc(1, 1);
  for (int round = 0; round < 100000; round++) {
    *factor = (byte)(round | 1);
    by_a_separate_factor(row, &(struct job){512, factor});
    by_its_own_element(row, &(struct job){32, row + round % 32});
    mostly_separate(row, &(struct job){256, round % 5 ? factor : row + 9});
    for (int at = 0; at < 24; at += 3) short_rows(row + at, &(struct job){3, factor});
    eliminate(row, round % 32, 32);
    if (argc > 1) never_called(row, &(struct job){512, (byte *)argv[1]});
  }
  printf("%d %d\n", row[5], row[500]);
}
