struct picture {
  int width, height;
  unsigned char **rows;
};

struct picture *picture_new(int width, int height);
void picture_brighten(struct picture *picture, int amount);
void picture_blend(struct picture *out, const struct picture *a, const struct picture *b);
unsigned picture_checksum(const struct picture *picture);
