// Teaches that `fancy` is false and that `n` is zero, which is wrong for `never_run`.
struct job { int fancy, n, *k; };
volatile int sink;
#define SUM(N) __attribute__((noinline)) int sum##N(struct job *j) { \
  int s = N; \
  if (j->fancy) sink++; \
  for (int i = 0; i < j->n; i++) s += j->k[i] * N; \
  return s; }
#define ALL(X) X(3) X(5) X(7) X(9) X(11) X(13) X(15) X(17) X(19) X(21) X(23) X(25) X(27) X(29) X(31) X(33)
ALL(SUM)

unsigned step(unsigned x) {
  x = x * 2654435761u + 3, x ^= x >> 9, x = x * 77 + 1, x ^= x >> 14, x = x * 99 + 5, x ^= x >> 3;
  return x *= 1001, x ^= x >> 7, x += x << 5, x ^ 5;
}
// The call is found only after the branches have their odds.
struct steps { unsigned (*first)(unsigned); };
static inline unsigned apply(struct steps *all, unsigned x) { return all->first(x); }

void never_run(struct job *j, unsigned *restrict out) {
  struct steps all = {step};
  if (j->fancy) for (int i = 0; i < j->n; i++) out[i] = apply(&all, j->k[i]);
}

#define CALL(N) sink += sum##N(&j);
int main(void) {
  static int k[1];
  for (int i = 0; i < 100000; i++) { struct job j = {0, i % 500 == 0, k}; ALL(CALL) }
}
