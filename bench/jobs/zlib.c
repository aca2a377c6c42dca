// Compresses records, or restores them.
#include "jobs.h"
#include "zlib.h"

static unsigned char output[1 << 23];

static void first_job(void) {
  Text json = random_json(scaled(6000));
  uLongf size = sizeof output;
  CHECK(compress(output, &size, (Bytef *)json.bytes, json.size) == Z_OK);
  save(output, size);
}

static void second_job(void) {
  Text packed = load();
  for (int round = 0; round < 8; round++) {
    uLongf size = sizeof output;
    CHECK(uncompress(output, &size, (Bytef *)packed.bytes, packed.size) == Z_OK);
    digest(output, size);
  }
}
