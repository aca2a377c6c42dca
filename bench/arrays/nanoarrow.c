// Builds Arrow batches from rows, as a database driver does. Then validates each, and reads its columns and nulls.
#include "harness.h"
#include "nanoarrow.h"

enum { ROWS = 2048, TABLE_ROWS = 16 * ROWS, COLUMNS = 3 };

#define OK(call) CHECK((call) == NANOARROW_OK)

static struct Row {
  int count;
  double price;
  struct ArrowStringView name;
  // A column's number, or a larger one for none.
  int null_column;
} rows[TABLE_ROWS];

static void build(struct ArrowArray *batch, const struct ArrowSchema *schema, const struct Row *first) {
  OK(ArrowArrayInitFromSchema(batch, schema, NULL));
  OK(ArrowArrayStartAppending(batch));
  struct ArrowArray *counts = batch->children[0], *prices = batch->children[1], *names = batch->children[2];
  for (const struct Row *row = first; row < first + ROWS; row++) {
    OK(row->null_column == 0 ? ArrowArrayAppendNull(counts, 1) : ArrowArrayAppendInt(counts, row->count));
    OK(row->null_column == 1 ? ArrowArrayAppendNull(prices, 1) : ArrowArrayAppendDouble(prices, row->price));
    OK(row->null_column == 2 ? ArrowArrayAppendNull(names, 1) : ArrowArrayAppendString(names, row->name));
    OK(ArrowArrayFinishElement(batch));
  }
  OK(ArrowArrayFinishBuildingDefault(batch, NULL));
}

// To a byte for each row, as NumPy has it, and back.
static void convert_nulls(const struct ArrowArrayView *column) {
  static int8_t mask[ROWS];
  const uint8_t *validity = column->buffer_views[0].data.as_uint8;
  digest_number(ArrowBitCountSet(validity, 0, ROWS));
  ArrowBitsUnpackInt8(validity, 0, ROWS, mask);
  struct ArrowBitmap packed;
  ArrowBitmapInit(&packed);
  OK(ArrowBitmapReserve(&packed, ROWS));
  ArrowBitmapAppendInt8Unsafe(&packed, mask, ROWS);
  digest(packed.buffer.data, packed.buffer.size_bytes);
  ArrowBitmapReset(&packed);
}

static void read_columns(const struct ArrowArrayView *view) {
  const struct ArrowArrayView *counts = view->children[0], *prices = view->children[1], *names = view->children[2];
  int64_t items = 0, letters = 0;
  double total = 0;
  for (int row = 0; row < ROWS; row++)
    if (!ArrowArrayViewIsNull(counts, row)) items += ArrowArrayViewGetIntUnsafe(counts, row);
  for (int row = 0; row < ROWS; row++)
    if (!ArrowArrayViewIsNull(prices, row)) total += ArrowArrayViewGetDoubleUnsafe(prices, row);
  for (int row = 0; row < ROWS; row++)
    if (!ArrowArrayViewIsNull(names, row)) letters += ArrowArrayViewGetStringUnsafe(names, row).size_bytes;
  digest_number(items);
  digest_number(total);
  digest_number(letters);
}

void workload(void) {
  for (struct Row *row = rows; row < rows + TABLE_ROWS; row++) {
    row->count = random_below(100000);
    row->price = 100 + 100 * random_real();
    row->name = ArrowCharView(random_word());
    row->null_column = random_below(20);
  }
  const enum ArrowType types[COLUMNS] = {NANOARROW_TYPE_INT32, NANOARROW_TYPE_DOUBLE, NANOARROW_TYPE_STRING};
  struct ArrowSchema schema;
  ArrowSchemaInit(&schema);
  OK(ArrowSchemaSetTypeStruct(&schema, COLUMNS));
  for (int column = 0; column < COLUMNS; column++) OK(ArrowSchemaSetType(schema.children[column], types[column]));
  struct ArrowArrayView view;
  OK(ArrowArrayViewInitFromSchema(&view, &schema, NULL));

  for (int batches = scaled(1600); batches; batches--) {
    struct ArrowArray batch;
    build(&batch, &schema, rows + random_below(TABLE_ROWS - ROWS));
    OK(ArrowArrayViewSetArray(&view, &batch, NULL));
    OK(ArrowArrayViewValidate(&view, NANOARROW_VALIDATION_LEVEL_FULL, NULL));
    for (int column = 0; column < COLUMNS; column++) convert_nulls(view.children[column]);
    read_columns(&view);
    ArrowArrayRelease(&batch);
  }
}
