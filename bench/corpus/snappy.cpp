// Compresses and restores records and pixels, in blocks of the sizes that databases use.
#include "snappy.h"
#include "harness.h"

static void round_trip(const char *bytes, size_t size) {
  std::string packed, restored;
  for (size_t block = 4096; block <= 131072; block += 4096)
    for (size_t at = 0; at + block <= size; at += block) {
      snappy::Compress(bytes + at, block, &packed);
      CHECK(snappy::Uncompress(packed.data(), packed.size(), &restored));
      CHECK(restored.compare(0, block, bytes + at, block) == 0);
      digest(packed.data(), packed.size());
    }
}

void workload() {
  Text json = random_json(scaled(2000));
  round_trip(json.bytes, json.size);
  int width = 400, height = scaled(200);
  round_trip(reinterpret_cast<char *>(random_picture(width, height, 3)), width * height * 3);
}
