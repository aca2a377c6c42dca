#include <stdio.h>

#include "picture.h"

int main(void) {
  struct picture *photo = picture_new(640, 480), *overlay = picture_new(640, 480);
  unsigned sum = 0;
  for (int frame = 0; frame < 600; frame++) {
    picture_brighten(overlay, frame % 7);
    picture_blend(photo, photo, overlay);
    if (frame % 25 == 0) sum += picture_checksum(photo);
  }
  printf("checksum %u\n", sum);
  return 0;
}
