// Fills the arena for one run. Buffers are apart, adjacent, partly overlapping, or on top of the
// kernel's own bounds and pointers, and part of a header may lie in a protected page.
#include "arena.h"

#include <stddef.h>
#include <string.h>

enum { ROWS = 8 };
static word state;
static char *last_buffer;
static int is_mostly_in_place;

static word pick(word limit) {
  state = state * 6364136223846793005ul + 1442695040888963407ul;
  return (state >> 33) % limit;
}

static char **table(word index) { return (char **)(ARENA + TABLES_PAGE * PAGE + 2048 + 512 * index); }
static char *rounded(char *address, word element) { return (char *)((word)address / element * element); }

static char *buffer(word element, int count, int hostile) {
  char *field = (char *)headers[pick(HEADERS)] + 4 * pick(sizeof(struct header) / 4);
  char *target = pick(5) ? field : (char *)(table(pick(2)) + pick(ROWS));
  switch (hostile && pick(3) == 0 ? pick(6) : 6) {
  case 0: return rounded(target, element);
  case 1: return rounded(target - (count + (long)pick(3) - 2) * (long)element, element);
  case 2: return rounded(target - pick(count + 2) * element, element);
  case 3: return rounded(target + pick(count + 9) * element, element);
  case 4: return rounded(last_buffer + ((long)pick(9) - 4) * (long)element, element);
  case 5: return pick(2) ? NULL : ARENA + ARENA_BYTES - count * element;
  default: return last_buffer = ARENA + BUFFERS_PAGE * PAGE + 8 * pick(600);
  }
}

// An input that is equal to its output, a few elements to either side, or apart.
static char *input_for(char *output, word element, int count, int hostile) {
  switch (is_mostly_in_place && pick(32) ? 0 : pick(3)) {
  case 0: return output;
  case 1: return (char *)((word)output + (pick(2) ? 1 : -1) * (1 + pick(pick(2) ? 2 : 17)) * element);
  default: return buffer(element, count, hostile);
  }
}

// A container fills up at the first of `n` appends, at the last, never, or somewhere between.
static word room_for(word n) {
  word appends = pick(3) ? n : n * (2 + pick(2));
  const word rooms[] = {0, appends - (appends > 0), appends, 120, 1 + pick(8), 1 + pick(40)};
  return rooms[pick(sizeof rooms / sizeof *rooms)];
}

static struct habits habits(void) {
  const word slacks[] = {0, 3, 40};
  struct habits chosen = {.slack = slacks[pick(3)]};
  chosen.meddling_call = pick(3) ? 0 : 1 + pick(2);
  chosen.throwing_call = pick(5) ? 0 : 1 + pick(3);
  chosen.has_callback = pick(3) == 0;
  return chosen;
}

// The first, the last or any element of `count` rows of one or four.
static char *element_of(char *array, word element, int count) {
  word width = pick(2) ? 1 : 4, row = count < 1 || !pick(3) ? 0 : pick(4) ? (word)count - 1 : pick(count);
  return (char *)((word)array + (row * width + pick(width)) * element);
}

// Small elements, or all zeros so that a test of the data never holds.
static void fill_with_noise(word element, int is_zero) {
  word mask = 0;
  for (word at = 0; at < sizeof mask; at += element) mask |= 7ul << 8 * at;
  if (is_zero) mask = 0;
  for (word at = 0; at < ARENA_BYTES; at += sizeof mask) {
    word noise = pick(1 << 30) * 0x9e3779b97f4a7c15ul & mask;
    memcpy(ARENA + at, &noise, sizeof noise);
  }
}

static void fill_header(struct header *h, char **rows, word element, int n, int hostile) {
  int count = pick(2) ? n : pick(4) ? 1 + (int)pick(40) : (int)pick(3) - 1, length = count > 0 ? count : 1;
  h->count = count, h->size = h->small = h->bits.length = h->mixed.halves[0] = length;
  h->at = hostile && !pick(12) ? -pick(6) : pick(6);
  h->mask = (1u << pick(6)) - 1;
  if (pick(4) == 0) h->mask &= ~2u;
  h->stride = pick(3) ? 1 + (int)pick(4) : (int)pick(9) - 4;
  h->data = buffer(element, length, hostile), h->cursor = buffer(element, length, hostile);
  h->used = pick(2) ? (word)n : pick(3);
  h->capacity = h->used + room_for(n);
  h->begin = (char *)((word)h->cursor - h->used * element);
  h->end = (char *)((word)h->begin + h->capacity * element);
  h->source = input_for(is_mostly_in_place || pick(3) ? h->data : h->cursor, element, length, hostile);
  h->next = hostile && !pick(10) ? (struct header *)8 : headers[pick(HEADERS)];
  for (int row = 0; row < ROWS; row++) rows[row] = buffer(element, length, hostile && !pick(3));
  h->rows = !hostile || pick(8) ? rows : pick(3) ? &headers[pick(HEADERS)]->data : NULL;
}

// Each freeable header lies across its two pages, of which one may be protected.
static void place_headers(int may_protect) {
  for (word index = 0; index < FREEABLE_HEADERS; index++) {
    word in_first_page = 8 * (1 + pick(sizeof(struct header) / 8 - 1));
    headers[index] = (struct header *)(ARENA + (2 * index + 1) * PAGE - in_first_page);
    if (may_protect && pick(2)) dead_pages |= 1u << (2 * index + (pick(3) == 0));
  }
  global = headers[2] = (struct header *)(ARENA + TABLES_PAGE * PAGE + 1024);
}

struct arguments lay_out(const struct kernel *kernel, word layout) {
  state = (kernel->seed << 16 | layout) * 0x9e3779b97f4a7c15ul;
  last_buffer = ARENA + BUFFERS_PAGE * PAGE;
  is_mostly_in_place = kernel->seed % 3 == 0;
  int hostile = layout % 3, n = pick(30);
  // Clang itself often reads through a reference ahead of its test, and then there is nothing to compare.
  int may_protect = is_veiled = layout % (kernel->binds_references ? 16 : 4) == 0;
  fill_with_noise(kernel->p_size, pick(4) < (may_protect ? 3 : 1));
  place_headers(may_protect);
  shared = (struct header){0};
  for (word index = 0; index <= HEADERS; index++)
    fill_header(index < HEADERS ? headers[index] : &shared, table(index), kernel->p_size, n, hostile);

  struct arguments given = {.a = headers[0], .b = headers[1], .n = n};
  if (hostile && !pick(8)) given.b = kernel->binds_references || pick(2) ? given.a : NULL;
  given.flag = pick(3);
  given.step = pick(3) ? 1 + (int)pick(4) : (int)pick(9) - 4;
  given.limit = &headers[pick(2) ? 0 : pick(HEADERS)]->count;
  given.p = buffer(kernel->p_size, n, hostile);
  given.in = input_for(given.p, kernel->p_size, n, hostile);
  given.q = buffer(kernel->q_size, n, hostile);
  given.r = buffer(kernel->r_size, n, hostile);
  if (pick(2)) given.r = rounded(element_of(given.q, kernel->q_size, n), kernel->r_size);
  if (!pick(4)) given.r = rounded(given.q, kernel->r_size);
  given.habits = habits();
  return given;
}
