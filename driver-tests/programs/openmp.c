#include <stdio.h>
struct image { unsigned char *pixels; int width; } images[8];
static unsigned char memory[8][50000];

int main(void) {
  for (int i = 0; i < 8; i++) images[i] = (struct image){memory[i], 50000};
#pragma omp parallel for num_threads(4)
  for (int i = 0; i < 8; i++)
    for (int pass = 0; pass < 41; pass++)
      for (int x = 0; x < images[i].width; x++) images[i].pixels[x] += x + i;
  for (int i = 0; i < 8; i++) printf("%d %d\n", memory[i][i], memory[i][49999]);
}
