// The views that add, remove, repeat or reorder whole axes.
#pragma once

#include <numeric>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/views.hpp"

namespace sinter {
namespace detail::axis_views {

SINTER_DECL TensorView withNewAxes(std::string_view name, const TensorView& x, const Axes& newAxes,
                                   Location where) {
  Definer definer(name, where);
  const std::vector<Axis> old = definer.axesLike(x);
  Operand operand = definer.operand(x);
  std::vector<Axis> root;
  int next = 0;
  for (const bool isNew : definer.axisSet(newAxes, length(old) + length(newAxes), x)) {
    if (!isNew) operand.axes[next].root = length(root);
    root.push_back(isNew ? axisOfSize(1) : old[next++]);
  }
  return definer.define({.operands = {operand}}, x.dtype(), root);
}

SINTER_DECL TensorView reordered(Definer& definer, const TensorView& x, const Axes& newToOld) {
  TensorView result =
      definer.define({.operands = {definer.operand(x)}}, x.dtype(), definer.axesLike(x));
  TensorNode& node = definer.graph()[Access::id(result)];
  const int rank = length(node.root);
  for (int axis = 0; axis < rank; ++axis)
    node.logical[axis] = node.root[(newToOld[axis] + rank) % rank];
  node.loop = node.logical;
  return result;
}

}  // namespace detail::axis_views

SINTER_DECL TensorView broadcast(const TensorView& x, const Axes& newAxes, Location where) {
  return detail::axis_views::withNewAxes("broadcast", x, newAxes, where);
}

SINTER_DECL TensorView unsqueeze(const TensorView& x, int axis, Location where) {
  return detail::axis_views::withNewAxes("unsqueeze", x, {axis}, where);
}

SINTER_DECL TensorView squeeze(const TensorView& x, int axis, Location where) {
  using namespace detail;
  Definer definer("squeeze", where);
  std::vector<Axis> root = definer.axesLike(x);
  Operand operand = definer.operand(x);
  axis = definer.axis(axis, length(root), x);
  const Expr size = root[axis].size();
  if (size.constant().value_or(1) == 1) {
    definer.require(
        Requirement::Kind::Equal, size, 1,
        [&](Message& m) { m << "axis " << axis << " of " << x << " must have size 1"; },
        "squeeze a dynamic axis only if it is 1 in every call");
    operand.axes[axis] = {};
    for (int later = axis + 1; later < length(root); ++later) --operand.axes[later].root;
    root.erase(root.begin() + axis);
  }
  return definer.define({.operands = {operand}}, x.dtype(), root);
}

SINTER_DECL TensorView expand(const TensorView& x, const std::vector<Scalar>& sizes,
                              Location where) {
  using namespace detail;
  Definer definer("expand", where);
  std::vector<Axis> root = definer.axesLike(x);
  std::vector<Expr> wanted;
  wanted.reserve(sizes.size());
  for (const Scalar& size : sizes) wanted.push_back(definer.integer(size, "a size"));
  const auto explain = [&](Message& m) { m << x << " cannot be expanded to " << wanted; };
  const int added = length(sizes) - length(root);
  if (added < 0) definer.refuse(explain, "give a size for each axis");
  root.insert(root.begin(), added, axisOfSize(1));
  for (int axis = 0; axis < length(root); ++axis) {
    if (wanted[axis] == -1 && axis >= added) continue;
    const Expr old = root[axis].size();
    const Expr size = definer.extent(sizes[axis]);
    definer.require(Requirement::Kind::BroadcastsTo, old, size, explain,
                    "expand only axes of size 1, and give -1 for the others");
    if (old.constant().value_or(1) != 1) continue;
    root[axis] = root[axis].isBroadcast() ? broadcastOfSize(size) : axisOfSize(size);
  }
  Operand operand = definer.operand(x);
  for (AxisSource& source : operand.axes) source.root += added;
  return definer.define({.operands = {operand}}, x.dtype(), root);
}

SINTER_DECL TensorView permute(const TensorView& x, const Axes& newToOld, Location where) {
  detail::Definer definer("permute", where);
  const int rank = detail::length(definer.shape(x));
  definer.axisSet(newToOld, rank, x);
  if (detail::length(newToOld) != rank) {
    definer.refuse(
        [&](detail::Message& m) { m << x << " has " << rank << " axes, not " << newToOld.size(); },
        "list each axis once");
  }
  return detail::axis_views::reordered(definer, x, newToOld);
}

SINTER_DECL TensorView transpose(const TensorView& x, int a, int b, Location where) {
  detail::Definer definer("transpose", where);
  const int rank = detail::length(definer.shape(x));
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  a = definer.axis(a, rank, x);
  std::swap(order[a], order[definer.axis(b, rank, x)]);
  return detail::axis_views::reordered(definer, x, order);
}

}  // namespace sinter
