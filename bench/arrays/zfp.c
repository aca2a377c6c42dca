// Compresses and restores a simulation's fields: a volume of doubles to an accuracy, and a map of floats at a rate.
#include "harness.h"
#include "zfp.h"
#include <math.h>

enum { SIDE = 96, MAP_WIDTH = 1024, STEPS = 2 };

// One smooth profile serves every axis of a field.
static double *random_wave(int length) {
  double *wave = malloc(length * sizeof *wave), slow = 0.05 + random_real() / 50, fast = 0.3 + random_real() / 10;
  for (int at = 0; at < length; at++) wave[at] = sin(slow * at) + cos(fast * at) / 5;
  return wave;
}

// Each step starts from what the last one restored.
static void round_trips(zfp_stream *codec, zfp_field *field) {
  size_t capacity = zfp_stream_maximum_size(codec, field);
  void *packed = malloc(capacity);
  zfp_stream_set_bit_stream(codec, stream_open(packed, capacity));
  for (int step = 0; step < STEPS; step++) {
    zfp_stream_rewind(codec);
    size_t size = zfp_compress(codec, field);
    zfp_stream_rewind(codec);
    CHECK(size && zfp_decompress(codec, field) == size);
    digest(packed, size);
  }
  digest(zfp_field_pointer(field), zfp_field_size_bytes(field));
}

void workload(void) {
  zfp_stream *codec = zfp_stream_open(NULL);
  int depth = scaled(120), rows = scaled(1000);
  double *wave = random_wave(MAP_WIDTH + depth + rows);

  double *volume = malloc(sizeof *volume * SIDE * SIDE * depth), *cell = volume;
  for (int z = 0; z < depth; z++)
    for (int y = 0; y < SIDE; y++)
      for (int x = 0; x < SIDE; x++) *cell++ = wave[x + z] * wave[y] + wave[z] + random_real() / 1000;
  zfp_stream_set_accuracy(codec, 1e-4);
  round_trips(codec, zfp_field_3d(volume, zfp_type_double, SIDE, SIDE, depth));

  float *map = malloc(sizeof *map * MAP_WIDTH * rows), *point = map;
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < MAP_WIDTH; x++) *point++ = 280 + 10 * wave[x] * wave[y] + random_real() / 100;
  zfp_stream_set_rate(codec, 8, zfp_type_float, 2, zfp_false);
  round_trips(codec, zfp_field_2d(map, zfp_type_float, MAP_WIDTH, rows));
}
