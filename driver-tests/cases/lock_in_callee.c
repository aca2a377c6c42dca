// FLAGS: -O2 -pthread
// REFUSES: work: calls a function
// A callee takes a lock, so the counter must not stay in a register. Prints 10000000.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
static atomic_int lock;
long counter;
__attribute__((noinline)) int try_lock(atomic_int *l) { return !atomic_exchange(l, 1); }
__attribute__((noinline)) void unlock(atomic_int *l) { atomic_store(l, 0); }
__attribute__((noinline)) void work(char *got, int n) {
  for (int i = 0; i < n; i++) {
    while (!try_lock(&lock)) {}
    counter++;
    got[i] = 1;
    unlock(&lock);
  }
}
enum { N = 5000000 };
static char got[2][N];
static void *run(void *p) { work(p, N); return 0; }
int main(void) {
  pthread_t t[2];
  for (int i = 0; i < 2; i++) pthread_create(t + i, 0, run, got[i]);
  for (int i = 0; i < 2; i++) pthread_join(t[i], 0);
  printf("%ld\n", counter);
}
