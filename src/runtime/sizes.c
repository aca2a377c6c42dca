// Counts the sizes of a `memcpy`, `memset` or `memcmp`, in LLVM's ranges.
#include "values.h"

__asm__(JUMP_TO(count_size));

enum { LAST_EXACT = 8, LAST_RANGE = 513 };

// A power of two stands for itself, and the next number for all up to the next power.
PROBE void count_size(u64 size, struct site *site) {
  if (size > LAST_EXACT && size & (size - 1)) size = (1ul << (63 - __builtin_clzl(size))) + 1;
  count_value(site, size < LAST_RANGE ? size : LAST_RANGE);
}
