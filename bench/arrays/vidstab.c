// Steadies a shaky clip in FFmpeg's two passes: it measures the motion, and then moves each frame back.
#include "harness.h"
#include "libvidstab.h"

enum { WIDTH = 640, HEIGHT = 360, SHAKE = 16, STRIDE = WIDTH + SHAKE, MOST_FRAMES = 100 };

// A window on the scene, at a random place.
static VSFrame shaken(unsigned char *scene[3]) {
  int x = random_below(SHAKE), y = random_below(SHAKE);
  VSFrame frame = {.data = {scene[0] + y * STRIDE + x}, .linesize = {STRIDE, STRIDE, STRIDE}};
  for (int plane = 1; plane < 3; plane++) frame.data[plane] = scene[plane] + y / 2 * STRIDE + x / 2;
  return frame;
}

void workload(void) {
  vs_log_level = -1;
  int frames = scaled(32);
  CHECK(frames <= MOST_FRAMES);
  unsigned char *scene[3];
  for (int plane = 0; plane < 3; plane++) scene[plane] = random_picture(STRIDE, HEIGHT + SHAKE, 1);
  VSFrameInfo format;
  CHECK(vsFrameInfoInit(&format, WIDTH, HEIGHT, PF_YUV420P));

  static VSFrame clip[MOST_FRAMES];
  static LocalMotions motions[MOST_FRAMES];
  static VSMotionDetect detector;
  VSManyLocalMotions all_motions;
  vs_vector_init(&all_motions, frames);
  VSMotionDetectConfig detecting = vsMotionDetectGetDefaultConfig("detect");
  CHECK(vsMotionDetectInit(&detector, &detecting, &format) == VS_OK);
  for (int frame = 0; frame < frames; frame++) {
    clip[frame] = shaken(scene);
    CHECK(vsMotionDetection(&detector, &motions[frame], &clip[frame]) == VS_OK);
    CHECK(frame == 0 || vs_vector_size(&motions[frame]) > 0);
    vs_vector_append(&all_motions, &motions[frame]);
  }

  static VSTransformData mover;
  VSTransformConfig moving = vsTransformGetDefaultConfig("transform");
  CHECK(vsTransformDataInit(&mover, &moving, &format, &format) == VS_OK);
  VSTransformations moves;
  vsTransformationsInit(&moves);
  CHECK(vsLocalmotions2Transforms(&mover, &all_motions, &moves) == VS_OK);
  CHECK(vsPreprocessTransforms(&mover, &moves) == VS_OK);
  VSFrame steady;
  vsFrameAllocate(&steady, &format);
  for (int frame = 0; frame < frames; frame++) {
    CHECK(vsTransformPrepare(&mover, &clip[frame], &steady) == VS_OK);
    CHECK(vsDoTransform(&mover, vsGetNextTransform(&mover, &moves)) == VS_OK);
    CHECK(vsTransformFinish(&mover) == VS_OK);
    for (int plane = 0; plane < 3; plane++) digest(steady.data[plane], WIDTH * HEIGHT / (plane ? 4 : 1));
  }
}
