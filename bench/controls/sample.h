// Repeatable input for the compressors: text, a slowly changing signal, and noise.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static char *sample(size_t size) {
  static const char *const words[] = {"the ", "pointer ", "may ", "overlap ", "a loop, ", "and\n", "its bound "};
  char *data = malloc(size + 16);
  unsigned state = 1;
  for (size_t at = 0; at < size;) {
    state = state * 1103515245 + 12345;
    size_t part = at / 8192 % 5;
    if (part < 3) at += strlen(strcpy(data + at, words[(state >> 16) % 7]));
    else data[at] = (char)(part == 3 ? at / 50 + (state >> 30) : state >> 24), at++;
  }
  return data;
}
