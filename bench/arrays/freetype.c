// Scales and renders glyph outlines at sizes for text and for titles: plain, bold, for an LCD, and in one bit.
#include <ft2build.h>
#include FT_GLYPH_H
#include FT_OUTLINE_H
#include "harness.h"
#include <math.h>

enum { GLYPHS = 96, POINTS = 18, CONTOURS = 2, EM = 2048 };

// A ring with an uneven edge, of lines and TrueType's curves.
static FT_Glyph random_glyph(FT_Library library) {
  FT_Glyph glyph;
  CHECK(!FT_New_Glyph(library, FT_GLYPH_FORMAT_OUTLINE, &glyph));
  FT_Outline *outline = &((FT_OutlineGlyph)glyph)->outline;
  CHECK(!FT_Outline_New(library, CONTOURS * POINTS, CONTOURS, outline));
  for (int contour = 0, at = 0; contour < CONTOURS; contour++) {
    for (int point = 0; point < POINTS; point++, at++) {
      double angle = (contour ? 2 : -2) * M_PI * point / POINTS;
      int radius = (contour ? 300 : 550) + random_below(200);
      outline->points[at] = (FT_Vector){600 + 0.75 * radius * cos(angle), 750 + radius * sin(angle)};
      outline->tags[at] = point % 3 && random_below(4) ? FT_CURVE_TAG_CONIC : FT_CURVE_TAG_ON;
    }
    outline->contours[contour] = at - 1;
  }
  return glyph;
}

static void render(FT_Glyph original, int pixels, int is_bold, FT_Render_Mode mode) {
  FT_Glyph glyph;
  CHECK(!FT_Glyph_Copy(original, &glyph));
  FT_Fixed scale = FT_DivFix(pixels * 64, EM);
  CHECK(!FT_Glyph_Transform(glyph, &(FT_Matrix){scale, 0, 0, scale}, &(FT_Vector){random_below(64), 0}));
  if (is_bold) CHECK(!FT_Outline_Embolden(&((FT_OutlineGlyph)glyph)->outline, pixels * 64 / 24));
  CHECK(!FT_Glyph_To_Bitmap(&glyph, mode, NULL, 1));
  FT_Bitmap *bitmap = &((FT_BitmapGlyph)glyph)->bitmap;
  digest(bitmap->buffer, bitmap->rows * bitmap->pitch);
  FT_Done_Glyph(glyph);
}

void workload(void) {
  FT_Library library;
  CHECK(!FT_Init_FreeType(&library));
  FT_Glyph font[GLYPHS];
  for (int glyph = 0; glyph < GLYPHS; glyph++) font[glyph] = random_glyph(library);
  for (int left = scaled(4500); left; left--) {
    FT_Glyph glyph = font[random_below(GLYPHS)];
    int pixels = random_below(5) ? 12 + random_below(24) : 36 + random_below(110);
    render(glyph, pixels, 0, FT_RENDER_MODE_NORMAL);
    render(glyph, pixels, 1, FT_RENDER_MODE_NORMAL);
    render(glyph, pixels, 0, FT_RENDER_MODE_LCD);
    render(glyph, pixels, 0, FT_RENDER_MODE_MONO);
  }
}
