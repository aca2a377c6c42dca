// REFUSES: grow: calls a function
// The reference dangles before a loop that then never reads it.
#include <cstdio>
#include <vector>
__attribute__((noinline)) void grow(std::vector<int> &v, const int &limit, bool (*more)(int)) {
  v.resize(v.size() * 4);
  for (int i = 0; more(i) && i < limit; i++) {}
}
int main() {
  std::vector<int> v(100000);
  bool (*volatile never)(int) = [](int) { return false; };
  grow(v, v[0], never);
  printf("%zu\n", v.size());
}
