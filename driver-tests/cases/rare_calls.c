// Buffers fill at every point of an iteration, and the calls move them and change the bound.
// With an argument, each loop's input is its own cursor.
// FLAGS: -O2
// FLAGS: -O3 -fwrapv
// ARGUMENT: overlap
// PASSES: pump
// PASSES: flush_after
// PASSES: grow_inline
// PASSES: only_odd
// PASSES: narrow_cursor
// PASSES: two_ways
// PASSES: with_callback
// PASSES: report_errors
// PASSES: until_zero
// VECTORISES: pump
// VECTORISES: flush_after
// VECTORISES: grow_inline
// VECTORISES: with_callback
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KERNEL __attribute__((noinline)) void
struct sink {
  char *data;
  size_t used, room, wanted;
  unsigned char small;
  int upper;
  void (*each)(struct sink *);
  unsigned long seen;
};

static void digest(struct sink *s) {
  for (size_t i = 0; i < s->used; i++) s->seen = s->seen * 31 + s->data[i];
}
KERNEL spill(struct sink *s) {
  digest(s);
  free(s->data);
  s->room = 1 + (s->room * 7 + 3) % 150;
  s->data = calloc(256, 1), s->used = s->small = 0, s->upper ^= 1, s->wanted -= s->wanted > 0;
}
KERNEL count_down(struct sink *s) { if (++s->seen % 5 == 0) s->each = 0; }

KERNEL pump(struct sink *s, const char *in) {
  for (size_t i = 0; i < s->wanted; i++) {
    if (s->used == s->room) spill(s);
    s->data[s->used++] = in[i] ^ 5;
  }
}
KERNEL flush_after(struct sink *s, const char *in) {
  if (s->used == s->room) spill(s);
  for (int i = 0, n = s->wanted; i < n; i++) {
    s->data[s->used++] = in[i] + 1;
    if (s->used >= s->room) spill(s);
  }
}
KERNEL grow_inline(struct sink *s, const char *in) {
  for (size_t i = 0, n = s->wanted; i < n; i++) {
    if (s->used + 2 > s->room) {
      s->room += s->room / 2 + 2;
      if (!(s->data = realloc(s->data, s->room))) abort();
    }
    s->data[s->used++] = in[i] >> 4;
    s->data[s->used++] = in[i] & 15;
  }
}
KERNEL only_odd(struct sink *s, const char *in) {
  for (size_t i = 0, n = s->wanted; i < n; i++)
    if (in[i] & 1) {
      if (s->used == s->room) spill(s);
      s->data[s->used++] = in[i];
    }
}
// The cursor wraps before it meets a room of more than 255.
KERNEL narrow_cursor(struct sink *s, const char *in) {
  if (s->wanted % 2) s->room = 300;
  for (size_t i = 0, n = s->wanted; i < n; i++) {
    if (s->small >= s->room) spill(s);
    s->data[s->small++] = in[i];
  }
  s->used = 256;
}
KERNEL two_ways(struct sink *s, const char *in) {
  for (size_t i = 0, n = s->wanted; i < n; i++) {
    if (s->used == s->room) spill(s);
    s->data[s->used++] = in[i];
    if (s->upper) s->small += 3;
  }
}
KERNEL with_callback(struct sink *s, const char *in) {
  s->each = s->wanted % 3 ? 0 : count_down, s->used = s->wanted % 256;
  for (size_t i = 0; i < s->used; i++) {
    s->data[i] = in[i] * 3;
    if (s->each) s->each(s);
  }
}
KERNEL report_errors(struct sink *s, const char *in) {
  for (size_t i = 0; i < s->wanted / 4; i++) {
    s->data[i] = in[i] - 1;
    if (__builtin_expect(in[i] == 70, 0)) s->used = i, spill(s);
  }
}
KERNEL until_zero(struct sink *s, const char *in) {
  for (in += s->wanted; *in; in++) {
    if (s->used == s->room) spill(s);
    s->data[s->used++] = *in;
  }
}

int main(int argc, char **argv) {
  static char in[2000];
  for (int i = 0; i < 2000; i++) in[i] = i * 7 + 1;
  void (*kernels[])(struct sink *, const char *) = {pump,     flush_after,   grow_inline,   only_odd,  narrow_cursor,
                                                    two_ways, with_callback, report_errors, until_zero};
  for (int kernel = 0; kernel < 9; kernel++) {
    unsigned long sum = 0;
    for (size_t n = 0; n < 600; n++) {
      struct { struct sink s; char after[2000]; } both;
      memset(&both, 0, sizeof both);
      both.s = (struct sink){calloc(256, 1), n % 3 == 0, 1 + n % 97, n};
      // The input may also be the sink itself, from its cursor on.
      int reads_itself = argc > 1 && kernels[kernel] != until_zero;
      if (reads_itself) both.s.wanted %= 25;
      kernels[kernel](&both.s, reads_itself ? (char *)&both.s.used : in);
      digest(&both.s);
      sum = sum * 31 + both.s.seen + both.s.used + both.s.small;
      free(both.s.data);
    }
    printf("%lu\n", sum);
  }
}
