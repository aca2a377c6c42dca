// Runs a script that parses records, counts words, sorts, does arithmetic and writes JSON.
#include "mujs.h"
#include "harness.h"
#include <string.h>

static const char SCRIPT[] =
    "var records = JSON.parse(input), counts = {};"
    "records.forEach(function (record) {"
    "  record.text.split(/\\s+/).forEach(function (word) { counts[word] = (counts[word] || 0) + 1; });"
    "  record.name = record.name.replace(/\\b[a-z]/g, function (letter) { return letter.toUpperCase(); });"
    "  var hash = 0;"
    "  for (var at = 0; at < record.text.length; at++) hash = (hash * 31 + record.text.charCodeAt(at)) % 65521;"
    "  record.hash = hash;"
    "  record.total = record.counts.reduce(function (sum, count) { return sum + count * record.price; }, 0);"
    "});"
    "var words = Object.keys(counts).sort(function (a, b) { return counts[b] - counts[a] || (a < b ? -1 : 1); });"
    "var output = JSON.stringify([words, records.filter(function (record) { return record.active; })]);";

void workload(void) {
  js_State *js = js_newstate(NULL, NULL, JS_STRICT);
  js_pushstring(js, random_json(scaled(420)).bytes);
  js_setglobal(js, "input");
  CHECK(!js_dostring(js, SCRIPT));
  js_getglobal(js, "output");
  const char *output = js_tostring(js, -1);
  digest(output, strlen(output));
  js_freestate(js);
}
