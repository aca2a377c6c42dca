// Finds the onsets, beats, pitches and mel cepstra of a recording, with the default methods.
#include "aubio.h"
#include "harness.h"

enum { RATE = 44100, HOP = 512, WINDOW = 1024, PITCH_WINDOW = 2048, FILTERS = 40, COEFFICIENTS = 13 };

// Plucked notes: a sawtooth that fades, over noise.
static void play(fvec_t *block, int starts_note) {
  static unsigned phase, step;
  static float volume;
  if (starts_note) step = 200 + random_below(1200), volume = 1;
  for (int at = 0; at < HOP; at++, phase += step)
    block->data[at] = volume * (short)phase / 65536 + random_real() / 200;
  volume *= 0.9f;
}

static void digest_vector(const fvec_t *vector) { digest(vector->data, vector->length * sizeof(smpl_t)); }

void workload(void) {
  aubio_onset_t *onsets = new_aubio_onset("default", WINDOW, HOP, RATE);
  aubio_tempo_t *beats = new_aubio_tempo("default", WINDOW, HOP, RATE);
  aubio_pitch_t *pitches = new_aubio_pitch("default", PITCH_WINDOW, HOP, RATE);
  aubio_pvoc_t *vocoder = new_aubio_pvoc(WINDOW, HOP);
  aubio_mfcc_t *cepstra = new_aubio_mfcc(WINDOW, FILTERS, COEFFICIENTS, RATE);
  CHECK(onsets && beats && pitches && vocoder && cepstra);
  fvec_t *block = new_fvec(HOP), *found = new_fvec(1), *cepstrum = new_fvec(COEFFICIENTS);
  cvec_t *spectrum = new_cvec(WINDOW);
  for (int hop = 0, hops = scaled(2000), note = 20 + random_below(20); hop < hops; hop++) {
    play(block, hop % note == 0);
    aubio_onset_do(onsets, block, found);
    digest_vector(found);
    aubio_tempo_do(beats, block, found);
    digest_vector(found);
    aubio_pitch_do(pitches, block, found);
    digest_vector(found);
    aubio_pvoc_do(vocoder, block, spectrum);
    aubio_mfcc_do(cepstra, spectrum, cepstrum);
    digest_vector(cepstrum);
  }
}
