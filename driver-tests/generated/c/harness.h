// What generated programs share with the harness.
//
// Each kernel is compiled twice: as it stands (`plain.h`), and as an unoptimised twin with every
// access checked (`checked.h`). The harness tries a layout on the twin first and skips it if a check
// fails, so only well-defined runs reach the real kernel. The twin also says what the result must be.
#pragma once
#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned long word;
enum { PAGE = 4096 };

// `begin`, `cursor` and `end` are one container, and `data`, `used` and `capacity` another.
#define FIELDS(T)                                                                                   \
  T *data; int count; unsigned at; T **rows; int stride; unsigned mask;                             \
  union { word whole; unsigned halves[2]; unsigned short quarters[4]; unsigned char bytes[8]; } mixed; \
  struct header *next; T *cursor, *end; word size; unsigned char small;                             \
  struct { unsigned low : 3, length : 9; int level : 20; } bits; word sum;                   \
  T *begin, *source; word used, capacity; unsigned char table[32];

struct header;
// The one header that alias analysis can tell from the lock.
extern struct header shared;
extern struct header *global;

// A ticket lock, which a kernel holds when it starts. See `partner.c` for why it spans two pages.
extern struct lock { unsigned serving, lost_tail_calls; _Alignas(PAGE) unsigned next; } lock;
// A small variable that kernels only read. Its page is protected in some layouts.
extern struct veiled { unsigned char key; unsigned number; unsigned char table[32]; } veiled;

// How the callees on rare paths behave in one run. Calls are numbered from 1.
struct habits {
  // How much more room a container gets than it asked for. With none, it is always full.
  word slack;
  word meddling_call, throwing_call, has_callback;
};

struct arguments {
  struct header *a, *b;
  const int *limit;
  void *p, *in, *q, *r;
  int n, flag, step;
  struct habits habits;
};

// What an access may do to memory that was last used as another type.
enum typing { ANY_ACCESS, STORES_RETYPE, NO_ACCESS };

struct kernel {
  word (*real)(const struct arguments *), (*checked)(const struct arguments *);
  word seed, p_size, q_size, r_size;
  enum typing typing;
  // Whether `a`, `b` and `limit` become references, and so must be objects at the call.
  int binds_references;
  // Throws an `int`. Null in a program without exceptions.
  void (*raise)(void);
};

void try_layouts(const struct kernel *kernel);

// Callees whose bodies the compiler cannot see.
__attribute__((const)) word scramble(word value);
__attribute__((pure)) word first_byte(const void *address);
int is_below(int value, int limit);
void meddle(void);
void free(void *header);

// The callees of `rare.c`. Sizes are in elements.
extern word journal;
extern void (*callback)(word value);
void note(word value);
__attribute__((cold)) void complain(word value);
__attribute__((noreturn)) void fail(void);
__attribute__((pure)) word larger(word capacity);
void *reallocate(void *old, word count);
void grow(struct header *h, word room);
void grow_and_append(struct header *h, word item);
void flush(struct header *h);

// Each of these abandons the layout if the operation is undefined. Type 0 may alias anything.
void *check_load(word address, word size, int type);
void *check_store(word address, word size, int type);
void *check_bytes(word address, word size);
word check_header(const struct header *header);
void *check_free(struct header *header);
void check_unveiled(void);
int check_number(int number);
void check_step(void);
void check(int holds);

#ifdef __cplusplus
}
#endif
