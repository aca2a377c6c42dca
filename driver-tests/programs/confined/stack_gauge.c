// Prints how much stack the constructors of priorities 1 and 2 use, and then loads a library on the smallest stack.
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTES = 1 << 15, PAINT = 0xa5 };
static long used;

// Each has its array where the constructors between them have their frames.
__attribute__((constructor(0))) static void paint(void) {
  volatile unsigned char stack[BYTES];
  for (int at = 0; at < BYTES; at++) stack[at] = PAINT;
}

__attribute__((constructor(3))) static void measure(void) {
  volatile unsigned char stack[BYTES];
  for (used = BYTES; stack[BYTES - used] == PAINT;) used--;
}

static void *load(void *name) {
  char path[2048];
  snprintf(path, sizeof path, "./%s", (char *)name);
  return dlopen(path, RTLD_NOW);
}

int main(int argc, char **argv) {
  pthread_attr_t small;
  pthread_t thread;
  void *library = NULL;
  printf("%ld\n", used);
  // The environment moves off the stack.
  setenv("A_NEW_VARIABLE", "1", 1);
  pthread_attr_init(&small);
  if (pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN) || pthread_create(&thread, &small, load, argv[argc - 1])) return 2;
  pthread_join(thread, &library);
  return !library;
}
