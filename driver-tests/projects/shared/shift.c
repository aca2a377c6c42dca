struct text { char *letters; int length; };

__attribute__((noinline)) void shift(struct text *text) {
  for (int i = 0; i < text->length; i++) text->letters[i] += 1;
}

int shifted(void) {
  static char letters[300];
  struct text text = {letters, sizeof letters};
  for (int round = 0; round < 100; round++) shift(&text);
  return letters[299];
}
