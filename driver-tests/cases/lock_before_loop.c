// FLAGS: -O1 -pthread
// PASSES: work
// Another thread sets the counter while a callee waits, so the loop must start from its value. Prints 1100.
// At -O2 clang itself carries the old value across the call.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
static atomic_int turn;
long counter;
__attribute__((noinline)) int hand_over(atomic_int *whose) {
  atomic_store(whose, 1);
  while (atomic_load(whose) != 2) {}
  return 1;
}
__attribute__((noinline)) void peek(atomic_int *whose) { atomic_fetch_add(whose, 0); }
__attribute__((noinline)) void work(int *out, const int *count, long start) {
  counter = start;
  // More than LLVM looks back through when it combines instructions.
  peek(&turn), peek(&turn), peek(&turn), peek(&turn), peek(&turn), peek(&turn);
  if (!hand_over(&turn)) return;
  for (int i = 0; i < *count; i++) counter++, out[i] = 1;
}
static void *partner(void *unused) {
  while (atomic_load(&turn) != 1) {}
  counter = 1000;
  atomic_store(&turn, 2);
  return unused;
}
int out[100], count = 100;
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, partner, 0);
  work(out, &count, 5);
  pthread_join(thread, 0);
  printf("%ld\n", counter);
}
