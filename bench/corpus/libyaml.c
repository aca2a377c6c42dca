// Loads a stream of configuration documents and dumps each again.
#include "harness.h"
#include "yaml.h"

static int digest_output(void *context, unsigned char *bytes, size_t size) {
  digest(bytes, size);
  return 1;
}

static void append_document(Text *yaml) {
  append(yaml, "---\n# %s\nservices:\n", random_sentence(6));
  for (int services = 1 + random_below(12); services; services--) {
    append(yaml, "  - name: %s\n    replicas: %u\n    ports: [%u, %u]\n    title: \"%s\\n\"\n", random_word(),
           random_below(20), random_below(65536), random_below(65536), random_sentence(4));
    append(yaml, "    environment:\n");
    for (int settings = 1 + random_below(5); settings; settings--)
      append(yaml, "      %s_%d: %s\n", random_word(), settings, random_sentence(1 + random_below(3)));
    if (random_below(2)) append(yaml, "    script: |\n      %s\n      exit 0\n", random_sentence(10));
  }
}

void workload(void) {
  Text yaml = {0};
  int documents = scaled(700);
  for (int count = 0; count < documents; count++) append_document(&yaml);

  yaml_parser_t parser;
  yaml_emitter_t emitter;
  CHECK(yaml_parser_initialize(&parser) && yaml_emitter_initialize(&emitter));
  yaml_parser_set_input_string(&parser, (unsigned char *)yaml.bytes, yaml.size);
  yaml_emitter_set_output(&emitter, digest_output, NULL);
  for (int count = 0; count < documents; count++) {
    yaml_document_t document;
    CHECK(yaml_parser_load(&parser, &document) && yaml_emitter_dump(&emitter, &document));
  }
  CHECK(yaml_emitter_close(&emitter) && yaml_emitter_flush(&emitter));
}
