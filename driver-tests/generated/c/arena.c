// Which memory is live, and the opaque callees that read, change and free it.
#include "arena.h"

#include <stdlib.h>
#include <sys/mman.h>

struct header shared, *global, *headers[HEADERS];
unsigned dead_pages;
static unsigned protected_pages;
static int enforcing, veil_is_protected;
int is_veiled;
// It has a page to itself, which kernels cannot tell from its type.
_Alignas(PAGE) union { struct veiled variable; char page[PAGE]; } veil __asm__("veiled") = {{5, 77, {1, 2, 3, 4, 5, 6, 7, 8, 9}}};

__attribute__((constructor)) static void map_arena(void) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  if (mmap(ARENA, ARENA_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0) != ARENA) abort();
}

void open_arena(void) {
  if (protected_pages && mprotect(ARENA, ARENA_BYTES, PROT_READ | PROT_WRITE)) abort();
  if (veil_is_protected && mprotect(&veil, PAGE, PROT_READ | PROT_WRITE)) abort();
  dead_pages = protected_pages = enforcing = is_veiled = veil_is_protected = 0;
}

void enforce_dead_pages(void) {
  for (word page = 0; page < PAGES; page++)
    if ((dead_pages & ~protected_pages) >> page & 1 && mprotect(ARENA + page * PAGE, PAGE, PROT_NONE)) abort();
  if (is_veiled && !veil_is_protected && mprotect(&veil, PAGE, PROT_NONE)) abort();
  protected_pages = dead_pages, veil_is_protected = is_veiled, enforcing = 1;
}

int is_live(word address, word size) {
  word first = address - (word)ARENA, last = first + (size ? size - 1 : 0);
  return size <= PAGE && first < ARENA_BYTES && last < ARENA_BYTES &&
         !(dead_pages >> first / PAGE & 1) && !(dead_pages >> last / PAGE & 1);
}

// Replaces libc's, so that compilers know what the call means, and a later read is sure to fault.
void free(void *header) {
  for (word index = 0; index < FREEABLE_HEADERS; index++)
    if (header && header == headers[index]) dead_pages |= 3u << 2 * index;
  if (enforcing) enforce_dead_pages();
}

// Changes bounds, cursors and sums. It writes bytes, which is allowed whatever their type.
void meddle(void) {
  struct header *all[] = {&shared, headers[0], headers[1], headers[2]};
  for (word index = 0; index <= HEADERS; index++) {
    struct header *h = all[index];
    void *fields[] = {&h->count, &h->size, &h->at, &h->small, &h->sum, &h->mixed, &h->used};
    for (word field = 0; field < sizeof fields / sizeof *fields; field++)
      if (h == &shared || is_live((word)fields[field], 1)) *(unsigned char *)fields[field] ^= 1 + field % 3;
  }
}

word scramble(word value) { return value * 0x9e3779b97f4a7c15ul >> 61; }
word first_byte(const void *address) { return *(const unsigned char *)address; }
int is_below(int value, int limit) { return value < limit; }
