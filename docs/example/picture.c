#include "picture.h"

#include <stdlib.h>

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) abort();
  return memory;
}

struct picture *picture_new(int width, int height) {
  struct picture *picture = allocate(1, sizeof *picture);
  *picture = (struct picture){width, height, allocate(height, sizeof(unsigned char *))};
  for (int y = 0; y < height; y++) {
    picture->rows[y] = allocate(width, 1);
    for (int x = 0; x < width; x++) picture->rows[y][x] = (unsigned char)(x ^ y);
  }
  return picture;
}

void picture_brighten(struct picture *picture, int amount) {
  for (int y = 0; y < picture->height; y++)
    for (int x = 0; x < picture->width; x++) picture->rows[y][x] += amount;
}

void picture_blend(struct picture *out, const struct picture *a, const struct picture *b) {
  for (int y = 0; y < out->height; y++)
    for (int x = 0; x < out->width; x++) out->rows[y][x] = (a->rows[y][x] + b->rows[y][x]) / 2;
}

unsigned picture_checksum(const struct picture *picture) {
  unsigned sum = 0;
  for (int y = 0; y < picture->height; y++)
    for (int x = 0; x < picture->width; x++) sum = sum * 31 + picture->rows[y][x];
  return sum;
}
