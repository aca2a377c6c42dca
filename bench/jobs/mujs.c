// Runs a script that makes records with arithmetic, or one that parses them and works on their text.
#include "mujs.h"
#include "jobs.h"

static const char *output_of(const char *script, const char *input, int size) {
  js_State *js = js_newstate(NULL, NULL, JS_STRICT);
  js_pushlstring(js, input, size);
  js_setglobal(js, "input");
  js_pushnumber(js, scaled(700));
  js_setglobal(js, "count");
  CHECK(!js_dostring(js, script));
  js_getglobal(js, "output");
  return js_tostring(js, -1);
}

static void first_job(void) {
  static const char SCRIPT[] =
      "function steps(n) { var taken = 0; for (; n > 1; taken++) n = n % 2 ? 3 * n + 1 : n / 2; return taken; }"
      "var records = [];"
      "for (var id = 1; id <= count; id++)"
      "  records.push({id: id, text: input + ' ' + steps(id) + ' ' + steps(id * id) + ' ' + (id * 7919).toString(36)});"
      "var output = JSON.stringify(records);";
  const char *sentence = random_sentence(8), *output = output_of(SCRIPT, sentence, strlen(sentence));
  save(output, strlen(output));
}

static void second_job(void) {
  static const char SCRIPT[] =
      "var counts = {};"
      "JSON.parse(input).forEach(function (record) {"
      "  var text = record.text.replace(/\\b[a-z]/g, function (letter) { return letter.toUpperCase(); });"
      "  text.split(/\\s+/).forEach(function (word) { counts[word] = (counts[word] || 0) + 1; });"
      "});"
      "var output = Object.keys(counts).sort(function (a, b) { return counts[b] - counts[a] || (a < b ? -1 : 1); }).join();";
  Text json = load();
  const char *output = output_of(SCRIPT, json.bytes, json.size);
  digest(output, strlen(output));
}
