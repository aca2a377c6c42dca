// Compresses records, or restores them.
#include "snappy.h"
#include "jobs.h"

static void first_job() {
  Text json = random_json(scaled(2000));
  std::string packed;
  for (int round = 0; round < 20; round++) snappy::Compress(json.bytes, json.size, &packed);
  save(packed.data(), packed.size());
}

static void second_job() {
  Text packed = load();
  std::string restored;
  for (int round = 0; round < 40; round++) CHECK(snappy::Uncompress(packed.bytes, packed.size, &restored));
  digest(restored.data(), restored.size());
}
