// Compresses records at a fast level and two thorough ones, and restores them.
#include "harness.h"
#include "lz4frame.h"

void workload(void) {
  Text json = random_json(scaled(5000));
  char *packed = malloc(2 * json.size), *restored = malloc(json.size);
  static const int levels[] = {0, 0, 0, 0, 4, 9};
  for (int round = 0; round < 6; round++) {
    LZ4F_preferences_t wanted = {.frameInfo.contentChecksumFlag = 1, .compressionLevel = levels[round]};
    size_t size = LZ4F_compressFrame(packed, 2 * json.size, json.bytes, json.size, &wanted), room = json.size;
    LZ4F_dctx *context;
    CHECK(!LZ4F_isError(size) && !LZ4F_createDecompressionContext(&context, LZ4F_VERSION));
    digest(packed, size);
    CHECK(LZ4F_decompress(context, restored, &room, packed, &size, NULL) == 0);
    digest(restored, room);
    LZ4F_freeDecompressionContext(context);
  }
}
