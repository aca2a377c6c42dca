// SETTINGS: PAA_PGO=1
// Clang deletes the loop. Its branch counters keep it, and `rows` must then not be read ahead of its test.
#include <cstdio>
#include <sys/mman.h>
struct Picture {
  unsigned char **rows;
  __attribute__((noinline)) int close(int n, int row) {
    if (!row) munmap(this, 4096);
    for (int i = 0; i < n; i++)
      if (row && rows[row][i] == 5) break;
    return n;
  }
};
int main(int argc, char **) {
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::printf("%d\n", static_cast<Picture *>(page)->close(argc + 20, argc - 1));
}
