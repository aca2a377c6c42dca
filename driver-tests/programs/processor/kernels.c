// Small enough for the linker to inline.
void level(float *out, int n, float a, float gain, float b) { for (int i = 0; i < n; i++) out[i] = a * gain + b; }
void blend(int *restrict out, const int *restrict in, int n, int weight) { for (int i = 0; i < n; i++) out[i] = in[i] * weight / 7; }
void add(int *restrict out, const int *restrict in, int n) { for (int i = 0; i < n; i++) out[i] += in[i] * in[i]; }
