// A second thread, which takes the lock the first time that a kernel lets go of it, and meddles.
//
// A race would rarely go that way, and a lock that made a system call would hide its body from the
// compiler. So the page of `lock.next` is protected: asking for a ticket faults, and the handler
// waits for the partner. To the kernel, that is being descheduled just before it takes the lock.
#include "arena.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct lock lock = {.serving = 0, .next = 1};
static int wake[2], done[2], armed;

static void *partner(void *unused) {
  for (char token; read(wake[0], &token, 1) == 1;) {
    unsigned ticket = __atomic_fetch_add(&lock.next, 1, __ATOMIC_RELAXED);
    if (__atomic_load_n(&lock.serving, __ATOMIC_ACQUIRE) != ticket) abort();
    meddle();
    __atomic_fetch_add(&lock.serving, 1, __ATOMIC_RELEASE);
    if (write(done[1], &token, 1) != 1) abort();
  }
  return unused;
}

__attribute__((constructor)) static void start_partner(void) {
  pthread_t thread;
  if (pipe(wake) || pipe(done) || pthread_create(&thread, NULL, partner, NULL)) abort();
}

void arm_partner(void) {
  // A run that timed out may have let go of the lock.
  if (!armed) lock.serving = lock.next - 1;
  if (!armed && mprotect(&lock.next, PAGE, PROT_NONE)) abort();
  armed = 1;
}

void let_partner_run(void) {
  char token = 0;
  armed = 0;
  if (mprotect(&lock.next, PAGE, PROT_READ | PROT_WRITE)) abort();
  if (write(wake[1], &token, 1) != 1 || read(done[0], &token, 1) != 1) abort();
}
