// Runs a program that is killed for calls which neither loading a library nor writing a file needs.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define FORBID(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
int main(int argc, char **argv) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), FORBID(SYS_prctl), FORBID(SYS_geteuid), FORBID(SYS_flock), FORBID(SYS_fstatfs),
      FORBID(SYS_fallocate), FORBID(SYS_ftruncate), FORBID(SYS_getdents64), FORBID(SYS_renameat), FORBID(SYS_linkat),
      FORBID(SYS_unlinkat), FORBID(SYS_utimensat), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 77;
  return execv(argv[1], argv + 1);
}
