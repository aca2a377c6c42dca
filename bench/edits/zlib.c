// Compresses records at two levels, and restores them.
#include "harness.h"
#include "zlib.h"

void workload(void) {
  Text json = random_json(scaled(4000));
  Bytef *packed = malloc(2 * json.size), *restored = malloc(json.size);
  for (int level = 1; level <= 6; level += 5) {
    uLongf size = 2 * json.size, room = json.size;
    CHECK(compress2(packed, &size, (Bytef *)json.bytes, json.size, level) == Z_OK);
    digest_number(crc32(0, packed, size));
    for (int round = 0; round < 3; round++) CHECK(uncompress(restored, &room, packed, size) == Z_OK);
    digest(restored, room);
  }
}
