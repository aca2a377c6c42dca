// A resolver and a constructor run the hot function before the C library is ready.
#include <stdio.h>
static unsigned long words[512];
static volatile int length = 512;
__attribute__((noinline)) static int count_bits(int n) {
  int bits = 0;
  for (int i = 0; i < n; i++) bits += __builtin_popcountl(words[i] += i * 0x9e3779b97f4a7c15);
  return bits;
}
static int resolved, constructed;
static int answer(void) { return resolved; }
#ifdef __GLIBC__
static int (*resolve(void))(void) { return resolved = count_bits(length), answer; }
int chosen(void) __attribute__((ifunc("resolve")));
#else
#define chosen answer
#endif
__attribute__((constructor)) static void construct(void) { constructed = count_bits(length); }
int main(void) { printf("%d %d %d\n", chosen(), constructed, count_bits(length)); }
