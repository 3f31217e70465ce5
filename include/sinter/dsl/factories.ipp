#pragma once

#include <cmath>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/factories.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::factories {

SINTER_DECL std::vector<Axis> rootOf(Definer& definer, const std::vector<Scalar>& sizes) {
  std::vector<Axis> root;
  root.reserve(sizes.size());
  for (const Scalar& size : sizes) root.push_back(axisOfSize(definer.extent(size)));
  return root;
}

SINTER_DECL TensorView filled(const SharedGraph& graph, const std::vector<Scalar>& sizes,
                              const Scalar& value, DataType type, Location where) {
  Definer definer("full", where);
  definer.join(graph);
  const Operand operand{.scalar = definer.element(value, type), .type = type};
  return definer.define({.operands = {operand}}, type, rootOf(definer, sizes));
}

/// The seed as an operand of a result with `rank` axes.
SINTER_DECL Operand seedOperand(Definer& definer, const TensorOrScalar& seed, int rank) {
  if (seed.scalar() != nullptr) {
    return {.scalar = definer.integer(*seed.scalar(), "the seed"), .type = DataType::Int64};
  }
  const TensorView& tensor = *seed.tensor();
  const auto explain = [&](Message& m) { m << "the seed " << tensor << " is not one integer"; };
  constexpr std::string_view fix = "give an integer Scalar, or an Int64 tensor of one element";
  for (const Expr& size : definer.shape(tensor)) {
    definer.require(Requirement::Kind::Equal, size, 1, explain, fix);
  }
  if (!isInteger(tensor.dtype())) definer.refuse(explain, fix);
  Operand operand = definer.operand(reshape(tensor, std::vector<Scalar>(rank, 1), definer.where()));
  operand.type = DataType::Int64;
  return operand;
}

/// Float32 draws.
SINTER_DECL TensorView draw(Definer& definer, Op op, const std::vector<Scalar>& sizes,
                            const TensorOrScalar& seed) {
  const std::vector<Axis> root = rootOf(definer, sizes);
  Expr index = 0;
  for (int axis = 0; axis < length(root); ++axis) {
    index = index * root[axis].extent + indexAlong(root, axis);
  }
  Operation operation{.op = op, .operands = {seedOperand(definer, seed, length(root))}};
  for (const Expr& value :
       {Expr(definer.graph().randomOperations), floorDiv(index, 4), floorMod(index, 4)}) {
    operation.operands.push_back({.scalar = value, .type = DataType::Int64});
  }
  TensorView result = definer.define(std::move(operation), DataType::Float32, root);
  ++definer.graph().randomOperations;
  return result;
}

SINTER_DECL TensorView random(Op op, const SharedGraph& graph, const std::vector<Scalar>& sizes,
                              DataType type, const TensorOrScalar& seed, Location where) {
  Definer definer(info(op).name, where);
  definer.join(graph);
  if (!isFloating(type))
    definer.refuse(concat(toString(type), " is not floating"), "draw a floating type");
  TensorView value = draw(definer, op, sizes, seed);
  if (op == Op::Uniform && isNarrowFloat(type)) {
    // Rounding to nearest could give 1.
    const double steps = std::ldexp(1.0, info(type).fractionBits + 1);
    value = mul(floor(mul(value, steps, where), where), 1 / steps, where);
  }
  return narrowed(value, type, where);
}

}  // namespace detail::factories

SINTER_DECL TensorView full(Fusion& fusion, const std::vector<Scalar>& sizes, const Scalar& value,
                            DataType type, Location where) {
  return detail::factories::filled(detail::Access::shared(fusion, where), sizes, value, type,
                                   where);
}

SINTER_DECL TensorView fullLike(const TensorView& like, const Scalar& value, Location where) {
  const detail::SharedGraph& graph = detail::Access::shared(like, where);
  return detail::factories::filled(graph, like.sizes(), value, like.dtype(), where);
}

SINTER_DECL TensorView iota(Fusion& fusion, const Scalar& length, DataType type, Location where) {
  detail::Definer definer("iota", where);
  definer.join(detail::Access::shared(fusion, where));
  const std::vector<detail::Axis> root = detail::factories::rootOf(definer, {length});
  return definer.define({.operands = {{.scalar = indexAlong(root, 0), .type = type}}}, type, root);
}

SINTER_DECL TensorView iotaLike(const TensorView& like, int axis, Location where) {
  using namespace detail;
  Definer definer("iota", where);
  const std::vector<Expr> shape = definer.shape(like);
  axis = definer.axis(axis, length(shape), like);
  std::vector<Axis> root;
  root.reserve(shape.size());
  for (const Expr& size : shape) {
    root.push_back(length(root) == axis ? axisOfSize(size) : broadcastOfSize(size));
  }
  const Operand index{.scalar = indexAlong(root, axis), .type = DataType::Int64};
  return definer.define({.operands = {index}}, DataType::Int64, root);
}

SINTER_DECL TensorView uniform(Fusion& fusion, const std::vector<Scalar>& sizes, DataType type,
                               const TensorOrScalar& seed, Location where) {
  const detail::SharedGraph& graph = detail::Access::shared(fusion, where);
  return detail::factories::random(detail::Op::Uniform, graph, sizes, type, seed, where);
}

SINTER_DECL TensorView uniformLike(const TensorView& like, const TensorOrScalar& seed,
                                   Location where) {
  const detail::SharedGraph& graph = detail::Access::shared(like, where);
  return detail::factories::random(detail::Op::Uniform, graph, like.sizes(), like.dtype(), seed,
                                   where);
}

SINTER_DECL TensorView normal(Fusion& fusion, const std::vector<Scalar>& sizes, DataType type,
                              const TensorOrScalar& seed, Location where) {
  const detail::SharedGraph& graph = detail::Access::shared(fusion, where);
  return detail::factories::random(detail::Op::Normal, graph, sizes, type, seed, where);
}

SINTER_DECL TensorView normalLike(const TensorView& like, const TensorOrScalar& seed,
                                  Location where) {
  const detail::SharedGraph& graph = detail::Access::shared(like, where);
  return detail::factories::random(detail::Op::Normal, graph, like.sizes(), like.dtype(), seed,
                                   where);
}

SINTER_DECL TensorView dropout(const TensorView& x, const Scalar& probability,
                               const TensorOrScalar& seed, Location where) {
  using namespace detail;
  Definer definer("dropout", where);
  definer.needFloating(x);
  const Expr rate = definer.use(probability);
  definer.requireWithin(
      rate, 0, 1, [&](Message& m) { m << "the probability is " << rate; }, "give one from 0 to 1");
  const TensorView draws = factories::draw(definer, Op::Uniform, x.sizes(), seed);
  const TensorView kept = pointwise(Op::GreaterEqual, {draws, probability}, where);
  return sinter::where(kept, mul(x, 1.0 / (1.0 - probability), where), 0, where);
}

}  // namespace sinter
