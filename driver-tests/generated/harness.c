// Runs a kernel on buffers that are apart, adjacent, partly overlapping, or on top of its own
// bounds and pointers, and prints a digest of all memory after each run.
#include "harness.h"

#include <setjmp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

HEADER(char);
enum { ARENA = 16384, LAYOUTS = 150, MAX_STEPS = 1500, MAX_NUMBER = 1 << 19, ROWS = 8, HEADERS = 3 };
// Fixed, since pointers are part of the digest. Everything around it faults.
static char *const arena = (char *)0x200000000;
void *global;
static jmp_buf invalid;
static int steps;
static word state;

static word pick(word limit) {
  state = state * 6364136223846793005ul + 1442695040888963407ul;
  return (state >> 33) % limit;
}

void *check(word address, word size) {
  word alignment = size > 8 ? 8 : size;
  if (address - (word)arena > ARENA - size || address % alignment) longjmp(invalid, 1);
  return (void *)address;
}

// Arithmetic on a larger number could overflow.
void *check_number(int *address) {
  if (*address > MAX_NUMBER || *address < -MAX_NUMBER) longjmp(invalid, 1);
  return address;
}

void check_step(void) {
  if (++steps > MAX_STEPS) longjmp(invalid, 1);
}

static struct header *header(word index) { return (struct header *)(arena + 1024 + 1024 * index); }
static char **table(word index) { return (char **)(arena + 4096 + 512 * index); }
static char *rounded(char *address, word element) { return (char *)((word)address / element * element); }

static char *buffer(word element, int count, int hostile) {
  static char *last;
  char *target = pick(5) ? (char *)header(pick(HEADERS)) + 4 * pick(sizeof(struct header) / 4) : (char *)(table(pick(2)) + pick(ROWS));
  char *apart = arena + 8192 + 8 * pick(600);
  switch (hostile && pick(3) == 0 ? pick(6) : 6) {
  case 0: return rounded(target, element);
  case 1: return rounded(target - (count + (long)pick(3) - 2) * (long)element, element);
  case 2: return rounded(target - pick(count + 2) * element, element);
  case 3: return rounded(target + pick(count + 9) * element, element);
  case 4: return rounded(last ? last + ((long)pick(9) - 4) * (long)element : apart, element);
  case 5: return pick(2) ? NULL : arena + ARENA - count * element;
  default: return last = apart;
  }
}

static void lay_out(word element, int hostile) {
  for (int at = 0; at < ARENA; at += 8) {
    word noise = pick(1 << 30) * 0x9e3779b97f4a7c15ul & (element == 1 ? 0x0707070707070707ul : element == 2 ? 0x7000700070007ul : element == 4 ? 0x700000007ul : 7);
    memcpy(arena + at, &noise, 8);
  }
  for (word index = 0; index < HEADERS; index++) {
    struct header *h = header(index);
    int count = pick(8) ? 1 + pick(40) : (int)pick(3) - 1, length = count > 0 ? count : 1;
    h->count = count, h->size = length, h->small = length, h->at = pick(6), h->mask = (1u << pick(6)) - 1;
    if (pick(4) == 0) h->mask &= ~2u;
    if (hostile && !pick(12)) h->at = -pick(6);
    h->stride = pick(3) ? 1 + pick(4) : (int)pick(9) - 4;
    h->data = buffer(element, length, hostile), h->cursor = buffer(element, length, hostile);
    h->end = (char *)((word)h->cursor + length * element);
    h->next = hostile && !pick(10) ? (struct header *)8 : header(pick(HEADERS));
    h->rows = table(index);
    for (int row = 0; row < ROWS; row++) h->rows[row] = buffer(element, length, hostile && !pick(3));
    if (hostile && !pick(8)) h->rows = pick(3) ? &header(pick(HEADERS))->data : NULL;
  }
}

void try_layouts(kernel *real, kernel *checked, word element, word seed) {
  static char before[ARENA];
  if (!global && mmap(arena, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != arena) abort();
  state = seed;
  for (volatile int layout = 0; layout < LAYOUTS; layout++) {
    int hostile = layout % 4, n = pick(30), flag = pick(3);
    lay_out(element, hostile);
    void *a = header(0), *b = hostile && !pick(8) ? (pick(2) ? a : NULL) : header(1), *p = buffer(element, n, hostile);
    global = header(2), steps = 0;
    memcpy(before, arena, ARENA);
    if (setjmp(invalid)) continue;
    checked(a, b, p, n, flag);
    memcpy(arena, before, ARENA);
    word digest = real(a, b, p, n, flag), piece;
    for (int at = 0; at < ARENA; at += 8) memcpy(&piece, arena + at, 8), digest = (digest ^ digest >> 29) * 1099511628211ul + piece;
    printf("%lu %d %lx\n", seed, layout, digest);
  }
}
