// PASSES: pick
// A table is freed, and the loop then reads an entry only where its flag is set, which is nowhere.
#include <cstdio>
struct Table { unsigned char entries[1 << 26]; };
struct Row { unsigned char n; };
[[gnu::noinline]] void pick(Table &table, bool last, Row *r, unsigned char *out, const unsigned char *wanted) {
  if (last) delete &table;
  for (int i = 0; i < r->n; i++) out[i] = wanted[i] ? table.entries[i] : 0;
}
int main() {
  static unsigned char out[256], wanted[256];
  Row r{250};
  Table *table = new Table;
  for (int round = 1; round <= 2000; round++) pick(*table, round == 2000, &r, out, wanted);
  std::printf("%d\n", out[0]);
}
