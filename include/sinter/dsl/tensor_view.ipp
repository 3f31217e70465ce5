// What a handle knows of the definition. The scheduling calls have files of their own.
#pragma once

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/tensor_view.hpp"

namespace sinter {

SINTER_DECL DataType TensorView::dtype(Location where) const {
  return detail::Access::graph(*this, where)[detail::TensorId{tensor_}].dtype;
}

SINTER_DECL int TensorView::rank(Location where) const {
  return detail::length(detail::Access::graph(*this, where).visibleAxes({tensor_}));
}

SINTER_DECL Scalar TensorView::size(int axis, Location where) const {
  detail::Definer definer("size", where);
  const std::vector<detail::Expr> shape = definer.shape(*this);
  return definer.handle(shape[definer.axis(axis, detail::length(shape), *this)]);
}

SINTER_DECL std::vector<Scalar> TensorView::sizes(Location where) const {
  std::vector<Scalar> sizes;
  for (const detail::Expr& size : detail::Access::graph(*this, where).shape({tensor_})) {
    sizes.push_back(detail::Access::scalar(graph_, size));
  }
  return sizes;
}

SINTER_DECL std::string TensorView::name(Location where) const {
  return detail::Access::graph(*this, where).nameOf(detail::TensorId{tensor_});
}

SINTER_DECL TensorView TensorView::setName(std::string name, Location where) const {
  detail::Access::graph(*this, where)[detail::TensorId{tensor_}].name = std::move(name);
  return *this;
}

SINTER_DECL std::string TensorView::operation(Location where) const {
  const detail::Graph& graph = detail::Access::graph(*this, where);
  const detail::OpId definition = graph[detail::TensorId{tensor_}].definition;
  return definition ? graph[definition].name : "input";
}

SINTER_DECL std::vector<TensorView> TensorView::producers(Location where) const {
  return detail::Access::tensors(graph_, detail::Access::graph(*this, where).producers({tensor_}));
}

SINTER_DECL std::vector<TensorView> TensorView::consumers(Location where) const {
  return detail::Access::tensors(graph_, detail::Access::graph(*this, where).consumers({tensor_}));
}

SINTER_DECL std::vector<TensorView> TensorView::siblings(Location where) const {
  return detail::Access::tensors(graph_, detail::Access::graph(*this, where).siblings({tensor_}));
}

SINTER_DECL MemoryType TensorView::memoryType(Location where) const {
  return detail::Access::graph(*this, where)[detail::TensorId{tensor_}].memory;
}

}  // namespace sinter
