// Parses records, edits them, and writes them compactly and indented.
#include "harness.h"
#include "json/json.h"

void workload() {
  Text json = random_json(scaled(1200));
  std::unique_ptr<Json::CharReader> reader(Json::CharReaderBuilder().newCharReader());
  for (int round = 0; round < 4; round++) {
    Json::Value records;
    CHECK(reader->parse(json.bytes, json.bytes + json.size, &records, nullptr));
    for (Json::Value &record : records)
      if (record["active"].asBool()) record["total"] = record["price"].asDouble() * round;
    Json::StreamWriterBuilder format;
    format["indentation"] = round % 2 ? "  " : "";
    std::string written = Json::writeString(format, records);
    digest(written.data(), written.size());
  }
}
