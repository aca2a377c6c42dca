// Parses records, edits them, and writes them compactly and indented.
#include "harness.h"
#include "rapidjson/document.h"
#include "rapidjson/prettywriter.h"
#include "rapidjson/stringbuffer.h"

using namespace rapidjson;

template <typename Format> static void write(const Document &document) {
  StringBuffer buffer;
  Format writer(buffer);
  CHECK(document.Accept(writer));
  digest(buffer.GetString(), buffer.GetSize());
}

void workload() {
  Text json = random_json(scaled(2000));
  for (int round = 0; round < 12; round++) {
    Document document;
    CHECK(!document.Parse(json.bytes).HasParseError());
    for (Value &record : document.GetArray())
      if (record["active"].GetBool())
        record.AddMember("total", record["price"].GetDouble() * round, document.GetAllocator());
    if (round % 3) write<Writer<StringBuffer>>(document);
    else write<PrettyWriter<StringBuffer>>(document);
  }
}
