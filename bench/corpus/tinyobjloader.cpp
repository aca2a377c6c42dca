// Loads a terrain of quadrilaterals from Wavefront OBJ text, with and without triangulation.
#include "harness.h"
#include "tiny_obj_loader.h"

template <typename Item> static void digest_all(const std::vector<Item> &items) {
  digest(items.data(), items.size() * sizeof(Item));
}

void workload() {
  int columns = 50, rows = scaled(60);
  Text obj = {};
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++)
      append(&obj, "v %d.%06u %d.%06u -0.%06u\nvt 0.%04d 0.%04d\nvn 0.%04u -0.%04u 0.9%03u\n", x, random_below(300000),
             y, random_below(300000), random_below(1000000), x * 9999 / columns, y * 9999 / rows, random_below(3000),
             random_below(3000), random_below(1000));
  for (int y = 1; y < rows; y++) {
    if (y % 10 == 1) append(&obj, "# %s\ng %s\n", random_sentence(5), random_word());
    for (int x = 1; x < columns; x++) {
      int last = y * columns + x + 1;
      append(&obj, "f");
      for (int corner : {last - columns - 1, last - columns, last, last - 1})
        append(&obj, " %d/%d/%d", corner, corner, corner);
      append(&obj, "\n");
    }
  }

  for (int round = 0; round < 12; round++) {
    tinyobj::ObjReaderConfig config;
    config.triangulate = round % 3;
    tinyobj::ObjReader reader;
    CHECK(reader.ParseFromString(obj.bytes, "", config));
    digest_all(reader.GetAttrib().vertices);
    digest_all(reader.GetAttrib().normals);
    for (const tinyobj::shape_t &shape : reader.GetShapes()) digest_all(shape.mesh.indices);
  }
}
