#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "sinter/ir/graph.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

/// Whether `tensor` is a View that loads from one input, at computed indices.
bool isComputedLoad(const Graph& graph, TensorId tensor);

/// Finds one iteration space for the tensors of a graph, and where each lies in it.
struct AxisLabels {
  std::optional<std::string> misfit;  // why there is none
  std::vector<Expr> extents;
  std::vector<TensorId> references;
  std::unordered_map<TensorId, std::vector<int>> axes;  // as Problem::axesOf

  /// `tensors` are the live ones, producers first.
  AxisLabels(const Graph& graph, const std::vector<TensorId>& tensors, Facts& facts);
};

}  // namespace sinter::detail
