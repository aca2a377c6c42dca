// Replaces what a careless runtime would call. The runtime must reach none of it.
#include <stddef.h>
#include <stdio.h>

static int calls;
void *malloc(size_t size) {
  static _Alignas(16) char heap[1 << 20];
  static size_t used;
  calls++;
  return heap + (used += (size + 15) & ~15ul) - ((size + 15) & ~15ul);
}
void free(void *memory) { (void)memory; }
char *getenv(const char *name) { return (void)name, calls++, NULL; }
int open(const char *name, int flags, ...) { return (void)name, (void)flags, calls++, -1; }
void *mmap(void) { return calls++, NULL; }

int shifted(void);
int main(void) {
  int result = shifted();
  printf("%d after %d calls\n", result, calls);
}
