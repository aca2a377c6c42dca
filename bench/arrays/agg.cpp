// Draws charts as a plotting library does: a resampled picture, translucent areas, lines and markers.
#include "agg_conv_stroke.h"
#include "agg_ellipse.h"
#include "agg_path_storage.h"
#include "agg_pixfmt_rgba32.h"
#include "agg_rasterizer_scanline_aa.h"
#include "agg_renderer_scanline.h"
#include "agg_scanline_p.h"
#include "agg_span_image_filter_rgba32.h"
#include "agg_span_interpolator_linear.h"
#include "harness.h"

enum { WIDTH = 800, HEIGHT = 600, PICTURE = 256, SERIES = 4, SAMPLES = 400, MARKERS = 1000 };

using Canvas = agg::renderer_base<agg::pixfmt_rgba32>;

template <class Shape, class Renderer> static void draw(Shape &shape, Renderer &renderer) {
  static agg::rasterizer_scanline_aa<> rasterizer;
  static agg::scanline_p8 scanline;
  rasterizer.reset();
  rasterizer.add_path(shape);
  agg::render_scanlines(rasterizer, scanline, renderer);
}

template <class Shape> static void fill(Canvas &canvas, Shape &shape, unsigned opacity) {
  agg::renderer_scanline_aa_solid<Canvas> renderer(canvas);
  renderer.color(agg::rgba8{random_below(256), random_below(256), random_below(256), opacity});
  draw(shape, renderer);
}

static void draw_picture(Canvas &canvas, const agg::rendering_buffer &picture) {
  using Interpolator = agg::span_interpolator_linear<>;
  using Filter = agg::span_image_filter_rgba32_bilinear<agg::order_rgba32, Interpolator>;
  agg::trans_affine to_picture = agg::trans_affine_scaling(1.0 * PICTURE / WIDTH, 1.0 * PICTURE / HEIGHT);
  Interpolator interpolator(to_picture);
  agg::span_allocator<agg::rgba8> spans;
  Filter filter(spans, picture, agg::rgba8(0, 0, 0, 0), interpolator);
  agg::renderer_scanline_aa<Canvas, Filter> renderer(canvas, filter);
  agg::path_storage frame;
  frame.move_to(40, 40);
  frame.line_to(WIDTH - 40, 40);
  frame.line_to(WIDTH - 40, HEIGHT - 40);
  frame.line_to(40, HEIGHT - 40);
  draw(frame, renderer);
}

static void draw_series(Canvas &canvas) {
  agg::path_storage line;
  double y = HEIGHT / 2;
  line.move_to(0, y);
  for (int sample = 1; sample <= SAMPLES; sample++) line.line_to(sample * WIDTH / SAMPLES, y += 10 * random_real());
  agg::conv_stroke<agg::path_storage> stroke(line);
  stroke.width(1.5);
  fill(canvas, stroke, 255);
  line.line_to(WIDTH, HEIGHT);
  line.line_to(0, HEIGHT);
  fill(canvas, line, 60);
}

void workload() {
  static agg::int8u pixels[WIDTH * HEIGHT * 4];
  agg::rendering_buffer buffer(pixels, WIDTH, HEIGHT, WIDTH * 4);
  agg::rendering_buffer picture(random_picture(PICTURE, PICTURE, 4), PICTURE, PICTURE, PICTURE * 4);
  agg::pixfmt_rgba32 format(buffer);
  Canvas canvas(format);
  for (int charts = scaled(14); charts; charts--) {
    canvas.clear(agg::rgba8(255, 255, 255));
    draw_picture(canvas, picture);
    for (int series = 0; series < SERIES; series++) draw_series(canvas);
    for (int left = MARKERS; left; left--) {
      double x = WIDTH * (1 + random_real()) / 2, y = HEIGHT * (1 + random_real()) / 2, radius = 2 + random_below(6);
      agg::ellipse marker(x, y, radius, radius, 16);
      fill(canvas, marker, 160);
    }
    digest(pixels, sizeof pixels);
  }
}
