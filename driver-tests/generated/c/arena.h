// What the parts of the harness share: the memory that kernels work on.
#pragma once
#include "harness.h"

struct header { FIELDS(char) };

// Headers 0 and 1 each have two pages, so that they can be freed or partly protected. Then come a
// page for header 2 and the tables of rows, two for buffers, and one for buffers that have grown.
enum { HEADERS = 3, FREEABLE_HEADERS = 2 };
enum { TABLES_PAGE = 4, BUFFERS_PAGE = 5, SPARE_PAGE = 7, PAGES = 8, ARENA_BYTES = PAGES * PAGE };
// Fixed, since pointers are part of the digest. Everything around it faults.
#define ARENA ((char *)0x200000000)

extern struct header *headers[HEADERS];
// A bit for each page that is freed or protected.
extern unsigned dead_pages;
// The same for the page of `veiled`.
extern int is_veiled;

// Makes every page live and accessible.
void open_arena(void);
// From now on a dead page faults. The twin's checks need no such help.
void enforce_dead_pages(void);
int is_live(word address, word size);

struct arguments lay_out(const struct kernel *kernel, word layout);
void begin_checks(enum typing typing);
void begin_rare_calls(const struct kernel *kernel, struct habits habits);
// One word for what they did in the last run.
const char *rare_calls(void);
// Ends the run as an exception would, in a program that has none.
_Noreturn void leave_kernel(void);
void arm_partner(void);
void let_partner_run(void);
