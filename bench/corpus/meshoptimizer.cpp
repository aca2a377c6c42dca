// An asset pipeline: indexes a terrain, reorders it for the GPU, simplifies it, and compresses it.
#include "meshoptimizer.h"
#include "harness.h"
#include <cmath>
#include <vector>

struct Vertex {
  float x, y, z, u, v;
};
using Vertices = std::vector<Vertex>;
using Indices = std::vector<unsigned>;

static Vertices random_triangles(int columns, int rows) {
  Vertices grid, corners;
  for (float y = 0; y < rows; y++)
    for (float x = 0; x < columns; x++)
      grid.push_back({x, y, 5 * std::sin(x / 9 + y * y / 900) + float(random_real()) / 5, x / columns, y / rows});
  for (int cell = 0; cell < (rows - 1) * columns; cell++)
    if ((cell + 1) % columns)
      for (int step : {0, 1, columns, 1, columns + 1, columns}) corners.push_back(grid[cell + step]);
  return corners;
}

static void round_trip(Vertices &vertices, Indices &indices) {
  std::vector<unsigned char> packed(meshopt_encodeVertexBufferBound(vertices.size(), sizeof(Vertex)));
  size_t size = meshopt_encodeVertexBuffer(packed.data(), packed.size(), vertices.data(), vertices.size(), sizeof(Vertex));
  digest(packed.data(), size);
  CHECK(!meshopt_decodeVertexBuffer(vertices.data(), vertices.size(), sizeof(Vertex), packed.data(), size));
  packed.resize(meshopt_encodeIndexBufferBound(indices.size(), vertices.size()));
  size = meshopt_encodeIndexBuffer(packed.data(), packed.size(), indices.data(), indices.size());
  digest(packed.data(), size);
  CHECK(!meshopt_decodeIndexBuffer(indices.data(), indices.size(), packed.data(), size));
}

void workload() {
  Vertices corners = random_triangles(160, scaled(260));
  size_t count = corners.size();
  Indices indices(count), simplified(count);
  Vertices vertices(meshopt_generateVertexRemap(indices.data(), nullptr, count, corners.data(), count, sizeof(Vertex)));
  meshopt_remapVertexBuffer(vertices.data(), corners.data(), count, sizeof(Vertex), indices.data());

  unsigned *order = indices.data();
  meshopt_optimizeVertexCache(order, order, count, vertices.size());
  meshopt_optimizeOverdraw(order, order, count, &vertices[0].x, vertices.size(), sizeof(Vertex), 1.05f);
  meshopt_optimizeVertexFetch(vertices.data(), order, count, vertices.data(), vertices.size(), sizeof(Vertex));
  size_t kept = meshopt_simplify(simplified.data(), order, count, &vertices[0].x, vertices.size(), sizeof(Vertex),
                                 count / 4, 0.01f, 0, nullptr);
  digest(simplified.data(), kept * sizeof(unsigned));
  round_trip(vertices, indices);
  digest(vertices.data(), vertices.size() * sizeof(Vertex));
}
