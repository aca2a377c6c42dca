// The two pointers meet in one call of four.
#include <stdlib.h>
void pair(int *a, int *b) { *a = *b; }
int main(int count, char **words) {
  int cells[2] = {0};
  for (int call = 0; call < (count > 1 ? atoi(words[1]) : 0); call++) pair(cells, cells + (call % 4 != 0));
  return 3;
}
