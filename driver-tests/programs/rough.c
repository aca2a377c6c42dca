// Enters one probed loop a known number of times, in the circumstances that argv[1] names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

struct text { char *letters; int length; };

__attribute__((noinline)) void shift(struct text *text) {
  for (int i = 0; i < text->length; i++) text->letters[i] += 1;
}

__attribute__((noinline, optnone)) static void *work(void *times) {
  char letters[40] = {0};
  struct text text = {letters, sizeof letters};
  for (long round = 0; round < (long)times; round++) shift(&text);
  if (letters[39] != (char)(long)times) abort();
  return NULL;
}

static sigjmp_buf back;
static void work_in_handler(int signal) { work((void *)1), (void)signal; }
static void jump_out(int signal) { siglongjmp(back, signal); }

__attribute__((optnone)) static int mappings(void) {
  FILE *list = fopen("/proc/self/maps", "r");
  int lines = 0;
  for (int letter; (letter = fgetc(list)) != EOF;) lines += letter == '\n';
  return fclose(list), lines;
}

__attribute__((optnone)) int main(int argc, char **argv) {
  const char *how = argc > 1 ? argv[1] : "";
  void *hundred = (void *)100;
  printf("errno %d, first descriptor %d\n", errno, open("/dev/null", O_RDONLY));
  fflush(stdout);
  errno = 1234;
  work(hundred);
  printf("errno %d, floating-point flags %d\n", errno, fetestexcept(FE_ALL_EXCEPT));
  fflush(stdout);
#define WHEN(name) if (!strcmp(how, name))
  WHEN("fork") {
    for (int child = 0; child < 4; child++)
      if (fork() == 0) work(hundred), exit(0);
    while (wait(NULL) > 0) {}
  }
  WHEN("threads") {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, work, (void *)20000);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  }
  WHEN("exec") execl(argv[0], argv[0], NULL);
  WHEN("_exit") _exit(3);
  WHEN("abort") abort();
  WHEN("kill") raise(SIGKILL);
  WHEN("daemon") {
    if (fork()) return 0;
    how = "serve";
  }
  WHEN("serve") {
    while (getchar() != EOF) work(hundred), puts("done"), fflush(stdout);
  }
  WHEN("hide") {
    if (chdir("/") || clearenv()) abort();
    for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
    work(hundred);
  }
  WHEN("sandbox") {
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) abort();
    work(hundred), syscall(SYS_exit, 0);
  }
  WHEN("signals") {
    signal(SIGALRM, work_in_handler), signal(SIGUSR1, jump_out);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    if (!sigsetjmp(back, 1)) work((void *)200000), raise(SIGUSR1);
    signal(SIGALRM, SIG_IGN);
  }
  WHEN("dlopen") {
    int before = 0;
    for (int round = 0; round < 50; round++) {
      void *library = dlopen("./libshift.so", RTLD_NOW);
      if (((int (*)(void))dlsym(library, "shifted"))() != 100 || dlclose(library)) abort();
      if (round == 1) before = mappings();
    }
    printf("mappings grew by %d\n", mappings() - before);
  }
  return 0;
}
