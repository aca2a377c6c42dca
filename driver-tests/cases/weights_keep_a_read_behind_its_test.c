// Told that `ok` is mostly false, LLVM would test both halves of the `&&` at once.
// SETTINGS: PAA_PGO=1
#include <stdio.h>
#include <sys/mman.h>

struct { _Alignas(4096) int key; } table = {5};

__attribute__((noinline)) int look(int ok, int x) {
  if (ok > 0 && table.key > x) return puts("found");
  return 0;
}

int main(int argc, char **argv) {
  int found = !argv;
  for (int round = 0; round < 2000000; round++) found += look(argc - 1, round);
  mprotect(&table, 4096, PROT_NONE);
  printf("%d\n", found + look(argc - 1, argc));
}
