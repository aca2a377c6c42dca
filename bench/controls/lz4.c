#include "lz4frame.h"
#include "sample.h"

int main(void) {
  enum { SIZE = 3000000 };
  char *data = sample(SIZE), *packed = malloc(2 * SIZE), *back = malloc(SIZE);
  for (int level = -2; level <= 10; level += 2) {
    LZ4F_preferences_t wanted = {.frameInfo.contentChecksumFlag = 1, .compressionLevel = level};
    size_t size = LZ4F_compressFrame(packed, 2 * SIZE, data, SIZE, &wanted), restored = SIZE;
    LZ4F_dctx *context;
    CHECK(!LZ4F_isError(size) && !LZ4F_createDecompressionContext(&context, LZ4F_VERSION));
    CHECK(LZ4F_decompress(context, back, &restored, packed, &size, NULL) == 0 && !memcmp(data, back, SIZE));
    printf("%zu\n", size);
  }
}
