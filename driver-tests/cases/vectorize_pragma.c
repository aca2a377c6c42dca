// FLAGS: -O2 -Werror since 19
// REFUSES: scale: pragma
// Clang honours the pragma without a warning.
void scale(float *out, const float *in, float *k, int n) {
#pragma clang loop vectorize(enable)
  for (int i = 0; i < n; i++) { float v = in[i]; out[i] = v * k[1]; if (v < 0) k[0] = v; }
}
void scale(float *, const float *, float *, int);
float o[4096], in[4096], k[2] = {0, 2};
int main(void) { for (int r = 0; r < 200; r++) scale(o, in, k, 4096); }
