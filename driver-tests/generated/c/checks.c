// Decides whether what the twin does is defined. Under strict aliasing it follows each byte's type.
#include "arena.h"

#include <string.h>

// The product of two numbers fits an `int`.
enum { MAX_STEPS = 1500, MAX_NUMBER = 1 << 15, UNTYPED = 0 };
static unsigned char types[ARENA_BYTES];
static enum typing typing;
static int steps;

void begin_checks(enum typing chosen) {
  typing = chosen, steps = 0;
  if (typing != ANY_ACCESS) memset(types, UNTYPED, sizeof types);
}

void *check_bytes(word address, word size) {
  check(is_live(address, size));
  return (void *)address;
}

static void *check_access(word address, word size, int type, int may_retype) {
  if (address - (word)&shared < sizeof shared) return (void *)address;
  check(is_live(address, size) && address % size == 0);
  if (typing == ANY_ACCESS || type == UNTYPED) return (void *)address;
  unsigned char *held = types + (address - (word)ARENA);
  for (word at = 0; at < size; at++) {
    check(may_retype || held[at] == UNTYPED || held[at] == type);
    held[at] = type;
  }
  return (void *)address;
}

void *check_load(word address, word size, int type) { return check_access(address, size, type, 0); }
void *check_store(word address, word size, int type) {
  return check_access(address, size, type, typing == STORES_RETYPE);
}

// Under strict aliasing two headers are the same or apart, so a damaged `next` must not be followed.
word check_header(const struct header *h) {
  int is_known = h == &shared || h == headers[0] || h == headers[1] || h == headers[2];
  check(is_known || (typing == ANY_ACCESS && (word)h % _Alignof(struct header) == 0 && is_live((word)h, sizeof *h)));
  return (word)h;
}

void *check_free(struct header *h) {
  check((h == headers[0] || h == headers[1]) && is_live((word)h, sizeof *h));
  return h;
}

void check_unveiled(void) { check(!is_veiled); }

int check_number(int number) {
  check(-MAX_NUMBER <= number && number <= MAX_NUMBER);
  return number;
}

void check_step(void) { check(++steps <= MAX_STEPS); }
