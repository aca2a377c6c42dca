// With an argument, each loop's buffer covers its own bound.
// FLAGS: -O2
// FLAGS: -O3 -fwrapv
// ARGUMENT: overlap
// SPECULATES: backwards
// SPECULATES: run_time_stride
// SPECULATES: by_threes
// SPECULATES: byte_index
// SPECULATES: masked
// SPECULATES: until_zero
// SPECULATES: from_both_ends
// SPECULATES: global_bound
// SPECULATES: whole_nest
// VECTORISES: by_threes since 22
#include <stdio.h>
#include <string.h>
#define KEEP __attribute__((noinline))
typedef unsigned char byte;
struct job { byte before[300]; int count; byte after[900]; } job, *global = &job;
KEEP void backwards(byte *p, struct job *j) { for (int i = 0; i < j->count; i++) p[-i] = 0; }
KEEP void run_time_stride(byte *p, struct job *j, int stride) { for (int i = 0; i < j->count; i++) p[i * stride] = 0; }
KEEP void by_threes(byte *p, struct job *j) { for (unsigned i = 0; i < j->count - 2u; i += 3) p[i] = i % 4 ? 0 : 30; }
KEEP void byte_index(byte *p, struct job *j, const byte *at) { for (int i = 0; i < j->count; i++) p[at[i]] = 7; }
KEEP void masked(byte *p, struct job *j, unsigned h) { for (int i = 0; i < j->count; i++) p[(h *= 5) & 63] = 0; }
KEEP void until_zero(byte *p, struct job *j, const byte *from) {
  for (int i = 0; i < j->count && from[i]; i++) p[i] = 0;
}
KEEP void from_both_ends(byte *p, struct job *j, long high) {
  for (long low = 0; low < high; low++, high--) p[low] = p[high] + (byte)j->count;
}
KEEP void global_bound(byte *p) { for (int i = 0; i < global->count; i++) p[i] = 0; }
KEEP void whole_nest(byte *p, struct job *j, int rows) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < j->count; x++) p[y * 3 + x] = 0;
}
static unsigned digest;
static void finish(void) {
  for (size_t i = 0; i < sizeof job; i++) digest = digest * 31 + ((byte *)&job)[i];
  memset(&job, 1, sizeof job);
  job.count = 60;
}
int main(int argc, char **argv) {
  byte at[256], *bound = (byte *)&job + sizeof job.before, *p = argc > 1 ? bound - 12 : job.after + 300;
  for (int i = 0; i < 256; i++) at[i] = (byte)(i % 12 + 1);
  for (int round = 0; round < 200; round++) {
    finish(), backwards(argc > 1 ? bound : p, &job);
    finish(), run_time_stride(p, &job, round % 7 - 3);
    finish(), by_threes(p, &job);
    finish(), byte_index(p, &job, at);
    finish(), masked(p, &job, round);
    finish(), until_zero(p, &job, at);
    finish(), from_both_ends(p, &job, 40 + round % 2);
    finish(), global_bound(p);
    finish(), whole_nest(p, &job, 2 + round % 3);
  }
  printf("%u\n", digest);
}
