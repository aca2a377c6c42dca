// The column is read only for rows that are not null. If all are, there is no column, and no total
// may be written. With an argument, the total is one of the rows.
// FLAGS: -O2
// FLAGS: -O3 -fno-strict-aliasing
// ARGUMENT: overlap
// SPECULATES: add_rows
#include <stdio.h>
struct column { unsigned long *rows; };
__attribute__((noinline)) void add_rows(unsigned long *total, struct column **columns, const char *nulls, long n) {
  for (long i = 0; i < n; i++)
    if (!nulls[i]) total[0] += columns[0]->rows[i], total[1]++;
}

int main(int argc, char **argv) {
  static unsigned long rows[102], total[2];
  static char nulls[100];
  struct column column = {rows}, *columns[] = {&column};
  for (int leading = 0; leading <= 100; leading++) {
    for (int i = 0; i < 100; i++) rows[i] += i, nulls[i] = i < leading || i % 7 == 3;
    add_rows(0, 0, nulls, leading);
    for (int from = 0; from < 100; from += 10) add_rows(argc > 1 ? rows + 50 : total, columns, nulls + from, 100 - from);
  }
  printf("%lu %lu %lu %lu\n", total[0], total[1], rows[50], rows[51]);
}
