// Runs start on either side of a ring's end and of the counter's own, with masks that are not all rings.
// FLAGS: -O2
// FLAGS: -O3 -fwrapv
// PASSES: push
// PASSES: pop_backwards
// PASSES: pass_on
// VECTORISES: push
// VECTORISES: pop_backwards
// VECTORISES: pass_on since 22
#include <stdio.h>
struct ring { unsigned char *slot; unsigned mask, head; unsigned long tail; };
__attribute__((noinline)) void push(struct ring *r, const unsigned char *in, int count) {
  for (int i = 0; i < count; i++) r->slot[r->head++ & r->mask] = in[i];
}
__attribute__((noinline)) void pop_backwards(struct ring *r, unsigned char *out, int count) {
  for (int i = 0; i < count; i++) out[i] = r->slot[--r->head & r->mask];
}
__attribute__((noinline)) void pass_on(struct ring *to, struct ring *from, int count) {
  for (int i = 0; i < count; i++) to->slot[to->tail++ & 255] = from->slot[(from->head + 2 * i) & from->mask] + 1;
}
int main(void) {
  static unsigned char slots[2][256], bytes[300];
  const unsigned masks[] = {0, 1, 63, 255, 254, 191}, laps[] = {0, 0x7fffff00, 0xffffff00};
  unsigned sum = 0;
  for (int mask = 0; mask < 6; mask++)
    for (int lap = 0; lap < 3; lap++)
      for (unsigned head = 180; head < 330; head++)
        for (int count = 0; count < 280; count += count < 70 ? 1 : 37) {
          struct ring a = {slots[0], masks[mask], laps[lap] + head, 0}, b = {slots[1], 255, 0, -300ul + head};
          for (int i = 0; i < count; i++) bytes[i] = (unsigned char)(sum + i * 7);
          push(&a, bytes, count);
          pass_on(&b, &a, count);
          pop_backwards(&a, bytes, count);
          sum += a.head + (unsigned)b.tail;
          for (int i = 0; i < 256; i++) sum = sum * 31 + slots[0][i] + 3 * slots[1][i] + 5 * bytes[i];
        }
  printf("%u\n", sum);
}
