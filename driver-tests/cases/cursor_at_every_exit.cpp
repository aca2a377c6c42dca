// A promoted cursor must be back in memory after an early return and after an exception.
// FLAGS: -O2
// FLAGS: -O3 -g
// PASSES: copy_until
#include <cstdio>
#include <stdexcept>
#include <vector>
struct Writer { char *buffer; std::size_t position; };
__attribute__((noinline)) bool copy_until(Writer &w, const char *from, std::size_t n) {
  for (std::size_t i = 0; i < n; i++) {
    w.buffer[w.position++] = from[i];
    if (from[i] == 'r') return false;
    if (from[i] == 't') throw std::runtime_error("stop");
  }
  return true;
}
int main() {
  std::vector<char> out(100);
  std::size_t total = 0;
  for (int round = 0; round < 900; round++) {
    std::vector<char> text(100, 'a');
    text[round % 97] = "rta"[round % 3];
    Writer w{out.data(), 0};
    try { total += copy_until(w, text.data(), text.size()); } catch (const std::exception &) { total += 1000; }
    total += w.position;
  }
  std::printf("%zu\n", total);
}
