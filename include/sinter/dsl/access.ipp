#pragma once

#include "sinter/dsl/access.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {

SINTER_DECL const SharedGraph& Access::shared(const Fusion& fusion, Location where) {
  if (!fusion.graph_) {
    fail<DefinitionError>(where, "this Fusion was moved from", "use the one that it was moved to");
  }
  return fusion.graph_;
}

SINTER_DECL const SharedGraph& Access::shared(const TensorView& tensor, Location where) {
  if (!tensor.graph_) {
    fail<DefinitionError>(where, "this TensorView is null",
                          "assign it an input or the result of an operation first");
  }
  return tensor.graph_;
}

SINTER_DECL const SharedGraph& Access::shared(const IterDomain& axis, Location where) {
  if (!axis.graph_) {
    fail<DefinitionError>(where, "this IterDomain is null", "get one from TensorView::axis");
  }
  return axis.graph_;
}

SINTER_DECL TensorView Access::tensor(SharedGraph graph, TensorId id) {
  TensorView handle;
  handle.graph_ = std::move(graph);
  handle.tensor_ = id.value;
  return handle;
}

SINTER_DECL std::vector<TensorView> Access::tensors(const SharedGraph& graph,
                                                    const std::vector<TensorId>& ids) {
  std::vector<TensorView> handles;
  handles.reserve(ids.size());
  for (const TensorId id : ids) handles.push_back(tensor(graph, id));
  return handles;
}

SINTER_DECL IterDomain Access::axis(SharedGraph graph, TensorId tensor, AxisId id) {
  IterDomain handle;
  handle.graph_ = std::move(graph);
  handle.tensor_ = tensor.value;
  handle.axis_ = id.value;
  return handle;
}

SINTER_DECL Scalar Access::scalar(SharedGraph graph, Expr expr, bool isBool) {
  return {std::move(graph), std::move(expr), isBool};
}

SINTER_DECL Fusion Access::fusion(SharedGraph graph) {
  Fusion handle;
  handle.graph_ = std::move(graph);
  return handle;
}

SINTER_DECL Fusion Access::fusion(Graph graph) {
  return fusion(std::make_shared<Graph>(std::move(graph)));
}

}  // namespace sinter::detail
