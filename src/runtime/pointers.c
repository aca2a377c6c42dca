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

enum { BEGIN = -1, EVENTS_PER_SAMPLE = 32, LONGEST_INTERVAL = 1 << 17 };
enum { FRAME, FUNCTION, ADDRESSES };

struct function {
  void *runtime;
  u64 *pool;
  // How many events had something to compare with, and then a tally for each pair.
  u64 *counts;
  u64 records, record_words, count, bytes[];
};

// The probes test its first two fields, and call us only if they ask for it. `collect` has none.
struct sampler {
  int countdown;
  u32 events_left;
  u64 scheduled;
};

// The intervals are those of `llvm/probes/guards.rs`.
static void rearm(struct sampler *sampler) {
  u64 scheduled = LOAD(&sampler->scheduled), longest = scheduled / 16 < LONGEST_INTERVAL ? scheduled / 16 : LONGEST_INTERVAL;
  u64 skipped = (scheduled * 0x9e3779b97f4a7c15ul >> 40) * longest >> 24;
  STORE(&sampler->scheduled, scheduled + skipped + 1);
  STORE(&sampler->countdown, (int)skipped);
  STORE(&sampler->events_left, EVENTS_PER_SAMPLE);
}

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

__attribute__((used)) static void record(const struct function *function, u64 address, u64 frame, struct sampler *sampler, long index) {
  u64 *record = function->pool + frame / 16 % function->records * function->record_words;
  if (index == BEGIN) {
    if (sampler) rearm(sampler);
    STORE(record + FRAME, frame);
    STORE(record + FUNCTION, (u64)function);
    for (u64 each = 0; each < function->count; each++) STORE(record + ADDRESSES + each, 0);
  } else if (LOAD(record + FRAME) == frame && LOAD(record + FUNCTION) == (u64)function) {
    if (sampler) STORE(&sampler->events_left, LOAD(&sampler->events_left) - 1);
    compare(function, record + ADDRESSES, (u64)index, address);
  }
}
