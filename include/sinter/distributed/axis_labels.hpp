// Which axes of an operation's operands and results can be split together.
#pragma once

#include <cstdint>
#include <vector>

#include "sinter/exec/binding.hpp"

namespace sinter::detail::sharded {

/// A fusion with the sizes of one call's whole tensors.
struct SizedGraph {
  const Graph& graph;
  const Bindings& bound;

  std::int64_t value(const Expr& uniform) const { return valueOf(bound, uniform).integer; }
  Shape shape(TensorId tensor) const;
};

/// If every axis with some label is cut into equal blocks, block k of the results needs only block
/// k of the operands. Where the results lack that label, each block gives a part to be combined.
struct AxisLabels {
  std::vector<std::vector<int>> operands, results;  // by visible axis; -1 for none
  /// By label: a number of blocks must divide this, which is never 0.
  std::vector<std::int64_t> grains;
  int lookUp = -1;  // the label of the axis that a gather indexes

  bool allows(int label, int blocks) const { return label >= 0 && grains[label] % blocks == 0; }
};

/// Whether `operation` is a reshape that merges or splits axes.
bool regroups(const Graph& graph, const Operation& operation);

/// Except for such a reshape, label k is that of root axis k.
AxisLabels labelAxes(const SizedGraph& sized, const Operation& operation);

}  // namespace sinter::detail::sharded
