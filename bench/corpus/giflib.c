// Reduces frames to 256 colours, writes them as an animation, and reads it back.
#include "gif_lib.h"
#include "harness.h"
#include <string.h>

enum { WIDTH = 480, HEIGHT = 320, PIXELS = WIDTH * HEIGHT };

static GifByteType file[1 << 23];
static size_t bytes_written, bytes_read;

static int write_bytes(GifFileType *gif, const GifByteType *bytes, int size) {
  CHECK(bytes_written + size <= sizeof file);
  memcpy(file + bytes_written, bytes, size);
  bytes_written += size;
  return size;
}

static int read_bytes(GifFileType *gif, GifByteType *bytes, int size) {
  memcpy(bytes, file + bytes_read, size);
  bytes_read += size;
  return size;
}

static void write_frame(GifFileType *gif, GifByteType *red, GifByteType *green, GifByteType *blue) {
  static GifByteType indices[PIXELS];
  int colours = 256;
  ColorMapObject *palette = GifMakeMapObject(colours, NULL);
  CHECK(GifQuantizeBuffer(WIDTH, HEIGHT, &colours, red, green, blue, indices, palette->Colors));
  CHECK(EGifPutImageDesc(gif, 0, 0, WIDTH, HEIGHT, false, palette));
  for (int y = 0; y < HEIGHT; y++) CHECK(EGifPutLine(gif, indices + y * WIDTH, WIDTH));
  GifFreeMapObject(palette);
}

void workload(void) {
  int error, frames = scaled(15), panned_rows = 4 * frames;
  GifByteType *planes[3];
  for (int plane = 0; plane < 3; plane++) planes[plane] = random_picture(WIDTH, HEIGHT + panned_rows, 1);
  GifFileType *gif = EGifOpen(NULL, write_bytes, &error);
  CHECK(gif && EGifPutScreenDesc(gif, WIDTH, HEIGHT, 8, 0, NULL));
  for (int top = 0; top < panned_rows * WIDTH; top += 4 * WIDTH)
    write_frame(gif, planes[0] + top, planes[1] + top, planes[2] + top);
  CHECK(EGifCloseFile(gif, &error));
  digest(file, bytes_written);

  gif = DGifOpen(NULL, read_bytes, &error);
  CHECK(gif && DGifSlurp(gif) && gif->ImageCount == frames);
  for (int frame = 0; frame < frames; frame++) digest(gif->SavedImages[frame].RasterBits, PIXELS);
}
