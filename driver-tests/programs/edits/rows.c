#include <stdlib.h>
#include <string.h>
typedef unsigned (*step)(unsigned, unsigned);
static unsigned mixed(unsigned sum, unsigned x) { return sum * 31 + x; }
static unsigned larger(unsigned sum, unsigned x) { return sum > x ? sum : x; }
step chosen(int is_larger) { return is_larger ? larger : mixed; }
__attribute__((noinline)) unsigned fold(const unsigned char *rows, long n, size_t width, step next) {
  unsigned sum = 0;
  /* EDIT */
  for (long i = 0; i < n; i++) {
    unsigned x = 0;
    memcpy(&x, rows + i * width, width);
    sum = next(sum, x);
  }
  return sum;
}
