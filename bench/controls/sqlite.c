#include <stdio.h>

#include "sqlite3.h"

static int print(void *unused, int count, char **values, char **names) {
  for (int i = 0; i < count; i++) printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
  return (void)unused, (void)names, 0;
}

int main(void) {
  sqlite3 *database;
  char *error = NULL;
  sqlite3_open(":memory:", &database);
  sqlite3_exec(database,
               "CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT, price REAL);"
               "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)"
               " INSERT INTO item SELECT i, i * 7919 % 503, hex(i * 2654435761 % 1000003), i % 977 / 4.0 FROM n;"
               "CREATE INDEX by_name ON item(name); CREATE INDEX by_kind ON item(kind, price);"
               "UPDATE item SET name = lower(name) || 'x' WHERE id % 3 = 0; DELETE FROM item WHERE id % 7 = 0;"
               "SELECT kind, count(*), sum(price) FROM item GROUP BY kind ORDER BY 3 DESC, 1 LIMIT 5;"
               "SELECT count(*) FROM item a JOIN item b ON a.kind = b.id WHERE b.name LIKE '%3_3%';"
               "SELECT max(total) FROM (SELECT sum(price) OVER (ORDER BY name ROWS 9 PRECEDING) total FROM item);"
               "SELECT length(json_group_array(name)) FROM item; VACUUM; PRAGMA integrity_check;",
               print, NULL, &error);
  if (error) fprintf(stderr, "%s\n", error);
  return error != NULL;
}
