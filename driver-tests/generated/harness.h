// What generated programs share with the harness.
//
// Each kernel is compiled twice: as it stands, and with every access checked. The harness tries a
// layout on the checked twin first and skips it if that leaves the arena, so only well-defined runs
// reach the real kernel.
typedef unsigned long word;

#define HEADER(T)                                                                  \
  struct header {                                                                  \
    T *data; int count; unsigned at; T **rows; int stride; unsigned mask;          \
    struct header *next; T *cursor, *end; word size; unsigned char small; word sum; \
  }

typedef word kernel(void *a, void *b, void *p, int n, int flag);
extern void *global;
void try_layouts(kernel *real, kernel *checked, word element, word seed);
void *check(word address, word size);
void *check_number(int *address);
void check_step(void);
