// FLAGS: -O2 -pthread
// PASSES: work
// Another thread adds to the counter while this one waits between two loops, so the second must read it again.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
static atomic_int turn;
long counter;
__attribute__((noinline)) void lend_turn(atomic_int *t) { atomic_store(t, 1); while (atomic_load(t)) {} }
__attribute__((noinline)) void work(char *marks, int n) {
  if (n <= 0) return;
  for (int i = 0; i < n; i++) { counter++; marks[i] = 1; }
  lend_turn(&turn);
  for (int i = 0; i < n; i++) { counter++; marks[i] = 2; }
}
static void *other(void *unused) {
  while (!atomic_load(&turn)) {}
  counter += 1000000;
  atomic_store(&turn, 0);
  return unused;
}
int main(void) {
  static char marks[40000];
  for (int round = 0; round < 20; round++) {
    pthread_t thread;
    pthread_create(&thread, 0, other, 0);
    work(marks, sizeof marks);
    pthread_join(thread, 0);
  }
  printf("%ld\n", counter);
}
