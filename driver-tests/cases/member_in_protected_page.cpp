// A member that the loop reads only where a flag is set lies in a protected page, and no flag is set. The guard may
// read such a member only in the page of one that the loop does read.
// PASSES: Near::mask
// PASSES: Near::choose
#include <cstdio>
#include <new>
#include <sys/mman.h>
struct Far {
  alignas(4096) unsigned char key[4096];
  int length;
  [[gnu::noinline]] void mask(unsigned char *data, const unsigned char *wanted) {
    for (int i = 0; i < length; i++) if (wanted[i]) data[i] ^= key[0];
  }
};
struct Near {
  int key, length;
  [[gnu::noinline]] void mask(unsigned char *data, const unsigned char *wanted) {
    for (int i = 0; i < length; i++) if (wanted[i]) data[i] ^= key;
  }
  [[gnu::noinline]] void choose(unsigned char *data, const unsigned char *wanted) {
    for (int i = 0; i < length; i++) data[i] = wanted[i] ? key : 1;
  }
};
int main() {
  static unsigned char data[1024], wanted[1024];
  Far *far = new Far{{7}, 1024};
  Near *whole = new Near{7, 1024};
  Near *astride = new (far->key + 4092) Near{7, 1024};
  mprotect(far->key, 4096, PROT_NONE);
  for (int round = 0; round < 200; round++) {
    far->mask(data, wanted), astride->mask(data, wanted), whole->mask(data, wanted), whole->choose(data, wanted);
  }
  std::printf("%d\n", data[0]);
}
