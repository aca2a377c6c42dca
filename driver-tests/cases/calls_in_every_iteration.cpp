// Calls that write only `errno` or the globals that they name. A bound may be such a global.
// FLAGS: -O2
// FLAGS: -O3 -fno-strict-aliasing
// PASSES: noted
// PASSES: roots since 22
// PASSES: powers since 22
// PASSES: checked
// REFUSES: up_to_limit: the range of an access is not known
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>
#define KERNEL __attribute__((noinline)) void
using Bytes = std::vector<unsigned char>;
int seen, limit;

KERNEL note(int value) { seen += value; }
KERNEL shorten() { limit--; }

KERNEL noted(Bytes &out, const Bytes &in) {
  for (size_t i = 0; i < in.size(); i++) out[i] = in[i] + 1, note(i);
}
KERNEL roots(Bytes &out, const Bytes &in) {
  for (size_t i = 0; i < in.size(); i++) out[i] = std::sqrt(in[i] - 3.0f) > 5;
}
KERNEL powers(Bytes &out, const Bytes &in) {
  for (size_t i = 0; i < in.size(); i++) out[i] = std::exp(in[i] * 3.0) > 99;
}
KERNEL checked(Bytes &out, const Bytes &in) {
  for (size_t i = 0; i < in.size(); i++) {
    if (in[i] == 255) throw std::runtime_error("reserved");
    out[i] = in[i] + 2;
  }
}
KERNEL up_to_limit(unsigned char *out, const int &bound) {
  for (int i = 0; i < bound; i++) out[i] = 1, shorten();
}

int main() {
  Bytes in;
  for (int n = 0; n < 300; in.push_back(n++ * 37 + 9))
    for (auto kernel : {noted, roots, powers, checked}) {
      Bytes out(n);
      unsigned long sum = errno = 0;
      try {
        kernel(out, in);
      } catch (std::runtime_error &) {
        sum++;
      }
      int error = errno;
      for (unsigned char byte : out) sum = sum * 31 + byte;
      printf("%lu %d %d\n", sum, error, seen);
    }
  up_to_limit(in.data(), limit = 200);
  printf("%d %d %d\n", limit, in[99], in[100]);
}
