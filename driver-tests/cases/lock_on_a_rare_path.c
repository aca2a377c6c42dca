// LLVM finds that the lock's functions touch only the lock. With the loop rebuilt around them, it could carry
// the sum across them and lose the other thread's update.
// PASSES: add_up
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#define KEEP __attribute__((noinline))
struct turn { unsigned whose; } turn;
struct { char before[80]; unsigned long sum; } shared;
KEEP void give(struct turn *t) { __atomic_fetch_add(&t->whose, 1, __ATOMIC_RELEASE); }
KEEP int is_ours(struct turn *t) { return !(__atomic_load_n(&t->whose, __ATOMIC_ACQUIRE) & 1); }
KEEP void take(struct turn *t) { while (!is_ours(t)); }

KEEP void add_up(const unsigned long *p, const unsigned char *small, int n, int shares) {
  for (int i = 0; i < n; i++) {
    if (shares) give(&turn), take(&turn);
    shared.sum += p[i] > 3 ? *small : 2;
  }
}

static void *partner(void *unused) {
  for (int i = 0; i < 8; i++) {
    while (is_ours(&turn)) sched_yield();
    shared.sum += 1000;
    give(&turn);
  }
  return 0;
}

int main(void) {
  unsigned long p[8] = {9, 1, 9};
  pthread_t thread;
  add_up(p, &(unsigned char){5}, 8, 0);
  pthread_create(&thread, 0, partner, 0);
  add_up(p, &(unsigned char){5}, 8, 1);
  pthread_join(thread, 0);
  printf("%lu\n", shared.sum);
}
