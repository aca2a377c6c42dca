#include "sample.h"
#include "zlib.h"

int main(void) {
  enum { SIZE = 1500000 };
  Bytef *data = (Bytef *)sample(SIZE), *packed = malloc(2 * SIZE), *back = malloc(SIZE);
  for (int level = 0; level <= 9; level += 3) {
    uLongf size = 2 * SIZE, restored = SIZE;
    CHECK(compress2(packed, &size, data, SIZE, level) == Z_OK);
    CHECK(uncompress(back, &restored, packed, size) == Z_OK && !memcmp(data, back, SIZE));
    printf("%lu %lx\n", size, crc32(0, packed, size));
  }
}
