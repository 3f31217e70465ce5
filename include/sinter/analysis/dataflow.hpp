#pragma once

#include <memory>
#include <vector>

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// What scheduling needs to know of a whole graph. It depends on the operations and outputs alone,
/// so it stays right while loop domains change.
///
/// A visible axis of a tensor is *unmappable* if one use carries it into a reduction, and another
/// to a tensor that waits for that reduction. The two cannot share a loop over it, so the tensor
/// holds the whole axis. A view that reads along an axis at other places counts as a reduction.
class Dataflow {
 public:
  /// What the outputs, the updates or `alsoWanted` need is live. Until the graph has an output or
  /// an update, everything is.
  explicit Dataflow(const Graph& graph, TensorId alsoWanted = {});

  /// Whether no operation, output or update has been added since.
  bool describes(const Graph& graph) const;

  /// The live tensors, producers first and siblings together.
  const std::vector<TensorId>& order() const { return order_; }
  int rankOf(TensorId tensor) const { return ranks_[tensor.value]; }
  bool isLive(TensorId tensor) const { return rankOf(tensor) >= 0; }
  std::vector<TensorId> liveConsumers(const Graph& graph, TensorId tensor) const;

  std::vector<AxisId> unmappableAxes(const Graph& graph, TensorId tensor) const;
  /// The unmappable axes that are not broadcasts and that a true reduction is to blame for.
  std::vector<AxisId> persistentAxes(const Graph& graph, TensorId tensor) const;

 private:
  std::vector<int> version_;
  std::vector<TensorId> order_;
  std::vector<int> ranks_;
  std::vector<int> firstSlot_;  // by tensor; siblings share a slot for each visible axis
  std::vector<bool> isUnmappable_, isPersistent_;  // by slot
};

/// The graph's Dataflow, in which `wanted` is live. It is worked out again only after a change.
std::shared_ptr<const Dataflow> dataflowOf(Graph& graph, TensorId wanted = {});

}  // namespace sinter::detail
