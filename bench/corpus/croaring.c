// Builds a search index of sparse, dense and clustered sets, and answers Boolean queries.
#include "harness.h"
#include "roaring.h"

enum { SETS = 48, UNIVERSE = 1 << 19 };

static roaring_bitmap_t *random_set(int kind) {
  roaring_bitmap_t *set = roaring_bitmap_create();
  unsigned gap = kind == 0 ? 20 : kind == 1 ? 4000 : 60 + random_below(600);
  for (unsigned at = random_below(gap); at < UNIVERSE; at += 1 + random_below(gap))
    if (kind == 1) roaring_bitmap_add_range(set, at, at + random_below(500));
    else roaring_bitmap_add(set, at);
  roaring_bitmap_run_optimize(set);
  return set;
}

void workload(void) {
  static uint32_t members[UNIVERSE];
  roaring_bitmap_t *sets[SETS];
  for (int index = 0; index < SETS; index++) sets[index] = random_set(index % 6);
  for (int queries = scaled(800); queries; queries--) {
    roaring_bitmap_t *either = roaring_bitmap_or(sets[random_below(SETS)], sets[random_below(SETS)]);
    roaring_bitmap_t *found = roaring_bitmap_and(either, sets[random_below(SETS)]);
    roaring_bitmap_andnot_inplace(found, sets[random_below(SETS)]);
    roaring_bitmap_to_uint32_array(found, members);
    digest(members, roaring_bitmap_get_cardinality(found) * sizeof *members);
    digest_number(roaring_bitmap_xor_cardinality(either, found));
    for (int lookups = 0; lookups < 50; lookups++) digest_number(roaring_bitmap_contains(either, random_below(UNIVERSE)));
    roaring_bitmap_free(either);
    roaring_bitmap_free(found);
  }
}
