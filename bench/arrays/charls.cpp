// Writes and reads JPEG-LS: a scan of 12 bits and a colour picture without loss, and a grey one with a little.
#include "charls/charls.h"
#include "harness.h"
#include <vector>

enum { WIDTH = 768 };

static void round_trip(const void *pixels, size_t size, const charls::frame_info &frame, int tolerance) {
  charls::jpegls_encoder encoder;
  encoder.frame_info(frame).near_lossless(tolerance);
  if (frame.component_count > 1) encoder.interleave_mode(charls::interleave_mode::line);
  std::vector<uint8_t> file(encoder.estimated_destination_size());
  encoder.destination(file);
  file.resize(encoder.encode(pixels, size));
  digest(file.data(), file.size());

  std::vector<uint8_t> decoded;
  charls::jpegls_decoder::decode(file, decoded);
  digest(decoded.data(), decoded.size());
}

void workload() {
  uint32_t height = scaled(1000);
  size_t pixels = WIDTH * height;
  unsigned char *grey = random_picture(WIDTH, height, 1), *colour = random_picture(WIDTH, height, 3);
  std::vector<uint16_t> scan(pixels);
  for (size_t at = 0; at < pixels; at++) scan[at] = grey[at] * 16 + random_below(16);
  round_trip(scan.data(), 2 * pixels, {WIDTH, height, 12, 1}, 0);
  round_trip(colour, 3 * pixels, {WIDTH, height, 8, 3}, 0);
  round_trip(grey, pixels, {WIDTH, height, 8, 1}, 2);
}
