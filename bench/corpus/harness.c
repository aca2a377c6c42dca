#include "harness.h"
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { WORDS = 4096, LONGEST_WORD = 11, LONGEST_SENTENCE = 100 };

static uint64_t random_state, digest_state;
static int percent;
static char vocabulary[WORDS][LONGEST_WORD + 1];

void fail(const char *condition) {
  fprintf(stderr, "failed: %s\n", condition);
  exit(1);
}

static void mix(uint64_t word) { digest_state = (digest_state ^ digest_state >> 29 ^ word) * 0x9e3779b97f4a7c15; }

void digest(const void *bytes, size_t size) {
  const unsigned char *at = bytes;
  mix(size);
  for (uint64_t word; size >= sizeof word; at += sizeof word, size -= sizeof word) {
    memcpy(&word, at, sizeof word);
    mix(word);
  }
  while (size--) mix(*at++);
}

void digest_number(double number) { digest(&number, sizeof number); }

int scaled(int size) { return (long)size * percent / 100; }

unsigned random_below(unsigned limit) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return (random_state >> 32) * limit >> 32;
}

double random_real(void) { return random_below(2000001) / 1e6 - 1; }

static void fill_vocabulary(void) {
  for (int word = 0; word < WORDS; word++)
    for (int at = 0, length = 2 + random_below(LONGEST_WORD - 1); at < length; at++)
      vocabulary[word][at] = at % 2 ? "eeaaiou"[random_below(7)] : "ttnnsshrdlcmwfgpb"[random_below(17)];
}

const char *random_word(void) { return vocabulary[random_below(WORDS >> random_below(10))]; }

const char *random_sentence(int words) {
  static char sentence[LONGEST_SENTENCE * (LONGEST_WORD + 1)];
  CHECK(words > 0 && words <= LONGEST_SENTENCE);
  char *end = sentence;
  while (words--) {
    end = stpcpy(end, random_word());
    *end++ = words ? ' ' : 0;
  }
  return sentence;
}

void append(Text *text, const char *format, ...) {
  enum { ROOM = 4096 };
  if (text->capacity - text->size < ROOM) {
    text->capacity = 2 * text->capacity + ROOM;
    CHECK(text->bytes = realloc(text->bytes, text->capacity));
  }
  va_list arguments;
  va_start(arguments, format);
  int written = vsnprintf(text->bytes + text->size, ROOM, format, arguments);
  va_end(arguments);
  CHECK(written >= 0 && written < ROOM);
  text->size += written;
}

Text random_json(int records) {
  Text json = {0};
  for (int id = 0; id < records; id++) {
    append(&json, "%s{\"id\": %d, \"name\": \"%s\", \"active\": %s, \"price\": %u.%02u,\n", id ? ",\n" : "[", id,
           random_sentence(2), random_below(3) ? "true" : "false", random_below(1000), random_below(100));
    append(&json, " \"text\": \"%s%s\", \"owner\": {\"login\": \"%s\", \"team\": null}, \"counts\": [0",
           random_sentence(3 + random_below(25)), random_below(5) ? "" : "\\n\\\"caf\\u00e9\\\"", random_word());
    for (int count = random_below(8); count; count--) append(&json, ", %u", random_below(100000));
    append(&json, "]}");
  }
  append(&json, "]");
  return json;
}

unsigned char *random_picture(int width, int height, int channels) {
  unsigned char *picture = malloc((size_t)width * height * channels), *at = picture;
  int tile = 40 + random_below(30), tint = random_below(256);
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int area = x / tile * 7 + y / tile * 13, noise = area % 3 ? random_below(7) : 0;
      for (int channel = 0; channel < channels; channel++)
        *at++ = channel == 3 ? 255 : tint + (area % 4 ? (x * (channel + 1) + y * (3 - channel)) / 9 : area * 37) + noise;
    }
  return picture;
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s SEED PERCENT\n", argv[0]), 2;
  random_state = atoi(argv[1]);
  percent = atoi(argv[2]);
  fill_vocabulary();
  workload();
  printf("%016llx\n", (unsigned long long)digest_state);
}
