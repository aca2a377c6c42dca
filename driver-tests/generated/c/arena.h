// What the parts of the harness share: the memory that kernels work on.
#pragma once
#include "harness.h"

struct header { FIELDS(char) };

// Headers 0 and 1 each have two pages, so that they can be freed or partly protected. Then come a
// page for header 2 and the tables of rows, and two for buffers.
enum { HEADERS = 3, FREEABLE_HEADERS = 2, TABLES_PAGE = 4, BUFFERS_PAGE = 5, PAGES = 7, ARENA_BYTES = PAGES * PAGE };
// Fixed, since pointers are part of the digest. Everything around it faults.
#define ARENA ((char *)0x200000000)

extern struct header *headers[HEADERS];
// A bit for each page that is freed or protected.
extern unsigned dead_pages;

// Makes every page live and accessible.
void open_arena(void);
// From now on a dead page faults. The twin's checks need no such help.
void enforce_dead_pages(void);
int is_live(word address, word size);

struct arguments lay_out(const struct kernel *kernel, word layout);
void begin_checks(enum typing typing);
void arm_partner(void);
void let_partner_run(void);
