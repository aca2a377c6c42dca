// Keeps the commonest values of one site, for LLVM's value profiles. Races only lose counts.
#pragma once

#include "machine.h"

// It saves the registers that it uses, so that its caller needs no larger frame.
#define PROBE __attribute__((used, preserve_most)) static

enum { ENTRIES = 8 };

// `profile/layout.rs` reads it.
struct site {
  u64 others;
  struct entry {
    u64 value, count;
  } entries[ENTRIES];
};

// With no room, the rarest value loses a count, and gives way once it has none.
static inline void count_value(volatile struct site *site, u64 value) {
  volatile struct entry *entry = site->entries, *end = entry + ENTRIES, *rarest = entry;
  do {
    if (entry->value == value) {
      entry->count++;
      return;
    }
  } while (++entry != end);
  for (entry = site->entries; entry != end; entry++)
    if (entry->count < rarest->count) rarest = entry;
  u64 count = rarest->count;
  site->others += count > 1 ? 2 : count;
  if (count <= 1) rarest->value = value;
  rarest->count = count > 1 ? count - 1 : 1;
}
