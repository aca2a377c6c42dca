// What the drivers share. Plain clang compiles it in every build, so that making the input and digesting
// the output can neither gain nor lose.
#pragma once
#include <stddef.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

// Each driver defines this.
void workload(void);

__attribute__((noreturn)) void fail(const char *condition);
void digest(const void *bytes, size_t size);
void digest_number(double number);

// The size of this run's input, given that of the measured run.
int scaled(int size);
unsigned random_below(unsigned limit);
// From -1 to 1.
double random_real(void);

// From a vocabulary in which a few words are common and most are rare.
const char *random_word(void);
// Valid until the next call.
const char *random_sentence(int words);

typedef struct {
  char *bytes;
  size_t size, capacity;
} Text;

__attribute__((format(printf, 2, 3))) void append(Text *text, const char *format, ...);
// An array of records, as a web service would send.
Text random_json(int records);
// Gradients, flat areas with sharp edges, and noise. A fourth channel is opaque.
unsigned char *random_picture(int width, int height, int channels);

#ifdef __cplusplus
}
#endif
