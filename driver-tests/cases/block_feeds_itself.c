// With an argument, each store of the unrolled block is the input of a later one.
// ARGUMENT: overlap
// SPECULATES: step_block
// SPECULATES: expand
// PACKS: step_block
// VECTORISES: expand
#include <stdio.h>
struct span { unsigned char *data; int length; };
__attribute__((noinline)) void step_block(unsigned char *out, const unsigned char *in) {
  for (int i = 0; i < 16; i++) out[i] = in[i] + 3;
}
__attribute__((noinline)) void expand(struct span *out, const unsigned char *in) {
  for (long i = 0; i < out->length; i++) {
    out->data[2 * i] = in[i] >> 4;
    out->data[2 * i + 1] = in[i] + 15;
  }
}
int main(int argc, char **argv) {
  unsigned char memory[400] = {200};
  unsigned digest = 0;
  for (int round = 0; round < 4000; round++) {
    step_block(memory + (argc > 1 ? round % 40 : 100), memory + 20);
    struct span out = {memory + (argc > 1 ? round % 90 : 200), 50};
    expand(&out, memory + 20);
    for (int i = 0; i < 400; i++) digest = digest * 31 + memory[i];
  }
  printf("%u\n", digest);
}
