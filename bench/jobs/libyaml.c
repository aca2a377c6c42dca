// Emits a list of records, or parses it.
#include "jobs.h"
#include "yaml.h"

static yaml_emitter_t emitter;
static yaml_event_t event;

static void emit(int is_made) { CHECK(is_made && yaml_emitter_emit(&emitter, &event)); }

static void emit_text(const char *text) {
  emit(yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, -1, 1, 1, YAML_ANY_SCALAR_STYLE));
}

static void first_job(void) {
  static unsigned char output[1 << 23];
  size_t size;
  CHECK(yaml_emitter_initialize(&emitter));
  yaml_emitter_set_output_string(&emitter, output, sizeof output, &size);
  emit(yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
  emit(yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 0));
  emit(yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE));
  for (int records = scaled(3000); records; records--) {
    emit(yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE));
    for (int fields = 2 + random_below(6); fields; fields--) {
      emit_text(random_word());
      emit_text(random_sentence(1 + random_below(8)));
    }
    emit(yaml_mapping_end_event_initialize(&event));
  }
  emit(yaml_sequence_end_event_initialize(&event));
  emit(yaml_document_end_event_initialize(&event, 1));
  emit(yaml_stream_end_event_initialize(&event));
  save(output, size);
}

static void second_job(void) {
  Text yaml = load();
  yaml_parser_t parser;
  CHECK(yaml_parser_initialize(&parser));
  yaml_parser_set_input_string(&parser, (unsigned char *)yaml.bytes, yaml.size);
  while (yaml_parser_parse(&parser, &event) && event.type != YAML_STREAM_END_EVENT) {
    if (event.type == YAML_SCALAR_EVENT) digest(event.data.scalar.value, event.data.scalar.length);
    yaml_event_delete(&event);
  }
  CHECK(!parser.error);
}
