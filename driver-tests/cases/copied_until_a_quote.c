// The sink is touched only after a test of the data, and is absent when the text ends at once. Its rare call
// moves it, and frees the old one. With an argument, the text lands on the sink's own fields.
// FLAGS: -O2
// FLAGS: -O3 -fno-strict-aliasing
// ARGUMENT: overlap
// SPECULATES: copy_word
// PASSES: unescape
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#define KERNEL __attribute__((noinline)) void
struct sink { char room[256], *at, *end; };
struct reader { const char *at, *end; struct sink *sink; unsigned long seen; };

static struct sink *new_sink(int room) {
  struct sink *sink = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sink->at = sink->room, sink->end = sink->room + room;
  return sink;
}
KERNEL spill(struct reader *r) {
  for (char *each = r->sink->room; each != r->sink->at; each++) r->seen = r->seen * 31 + *each;
  struct sink *next = new_sink(1 + r->seen % 90);
  munmap(r->sink, 4096);
  r->sink = next;
}
KERNEL refill(struct reader *r) { r->at = "refilled\"", r->end = r->at + 9; }

KERNEL copy_word(struct reader *r) {
  for (;;) {
    if (r->at == r->end) refill(r);
    char letter = *r->at++;
    if (letter == '"') return;
    if (r->sink->at == r->sink->end) spill(r);
    *r->sink->at++ = letter;
  }
}
KERNEL unescape(struct reader *r) {
  for (;;) {
    switch (*r->at) {
    case '"': return;
    case '\\':
      if (r->sink->end - r->sink->at < 2) spill(r), r->sink->end += 2;
      *r->sink->at++ = '<', *r->sink->at++ = r->at[1], r->at += 2;
      break;
    default:
      if (r->sink->at == r->sink->end) spill(r);
      *r->sink->at++ = *r->at++;
    }
  }
}

int main(int argc, char **argv) {
  static char text[300];
  for (int i = 0; i < 299; i++) text[i] = i % 61 == 60 ? '"' : i % 37 == 9 ? '\\' : 'a' + i % 26;
  text[299] = '"';
  for (int from = 0; from < 300; from++)
    for (int kernel = 0; kernel < 2; kernel++) {
      struct reader r = {text + from, text + 300 - from % 2 * (300 - from) / 2, text[from] == '"' ? 0 : new_sink(from % 70)};
      // The room may reach over the cursor, though the text stops short of it.
      if (argc > 1 && r.sink) r.sink->end = r.sink->room + 280, r.end = text + 300;
      (kernel ? unescape : copy_word)(&r);
      if (r.sink) spill(&r), munmap(r.sink, 4096);
      printf("%lu\n", r.seen);
    }
}
