#pragma once

#include <memory>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/ir/graph.hpp"

namespace sinter::detail {

using SharedGraph = std::shared_ptr<Graph>;

/// The one way between the user's handles and the graph behind them.
struct Access {
  /// These throw DefinitionError for a null handle or a fusion that was moved from.
  static const SharedGraph& shared(const Fusion& fusion, Location where = {});
  static const SharedGraph& shared(const TensorView& tensor, Location where = {});
  static const SharedGraph& shared(const IterDomain& axis, Location where = {});
  template <class Handle>
  static Graph& graph(const Handle& handle, Location where = {}) {
    return *shared(handle, where);
  }
  /// Null for a literal.
  static const SharedGraph& owner(const Scalar& scalar) { return scalar.graph_; }

  static TensorId id(const TensorView& tensor) { return {tensor.tensor_}; }
  static AxisId id(const IterDomain& axis) { return {axis.axis_}; }
  static TensorId tensorOf(const IterDomain& axis) { return {axis.tensor_}; }
  static const Expr& expr(const Scalar& scalar) { return scalar.expr_; }

  static TensorView tensor(SharedGraph graph, TensorId id);
  static std::vector<TensorView> tensors(const SharedGraph& graph,
                                         const std::vector<TensorId>& ids);
  static IterDomain axis(SharedGraph graph, TensorId tensor, AxisId id);
  static Scalar scalar(SharedGraph graph, Expr expr, bool isBool = false);
  /// A fusion that shares `graph` with the caller, or owns it.
  static Fusion fusion(SharedGraph graph);
  static Fusion fusion(Graph graph);
};

}  // namespace sinter::detail
