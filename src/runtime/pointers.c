// Compares the pointers that one activation of a function defines.
//
// Their addresses are kept in a pool, under the place of the activation's return address. In its
// frame they would deepen every recursion, and bring in a stack protector. Two activations that meet
// in the pool only lose samples.
#include "machine.h"

__asm__(KEEPING_REGISTERS(record));

#define LOAD(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define ADD(word, amount) __atomic_fetch_add(word, amount, __ATOMIC_RELAXED)

enum { BEGIN = -1 };
enum { FRAME, FUNCTION, ADDRESSES };

struct function {
  void *runtime;
  u64 *pool;
  // How many events had something to compare with, and then a tally for each pair.
  u64 *counts;
  u64 records, record_words, count, bytes[];
};

// Null has no location.
static void compare(const struct function *function, u64 *addresses, u64 index, u64 address) {
  u64 compared = 0;
  STORE(addresses + index, address);
  for (u64 other = 0; address && other < function->count; other++) {
    u64 theirs = LOAD(addresses + other), later = other > index ? other : index, earlier = other + index - later;
    if (other == index || !theirs) continue;
    u64 overlapped = address - theirs < function->bytes[other] || theirs - address < function->bytes[index];
    u64 *tally = function->counts + 1 + later * (later - 1) / 2 + earlier;
    if (!(LOAD(tally) >> 31 & 1)) ADD(tally, overlapped << 32 | 1);
    compared = 1;
  }
  if (compared) ADD(function->counts, 1);
}

__attribute__((used)) static void record(const struct function *function, u64 address, u64 frame, long index) {
  u64 *record = function->pool + frame / 16 % function->records * function->record_words;
  if (index == BEGIN) {
    STORE(record + FRAME, frame);
    STORE(record + FUNCTION, (u64)function);
    for (u64 each = 0; each < function->count; each++) STORE(record + ADDRESSES + each, 0);
  } else if (LOAD(record + FRAME) == frame && LOAD(record + FUNCTION) == (u64)function) {
    compare(function, record + ADDRESSES, (u64)index, address);
  }
}
