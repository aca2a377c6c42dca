// Each store is indexed by a cell that the store before it may change, so every attempt loses one cell.
// REFUSES: chain: too many of its values depend on one another
#include <cstdio>
template <int N> struct Link {
  enum class Number : long {};
  static inline Number cell[2], *to = cell + 1, *from = cell;
  static long step(long index) { to[index] = Number{}; return long(*from); }
};
template <int... N> __attribute__((always_inline)) inline long follow(long index) {
  return ((index = Link<N>::step(index)), ...);
}
__attribute__((noinline)) long chain(const long *first, long count) {
  long sum = 0;
  for (long i = 0; i < count; i++) sum += follow<0, 1, 2, 3, 4, 5, 6, 7, 8, 9>(first[i]);
  return sum;
}
int main(int argc, char **) {
  static long first[100];
  first[argc] = argc - 1;
  printf("%ld\n", chain(first, 99 + argc));
}
