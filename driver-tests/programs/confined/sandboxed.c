// It gives up every system call but write and exit, then returns from main.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
typedef struct { unsigned char *p; int n; } Buf;
__attribute__((noinline)) void bump(Buf *b) { for (int i = 0; i < b->n; i++) b->p[i] += i; }
int main(void) {
  Buf b = {calloc(4096, 1), 4096};
  struct sock_filter rules[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {5, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return perror("prctl"), 77;
  for (int i = 0; i < 21; i++) bump(&b);
  char line[16];
  return write(1, line, sprintf(line, "%d\n", b.p[7])) < 0;
}
