#pragma once

#include <limits>

#include "sinter/distributed/local_graph.hpp"
#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/factories.hpp"
#include "sinter/dsl/template_calls.hpp"
#include "sinter/dsl/views.hpp"

namespace sinter::detail::sharded {
namespace local_graphs {

SINTER_DECL Shape sizesOf(const TensorView& x) {
  return sharded::sizesOf(Access::graph(x), Access::id(x));
}

SINTER_DECL std::int64_t countBefore(const Shape& sizes, int axis) {
  return elementCount(std::vector<std::int64_t>(sizes.begin(), sizes.begin() + axis));
}

SINTER_DECL DataType integerLike(DataType type) {
  if (!isFloating(type)) return type;
  if (sizeOf(type) <= 2) return sizeOf(type) == 1 ? DataType::Int8 : DataType::Int16;
  return sizeOf(type) == 4 ? DataType::Int32 : DataType::Int64;
}

/// Orders the bits of floats as their values are ordered. It is its own inverse.
SINTER_DECL TensorView flipNegatives(const TensorView& bits) {
  return where(bits < 0, bits ^ info(bits.dtype()).highest, bits);
}

}  // namespace local_graphs

SINTER_DECL Shape sizesOf(const Graph& graph, TensorId tensor) {
  Shape sizes;
  for (const Expr& size : graph.shape(tensor)) sizes.push_back(size.constant().value());
  return sizes;
}

SINTER_DECL bool checksIndex(const Graph& graph, TensorId tensor) {
  return graph[graph[tensor].definition].op == Op::CheckIndex;
}

SINTER_DECL TensorView reshapedTo(const TensorView& x, const Shape& sizes) {
  return reshape(x, std::vector<Scalar>(sizes.begin(), sizes.end()));
}

SINTER_DECL TensorView withType(const TensorView& x, DataType dtype) {
  return x.dtype() == dtype ? x : cast(x, dtype);
}

SINTER_DECL void rewriteScalars(Operation& operation, Rewriter& rewrite) {
  for (Operand& operand : operation.operands) {
    operand.scalar = rewrite(operand.scalar);
    operand.condition = rewrite(operand.condition);
    for (AxisSource& source : operand.axes) source.index = rewrite(source.index);
  }
  if (!operation.call || !operation.call->user) return;
  auto user = std::make_shared<UserTemplate>(*operation.call->user);
  for (Expr& blocks : user->grid) blocks = rewrite(blocks);
  for (Expr* size : {&user->sharedBytes, &user->workBytes, &user->counterCount}) {
    *size = rewrite(*size);
  }
  auto call = std::make_shared<TemplateCall>(*operation.call);
  call->user = std::move(user);
  operation.call = std::move(call);
}

SINTER_DECL LocalGraph::LocalGraph(const Mesh& mesh) : mesh_(mesh) {
  for (const MeshAxis& axis : mesh.axes()) fusion.scalarInput(axis.name, DataType::Int32);
}

SINTER_DECL TensorView LocalGraph::leaf(DataType dtype, const Shape& sizes,
                                        const std::string& name) {
  TensorView made = full(fusion, std::vector<Scalar>(sizes.begin(), sizes.end()), 0, dtype);
  Access::graph(made)[Access::id(made)].name = name;
  return made;
}

SINTER_DECL Expr LocalGraph::coordinate(int meshAxis) const {
  // The remainder changes nothing, but bounds the indices that are made of it.
  return floorMod(argumentSymbol(SymbolKind::Integer, meshAxis), ranks(meshAxis));
}

SINTER_DECL Scalar LocalGraph::scalar(const Expr& expr) const {
  return Access::scalar(Access::shared(fusion), expr);
}

SINTER_DECL TensorView LocalGraph::send(CollectiveKind kind, const TensorView& x,
                                        const Shape& received, const Route& route,
                                        Combination combination) {
  TensorView result = leaf(x.dtype(), received, route.name);
  if (elementCount(received) == 0) return result;
  collectives.push_back(
      {kind, combination, route.meshAxis, route.name, Access::id(x), Access::id(result)});
  return result;
}

SINTER_DECL TensorView LocalGraph::block(const TensorView& x, int axis, int meshAxis) {
  Definer definer("slice", {});
  std::vector<Axis> root = definer.axesLike(x);
  Operation operation{.operands = {definer.operand(x)}};
  const Expr size = floorDiv(root[axis].size(), ranks(meshAxis));
  AxisSource& source = operation.operands[0].axes[axis];
  if (root[axis].isBroadcast()) {
    root[axis] = broadcastOfSize(size);
    source = {};
  } else if (size != 0) {
    root[axis] = axisOfSize(size);
    source = {.index = coordinate(meshAxis) * size + indexAlong(root, axis)};
    operation.kind = OpKind::View;
  }
  return definer.define(std::move(operation), x.dtype(), root);
}

SINTER_DECL TensorView LocalGraph::gathered(const TensorView& x, int axis, const Route& route) {
  Shape sizes = local_graphs::sizesOf(x);
  const std::int64_t count = elementCount(sizes);
  const std::int64_t outer = local_graphs::countBefore(sizes, axis);
  sizes[axis] *= ranks(route.meshAxis);
  if (outer == 1 || count == 0) return send(CollectiveKind::AllGather, x, sizes, route);
  const Shape stacked = {ranks(route.meshAxis), outer, count / outer};
  return reshapedTo(transpose(send(CollectiveKind::AllGather, x, stacked, route), 0, 1), sizes);
}

SINTER_DECL TensorView LocalGraph::combinedAsItIs(const TensorView& x, Combination combination,
                                                  int axis, const Route& route) {
  Shape sizes = local_graphs::sizesOf(x);
  if (axis < 0) return send(CollectiveKind::AllReduce, x, sizes, route, combination);
  const std::int64_t outer = local_graphs::countBefore(sizes, axis);
  sizes[axis] /= ranks(route.meshAxis);
  const std::int64_t count = elementCount(sizes);
  const TensorView byRank =
      outer == 1 || count == 0
          ? x
          : transpose(reshapedTo(x, {outer, ranks(route.meshAxis), count / outer}), 0, 1);
  return send(CollectiveKind::ReduceScatter, byRank, sizes, route, combination);
}

SINTER_DECL TensorView LocalGraph::combined(const TensorView& x, Combination combination, int axis,
                                            const Route& route) {
  using namespace local_graphs;
  const DataType type = x.dtype();
  if (!isFloating(type)) {
    const TensorView wide = sizeOf(type) < 4 ? cast(x, DataType::Int32) : x;
    return withType(combinedAsItIs(wide, combination, axis, route), type);
  }
  if (combination == Combination::Sum) return combinedAsItIs(x, combination, axis, route);
  // NCCL may drop a NaN, so it compares integers, of which the winning extreme decodes to NaN.
  const TensorView wide = widened(x, {});
  const DataType keyType = integerLike(wide.dtype());
  const std::int64_t winner =
      combination == Combination::Max ? info(keyType).highest : info(keyType).lowest;
  const TensorView keys = where(isnan(wide), winner, flipNegatives(bitCast(wide, keyType)));
  const TensorView best = combinedAsItIs(keys, combination, axis, route);
  return withType(bitCast(flipNegatives(best), wide.dtype()), type);
}

SINTER_DECL TensorView LocalGraph::merged(const TensorView& x, int axis, const Route& route) {
  if (!isFloating(x.dtype())) return combined(x, Combination::Sum, axis, route);
  // A sum of floats would lose the sign of a zero.
  const TensorView bits = bitCast(x, local_graphs::integerLike(x.dtype()));
  return bitCast(combined(bits, Combination::Sum, axis, route), x.dtype());
}

SINTER_DECL std::vector<TensorView> LocalGraph::reducedAgain(const std::vector<TensorView>& parts,
                                                             const std::vector<Reducer>& reducers,
                                                             const Route& route) {
  Definer definer("combine", {});
  Operation operation{.kind = OpKind::Reduction, .reducers = reducers};
  for (const TensorView& part : parts) {
    const TensorView stacked = gathered(unsqueeze(part, 0), 0, route);
    std::vector<Axis> root = definer.axesLike(stacked);
    root[0].kind = AxisKind::Reduction;
    operation.operands.push_back(definer.operand(stacked));
    operation.results.push_back(definer.addTensor(part.dtype(), root));
  }
  const std::vector<TensorId> made = operation.results;
  definer.addOperation(std::move(operation));
  return Access::tensors(Access::shared(fusion), made);
}

SINTER_DECL TensorView LocalGraph::withHalos(const TensorView& x, const Halo& halo,
                                             const std::string& name) {
  const std::int64_t size = local_graphs::sizesOf(x)[halo.axis];
  // The ranks form a ring, and those at the ends discard what comes round.
  const auto neighbours = [&](CollectiveKind kind, std::int64_t first, std::int64_t count,
                              int end) {
    const TensorView edge = slice(x, halo.axis, first, first + count);
    const TensorView came = send(kind, edge, local_graphs::sizesOf(edge), {halo.meshAxis, name});
    const TensorView place = full(fusion, {}, scalar(coordinate(halo.meshAxis)), DataType::Int32);
    return where(place != end, came, false);
  };
  const TensorView before =
      neighbours(CollectiveKind::SendToNext, size - halo.before, halo.before, 0);
  const TensorView after =
      neighbours(CollectiveKind::SendToPrevious, 0, halo.after, ranks(halo.meshAxis) - 1);
  return unsqueeze(cat({before, x, after}, halo.axis), halo.axis);
}

}  // namespace sinter::detail::sharded
