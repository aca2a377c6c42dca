// Once its rare call is out of the way, LLVM could do things to the original loop that it did not
// before: move a store past one of another type, or read early from an object that the call freed.
// PASSES: retype
// PASSES: Page::drain
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <sys/mman.h>
static void (*volatile note)() = [] {};

__attribute__((noinline)) void retype(long *last, double *out, const int *in, int n) {
  for (int i = 0; i < n; i++) {
    if (__builtin_expect(in[i] == 5, 0)) note();
    *last = i;
    out[i] = in[i];
  }
}

struct Page {
  int bonus;
  __attribute__((noinline)) void drain(const int *in, const int &n, long *total) {
    for (int i = 0; i < n; i++) {
      if (__builtin_expect(in[i] == 5, 0)) munmap(this, 4096);
      if (in[i] == 2) *total += 100 / bonus;
      *total += in[i];
    }
  }
};

int main() {
  static int in[50];
  for (int i = 0; i < 50; i++) in[i] = i;
  double *out = (double *)calloc(100, 8);
  for (int at : {60, 49, 20}) {
    retype((long *)(out + at), out, in, 50);
    long bits;
    memcpy(&bits, out + at, 8);
    Page *page = (Page *)mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page->bonus = at;
    page->drain(in, at % 40, &bits);
    printf("%ld\n", bits);
  }
}
