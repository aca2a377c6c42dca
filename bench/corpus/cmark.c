// Parses a Markdown manual and renders it as HTML, and once as Markdown again.
#include "cmark.h"
#include "harness.h"
#include <string.h>

static void append_section(Text *manual, int number) {
  append(manual, "## %s\n\n", random_sentence(3));
  for (int lines = 2 + random_below(8); lines; lines--) {
    static const char *const marks[] = {"", "", "*", "**", "`"};
    const char *mark = marks[random_below(5)];
    append(manual, "%s %s%s%s.\n", random_sentence(6 + random_below(8)), mark, random_word(), mark);
  }
  append(manual, "See [%s](/%s?a=1&b=2) &amp; [this][%d].\n\n", random_sentence(2), random_word(), number);
  append(manual, "[%d]: /%s \"%s\"\n\n", number, random_word(), random_word());
  for (int items = random_below(6), item = 0; item < items; item++)
    append(manual, "%s- %s\n", item % 3 == 2 ? "  " : "", random_sentence(2 + random_below(8)));
  if (!random_below(3)) append(manual, "\n```c\nif (%s < 1) return \"%s\";\n```\n", random_word(), random_word());
  if (!random_below(4)) append(manual, "\n> %s\n", random_sentence(15));
  append(manual, "\n");
}

static void digest_and_free(char *text) {
  digest(text, strlen(text));
  free(text);
}

void workload(void) {
  Text manual = {0};
  for (int number = 0, sections = scaled(450); number < sections; number++) append_section(&manual, number);
  for (int round = 0; round < 8; round++) {
    int options = round % 2 ? CMARK_OPT_SMART | CMARK_OPT_VALIDATE_UTF8 : CMARK_OPT_DEFAULT;
    cmark_node *document = cmark_parse_document(manual.bytes, manual.size, options);
    digest_and_free(cmark_render_html(document, options));
    if (round == 0) digest_and_free(cmark_render_commonmark(document, options, 80));
    cmark_node_free(document);
  }
}
