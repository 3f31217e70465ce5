// A scheduled graph as text and as Graphviz drawings.
#pragma once

#include <string>
#include <vector>

#include "sinter/analysis/axis_map.hpp"

namespace sinter::detail {

/// "propagateC2P", "propagateP2C" or "propagateSibling".
std::string edgeName(Edge::Kind kind);
/// "exps Float32 Local [8, 4 | 16] computeAt=2 maxProducer=1"
std::string tensorText(const Graph& graph, TensorId tensor);
/// Each tensor, with the transforms that lead from its root to its loops.
std::string scheduleText(const Graph& graph);
/// The maths, and then the schedule if there is one.
std::string fusionText(const Graph& graph);

/// Tensors and the operations between them. The edges of `tree` are drawn over them, numbered.
std::string dataflowDrawing(const Graph& graph, const std::vector<Edge>& tree = {});
/// A box for each tensor, which holds its axes and their transforms.
std::string transformsDrawing(const Graph& graph);

}  // namespace sinter::detail
