// Encodes and decodes Bluetooth audio, at the settings for music and then for a call.
#include "harness.h"
#include "lc3.h"

enum { FRAME_MICROSECONDS = 10000 };

// A sawtooth whose note changes five times a second, over noise.
static int16_t *random_notes(int samples, int rate) {
  int16_t *sound = malloc(samples * sizeof *sound);
  unsigned phase = 0, step = 0;
  for (int at = 0; at < samples; at++, phase += step) {
    if (at % (rate / 5) == 0) step = (100 + random_below(700)) * 65536 / rate;
    sound[at] = (int16_t)phase / 4 + (int)random_below(400) - 200;
  }
  return sound;
}

static void round_trip(int rate, int bitrate, int frames) {
  static lc3_encoder_mem_48k_t encoder_memory;
  static lc3_decoder_mem_48k_t decoder_memory;
  lc3_encoder_t encoder = lc3_setup_encoder(FRAME_MICROSECONDS, rate, 0, &encoder_memory);
  lc3_decoder_t decoder = lc3_setup_decoder(FRAME_MICROSECONDS, rate, 0, &decoder_memory);
  int samples = lc3_frame_samples(FRAME_MICROSECONDS, rate), bytes = lc3_frame_bytes(FRAME_MICROSECONDS, bitrate);
  int16_t *sound = random_notes(frames * samples, rate), decoded[480];
  uint8_t packet[LC3_MAX_FRAME_BYTES];
  for (int frame = 0; frame < frames; frame++) {
    CHECK(lc3_encode(encoder, LC3_PCM_FORMAT_S16, sound + frame * samples, 1, bytes, packet) == 0);
    CHECK(lc3_decode(decoder, packet, bytes, LC3_PCM_FORMAT_S16, decoded, 1) == 0);
    digest(packet, bytes);
    digest(decoded, samples * sizeof *decoded);
  }
  free(sound);
}

void workload(void) {
  round_trip(48000, 96000, scaled(2400));
  round_trip(16000, 32000, scaled(2400));
}
