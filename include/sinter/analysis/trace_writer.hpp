#pragma once

#include <string>
#include <vector>

#include "sinter/analysis/tracer.hpp"

namespace sinter::detail {

/// Which nodes `wanted` depend on, themselves included.
std::vector<bool> liveNodes(const Trace& trace, const std::vector<int>& wanted);

/// The axes along which each node varies. A reduction counts as varying along all that it keeps.
std::vector<AxisSet> axesOfNodes(const Trace& trace);

/// Root axes for a tensor of a space: Iteration along `varying`, Reduction along `reduced`, and
/// elsewhere Broadcast.
std::vector<AxisId> addRootAxes(Graph& graph, const std::vector<Expr>& extents, AxisSet varying,
                                AxisSet reduced = 0);

/// Turns the nodes of a trace into operations on tensors that all have the same root axes.
class TraceWriter {
 public:
  /// `traced` is where the trace came from; it may be `graph` itself.
  TraceWriter(Graph& graph, const Graph& traced, const Trace& trace);

  /// Says which tensor holds a node. Operands must be bound before their users are written.
  void bind(int node, TensorId tensor) { tensors_[node] = tensor; }
  TensorId tensorOf(int node) const { return tensors_[node]; }

  /// The operation of a Pointwise, Select or Reduction node, with no results.
  Operation operationOf(const TraceNode& node) const;
  /// A View of `source`, with no result, that is paired along no axis.
  Operation viewOf(TensorId source, const std::vector<Expr>& index, const Expr& condition) const;
  /// Adds `operation`, with an index operand for each Data symbol that it uses.
  void define(const std::vector<TensorId>& results, Operation operation);

 private:
  Graph& graph_;
  const Graph& traced_;
  std::vector<TensorId> tensors_;
};

}  // namespace sinter::detail
