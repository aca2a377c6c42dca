// Changes the tempo of a stereo recording, and then its pitch, a block at a time.
#include "SoundTouch.h"
#include "harness.h"
#include <vector>

enum { RATE = 44100, CHANNELS = 2, BLOCK = 2048 };

static std::vector<float> random_notes(int blocks) {
  std::vector<float> samples(blocks * BLOCK * CHANNELS);
  unsigned phase = 0, step = 0;
  for (size_t at = 0; at < samples.size(); at += CHANNELS, phase += step) {
    if (at % (4 * BLOCK * CHANNELS) == 0) step = 200 + random_below(1200);
    float sawtooth = short(phase) / 65536.0f;
    samples[at] = sawtooth;
    samples[at + 1] = sawtooth / 2 + random_real() / 50;
  }
  return samples;
}

void workload() {
  std::vector<float> recording = random_notes(scaled(140)), block(BLOCK * CHANNELS);
  for (bool change_pitch : {false, true}) {
    soundtouch::SoundTouch processor;
    processor.setSampleRate(RATE);
    processor.setChannels(CHANNELS);
    if (change_pitch) processor.setPitchSemiTones(3);
    else processor.setTempo(1.25);
    for (size_t at = 0; at < recording.size(); at += block.size()) {
      processor.putSamples(&recording[at], BLOCK);
      while (unsigned frames = processor.receiveSamples(block.data(), BLOCK))
        digest(block.data(), frames * CHANNELS * sizeof(float));
    }
  }
}
