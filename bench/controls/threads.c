// Two threads in one short loop: the worst case for a probe's shared state.
#include <pthread.h>
#include <stdio.h>

struct bytes { unsigned char *data; int length; };

__attribute__((noinline)) void brighten(struct bytes *b) {
  for (int i = 0; i < b->length; i++) b->data[i] += 3;
}

static void *work(void *result) {
  unsigned char data[512] = {0};
  struct bytes b = {data, sizeof data};
  for (int round = 0; round < 1000001; round++) brighten(&b);
  *(int *)result = data[9];
  return NULL;
}

int main(void) {
  pthread_t threads[2];
  int results[2];
  for (int i = 0; i < 2; i++) pthread_create(threads + i, NULL, work, results + i);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  printf("%d %d\n", results[0], results[1]);
}
