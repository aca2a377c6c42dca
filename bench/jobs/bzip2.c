// Compresses records, or restores them.
#include "bzlib.h"
#include "jobs.h"

static char output[1 << 23];

static void first_job(void) {
  Text json = random_json(scaled(2500));
  unsigned size = sizeof output;
  CHECK(BZ2_bzBuffToBuffCompress(output, &size, json.bytes, json.size, 9, 0, 0) == BZ_OK);
  save(output, size);
}

static void second_job(void) {
  Text packed = load();
  for (int round = 0; round < 3; round++) {
    unsigned size = sizeof output;
    CHECK(BZ2_bzBuffToBuffDecompress(output, &size, packed.bytes, packed.size, 0, 0) == BZ_OK);
    digest(output, size);
  }
}
