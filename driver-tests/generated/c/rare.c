// The callees on rare paths. Each one notes all memory in the journal, so a write that was put off
// past the call shows. By the layout's habits it then meddles or throws.
#include "arena.h"

#include <string.h>

enum { MAX_CALLS = 70 };
word journal;
void (*callback)(word value);
static const struct kernel *running;
static struct habits habits;
static word calls, has_failed;

void begin_rare_calls(const struct kernel *kernel, struct habits chosen) {
  running = kernel, habits = chosen, calls = has_failed = journal = 0;
  callback = habits.has_callback ? note : NULL;
}

const char *rare_calls(void) {
  if (has_failed) return running->raise ? "thrown" : "left";
  return calls == 0 ? "none" : calls < 8 ? "few" : "many";
}

// Fletcher's checksum: weaker than the final digest, but fast enough for a path that is always taken.
static void witness(const void *memory, word bytes) {
  typedef word lanes __attribute__((vector_size(32)));
  lanes piece, sum = {0}, sum_of_sums = {0};
  for (word at = 0; at + sizeof piece <= bytes; at += sizeof piece) {
    memcpy(&piece, (const char *)memory + at, sizeof piece);
    sum += piece, sum_of_sums += sum;
  }
  for (int lane = 0; lane < 4; lane++) journal = (journal * 31 + sum[lane]) * 31 + sum_of_sums[lane];
}

void note(word value) {
  check(++calls <= MAX_CALLS);
  journal += value;
  witness(&shared, sizeof shared);
  for (word page = 0; page < PAGES; page++)
    if (!(dead_pages >> page & 1)) witness(ARENA + page * PAGE, PAGE);
  if (calls == habits.meddling_call) meddle();
  if (calls == habits.throwing_call) fail();
}

void complain(word value) { note(value); }

void fail(void) {
  has_failed = 1;
  if (running->raise) running->raise();
  leave_kernel();
}

word larger(word capacity) { return capacity + 1 + habits.slack; }

// Buffers move between the halves of a spare page. The old place is spoilt, as by `free`.
static char *moved(char *old, word bytes) {
  char *spare = ARENA + SPARE_PAGE * PAGE, *place = old == spare ? spare + PAGE / 2 : spare;
  check(bytes <= PAGE / 4 && is_live((word)old, bytes));
  memmove(place, old, bytes);
  if (old + bytes <= place || place + bytes <= old) memset(old, 0xdd, bytes);
  return place;
}

void *reallocate(void *old, word count) {
  note(count);
  return moved(old, count * running->p_size);
}

void grow(struct header *h, word room) {
  note(room);
  check(h == &shared || is_live((word)h, sizeof *h));
  word bytes = (word)h->cursor - (word)h->begin;
  char *place = moved(h->begin, bytes);
  h->begin = place, h->cursor = place + bytes, h->end = place + bytes + (room + habits.slack) * running->p_size;
}

void grow_and_append(struct header *h, word item) {
  grow(h, 1);
  memcpy(h->cursor, &item, running->p_size);
  h->cursor += running->p_size;
}

void flush(struct header *h) {
  note(0);
  check(h == &shared || is_live((word)h, sizeof *h));
  h->cursor = h->begin, h->used = 0;
}
