// Runs a kernel and its twin on many layouts. Each run that is defined prints a line: the kernel, the
// layout, the twin's rare calls, and a digest of the result and all memory for the twin and then for
// the kernel. Last comes whether its tail call was no jump.
#include "arena.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

enum { LAYOUTS = 160, FAULTED = 0 };
enum jump { ABANDONED = 1, LEFT };
static jmp_buf ending;

void check(int holds) {
  if (!holds) longjmp(ending, ABANDONED);
}

void leave_kernel(void) { longjmp(ending, LEFT); }

static void on_fault(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)context;
  if (info->si_addr != &lock.next) longjmp(ending, ABANDONED);
  let_partner_run();
}

// A run that never ends counts as a fault. Clang's own may not end, as LLVM reads a bound across a lock.
static void on_timeout(int signal) { (void)signal, longjmp(ending, ABANDONED); }

static word absorbed(word digest, const void *memory, word bytes) {
  for (word at = 0, piece; at < bytes; at += sizeof piece) {
    memcpy(&piece, (const char *)memory + at, sizeof piece);
    digest = (digest ^ digest >> 29) * 1099511628211ul + piece;
  }
  return digest;
}

static word digest_with_memory(word result) {
  word digest = absorbed(absorbed(result, &journal, sizeof journal), &shared, sizeof shared);
  for (word page = 0; page < PAGES; page++)
    if (!(dead_pages >> page & 1)) digest = absorbed(digest, ARENA + page * PAGE, PAGE);
  return digest | 1;
}

static word digest_of_run(word (*function)(const struct arguments *), const struct arguments *arguments) {
  arm_partner();
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 300000}, NULL);
  switch (setjmp(ending)) {
  case ABANDONED: return FAULTED;
  case LEFT: return digest_with_memory(LEFT);
  default: return digest_with_memory(function(arguments));
  }
}

void try_layouts(const struct kernel *kernel) {
  static char before[ARENA_BYTES];
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER}, NULL);
  sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timeout, .sa_flags = SA_NODEFER}, NULL);
  for (word layout = 0; layout < LAYOUTS; layout++) {
    open_arena();
    const struct arguments arguments = lay_out(kernel, layout);
    const struct header shared_before = shared;
    const unsigned dead_before = dead_pages;
    memcpy(before, ARENA, ARENA_BYTES);

    begin_checks(kernel->typing);
    begin_rare_calls(kernel, arguments.habits);
    word expected = digest_of_run(kernel->checked, &arguments);
    if (expected == FAULTED) continue;
    printf("%lu %lu %s %lx", kernel->seed, layout, rare_calls(), expected);

    memcpy(ARENA, before, ARENA_BYTES);
    shared = shared_before, dead_pages = dead_before;
    enforce_dead_pages();
    begin_rare_calls(kernel, arguments.habits);
    lock.lost_tail_calls = 0;
    word found = digest_of_run(kernel->real, &arguments);
    printf(" %lx %u\n", found, lock.lost_tail_calls);
  }
}
