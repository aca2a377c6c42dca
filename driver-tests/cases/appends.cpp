// Containers start empty, full and with room. They append themselves, and an allocator may throw.
// FLAGS: -O2
// FLAGS: -O3
// PASSES: push_bytes
// PASSES: push_pairs
// PASSES: emplace_numbers
// PASSES: through_inserter
// PASSES: push_some
// PASSES: push_itself
// PASSES: push_until_thrown
// PASSES: add_letters
// VECTORISES: push_bytes
// VECTORISES: push_pairs
// VECTORISES: emplace_numbers
// VECTORISES: through_inserter
// VECTORISES: push_until_thrown
#include <algorithm>
#include <cstdio>
#include <iterator>
#include <string>
#include <vector>
#define KERNEL __attribute__((noinline)) void
using Bytes = std::vector<unsigned char>;
static unsigned long sum;

template <class T> struct Scarce : std::allocator<T> {
  template <class U> struct rebind { using other = Scarce<U>; };
  T *allocate(size_t count) { return count > 100 ? throw count : std::allocator<T>::allocate(count); }
};

KERNEL push_bytes(Bytes &out, const Bytes &in) {
  for (size_t i = 0; i < in.size(); i++) out.push_back(in[i] / 2 + 3);
}
KERNEL push_pairs(Bytes &out, const Bytes &in) {
  for (unsigned char byte : in) out.push_back(byte >> 4), out.push_back(byte & 15);
}
KERNEL emplace_numbers(std::vector<int> &out, const Bytes &in) {
  for (unsigned char byte : in) out.emplace_back(byte * 3);
}
KERNEL through_inserter(Bytes &out, const Bytes &in) {
  std::transform(in.begin(), in.end(), std::back_inserter(out), [](unsigned char byte) { return byte ^ 9; });
}
KERNEL push_some(Bytes &out, const Bytes &in) {
  for (unsigned char byte : in)
    if (byte % 3) out.push_back(byte ^ 1);
}
// When `in` is `out`, every append moves the bound.
KERNEL push_itself(Bytes &out, const Bytes &in) {
  for (size_t i = 0; i < in.size() && i < 500; i++) out.push_back(in[i] + 1);
}
KERNEL push_until_thrown(std::vector<char, Scarce<char>> &out, const Bytes &in) {
  size_t i = 0;
  try {
    for (; i < in.size(); i++) out.push_back(in[i] - 2);
  } catch (size_t refused) {
    sum += refused * i;
  }
}
KERNEL add_letters(std::string &out, const Bytes &in) {
  for (unsigned char byte : in) out += char('a' + byte % 26);
}

template <class Container> static void run(void (*kernel)(Container &, const Bytes &)) {
  Bytes in;
  for (size_t n = 0; n < 300; in.push_back(n++ * 37 + 1)) {
    Container out(n % 4, 1);
    if (n % 3) out.reserve(n % 90);
    kernel(out, in);
    for (auto element : out) sum = sum * 31 + element;
  }
  printf("%lu\n", sum);
}

int main() {
  for (auto kernel : {push_bytes, push_pairs, through_inserter, push_some, push_itself}) run(kernel);
  run(emplace_numbers), run(push_until_thrown), run(add_letters);
  Bytes both{1, 2, 3};
  both.reserve(200);
  push_itself(both, both);
  printf("%zu %d\n", both.size(), both.back());
}
