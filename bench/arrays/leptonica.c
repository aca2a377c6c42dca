// Prepares photographed pages for character recognition, and makes a thumbnail of each.
#include "allheaders.h"
#include "harness.h"

enum { WIDTH = 840, HEIGHT = 1100, LINE = 24 };

// Tinted paper, with lines of dark words.
static PIX *random_page(void) {
  PIX *page = pixCreate(WIDTH, HEIGHT, 32);
  l_uint32 *pixels = pixGetData(page), *tints = (l_uint32 *)random_picture(WIDTH, HEIGHT, 4);
  for (int at = 0; at < WIDTH * HEIGHT; at++) pixels[at] = tints[at] >> 2 | 0xc0c0c0c0;
  for (int y = 60; y < HEIGHT - 60; y += LINE)
    for (int x = 60; x < WIDTH - 60; x += random_below(6) ? 7 : 18)
      pixRasterop(page, x, y, 2 + random_below(4), 8 + random_below(6), PIX_CLR, NULL, 0, 0);
  return page;
}

static void finish(PIX *image) {
  CHECK(image);
  digest(pixGetData(image), sizeof(l_uint32) * pixGetWpl(image) * pixGetHeight(image));
  pixDestroy(&image);
}

void workload(void) {
  PIX *page = random_page();
  for (int pages = scaled(4); pages; pages--) {
    finish(pixScale(page, 0.3, 0.3));
    PIX *grey = pixConvertRGBToLuminance(page);
    PIX *level = pixRotateAMGray(grey, random_real() / 20, 255);
    PIX *even = pixBackgroundNormSimple(level, NULL, NULL);
    PIX *smooth = pixBlockconv(even, 1, 1);
    finish(pixScaleGrayLI(smooth, 1.25, 1.25));
    PIX *ink = pixThresholdToBinary(smooth, 130);
    finish(pixCloseBrick(NULL, ink, 15, 1));
    finish(pixOpenBrick(NULL, ink, 3, 3));
    finish(ink);
    pixDestroy(&grey);
    pixDestroy(&level);
    pixDestroy(&even);
    pixDestroy(&smooth);
  }
}
