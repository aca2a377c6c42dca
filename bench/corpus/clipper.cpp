// Combines two layers of polygons in each Boolean way, and offsets their union.
#include "clipper.hpp"
#include "harness.h"
#include <cmath>

using namespace ClipperLib;

static Paths random_layer() {
  Paths layer(120);
  for (Path &polygon : layer) {
    int x = random_below(100000), y = random_below(100000), corners = 4 + random_below(24);
    for (int corner = 0; corner < corners; corner++) {
      double angle = 2 * M_PI * corner / corners, radius = 3000 + random_below(2000);
      polygon.emplace_back(x + radius * std::cos(angle), y + radius * std::sin(angle));
    }
  }
  return layer;
}

static void digest_paths(const Paths &paths) {
  for (const Path &path : paths) digest(path.data(), path.size() * sizeof(IntPoint));
}

void workload() {
  for (int rounds = scaled(5); rounds; rounds--) {
    Clipper clipper;
    clipper.AddPaths(random_layer(), ptSubject, true);
    clipper.AddPaths(random_layer(), ptClip, true);
    Paths result;
    for (ClipType operation : {ctIntersection, ctDifference, ctXor, ctUnion}) {
      CHECK(clipper.Execute(operation, result, pftNonZero, pftNonZero));
      digest_paths(result);
    }
    ClipperOffset offset(2, 20);
    offset.AddPaths(result, jtRound, etClosedPolygon);
    offset.Execute(result, 300);
    digest_paths(result);
  }
}
