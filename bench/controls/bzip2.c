#include "bzlib.h"
#include "sample.h"

int main(void) {
  enum { SIZE = 1000000 };
  char *data = sample(SIZE), *packed = malloc(2 * SIZE), *back = malloc(SIZE);
  for (int level = 1; level <= 9; level += 8) {
    unsigned size = 2 * SIZE, restored = SIZE;
    CHECK(BZ2_bzBuffToBuffCompress(packed, &size, data, SIZE, level, 0, 0) == BZ_OK);
    CHECK(BZ2_bzBuffToBuffDecompress(back, &restored, packed, size, level == 1, 0) == BZ_OK);
    CHECK(!memcmp(data, back, SIZE));
    printf("%u\n", size);
  }
}
