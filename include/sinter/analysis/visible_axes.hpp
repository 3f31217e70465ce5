// Questions about the axes of a tensor that its consumers see.
#pragma once

#include <vector>

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// Their extents: 1 along a broadcast, even if it is expanded.
inline std::vector<Expr> storedExtents(const Graph& graph, TensorId tensor) {
  std::vector<Expr> extents;
  for (const AxisId axis : graph.visibleAxes(tensor)) extents.push_back(graph[axis].extent);
  return extents;
}

/// Whether a read by `sources` computes no index, but perhaps along a broadcast.
inline bool isPaired(const Graph& graph, TensorId tensor, const std::vector<AxisSource>& sources) {
  const std::vector<AxisId> axes = graph.visibleAxes(tensor);
  for (int axis = 0; axis < length(axes); ++axis) {
    if (!sources[axis].isPaired() && !graph[axes[axis]].isBroadcast()) return false;
  }
  return true;
}

}  // namespace sinter::detail
