#include <stdio.h>
typedef unsigned (*step)(unsigned, unsigned);
step chosen(int is_larger);
unsigned fold(const unsigned char *rows, long n, size_t width, step next);
int main(int argc, char **argv) {
  static unsigned char rows[16384];
  unsigned sum = 0;
  (void)argv;
  for (int i = 0; i < 16384; i++) rows[i] = i * 37 >> 2;
  for (int round = 0; round < 500; round++) rows[round]++, sum += fold(rows, 4096, 4, chosen(argc > 1));
  printf("%u\n", sum);
}
