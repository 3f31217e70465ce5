#pragma once

#include <vector>

#include "sinter/analysis/input_extents.hpp"

namespace sinter::detail {

SINTER_DECL void unifyInputExtents(const Graph& graph, Facts& facts) {
  for (int input = 0; input < length(graph.inputs); ++input) {
    if (!graph.inputs[input].tensor) continue;
    const std::vector<Expr> shape = graph.shape(graph.inputs[input].tensor);
    for (int axis = 0; axis < length(shape); ++axis) {
      facts.unify(shape[axis], argumentSymbol(SymbolKind::Size, input, axis));
    }
  }
}

}  // namespace sinter::detail
