// REFUSES: Job::run: may never read
// The object is freed before a loop that then never reads it.
#include <cstdio>
struct Job {
  char buffer[1 << 20];
  int written = 0;
  char fill = 7;
  __attribute__((noinline)) bool finish(bool last) { if (last) delete this; return !last; }
  __attribute__((noinline)) void run(char *out, char *wanted, int n, bool last) {
    if (!finish(last)) for (int i = 0; i < n; i++) wanted[i] = 0;
    for (int i = 0; i < n; i++)
      if (out[i] = 0; wanted[i]) out[i] = fill, written++;
  }
};
int main(int argc, char **) {
  char out[64] = {}, wanted[64] = {1};
  (new Job)->run(out, wanted, 64, argc > 0);
  printf("%d\n", out[0]);
}
