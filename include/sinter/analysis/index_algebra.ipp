#pragma once

#include <ranges>
#include <unordered_map>

#include "sinter/analysis/index_algebra.hpp"

namespace sinter::detail {

SINTER_DECL IndexAlgebra::IndexAlgebra(std::vector<Expr> extents, Facts* facts)
    : extents_(std::move(extents)), index_(indicesOf(extents_)), facts_(facts) {}

SINTER_DECL bool IndexAlgebra::isNonNegative(const Expr& value) {
  if (provablyNonNegative(value)) return true;
  if (facts_ == nullptr || value->bounds.high < 0) return false;
  const std::optional<Expr> least = lowerBound(value, isVariable);
  return least && facts_->holds(lessEqual(0, *least));
}

SINTER_DECL bool IndexAlgebra::inRange(const Expr& index, const Expr& extent) {
  return isNonNegative(index) && isNonNegative(extent - 1 - index);
}

SINTER_DECL bool IndexAlgebra::same(const Expr& a, const Expr& b) {
  if (a == b || facts_ == nullptr) return a == b;
  return sameEverywhere(*facts_, Linear(a, length(extents_)), Linear(b, length(extents_)));
}

SINTER_DECL Expr IndexAlgebra::decide(const Expr& condition) {
  if (condition.constant()) return condition;
  std::vector<Expr> open;
  for (const Expr& part :
       conjuncts(facts_ != nullptr ? facts_->specialize(condition) : condition)) {
    const bool compares = part.kind() == ExprKind::NonNegative;
    if (compares && isNonNegative(part.operand(0))) continue;
    if (compares && isNonNegative(-1 - part.operand(0))) return 0;
    open.push_back(part);
  }
  return allOf(open);
}

SINTER_DECL void IndexAlgebra::noteRefinement(int axis, const Expr& stride, const Expr& extent) {
  if (refinement_) return;
  const Expr step = facts_->holds(less(0, stride)) ? stride : -stride;
  if (!facts_->holds(less(extent, step * extents_[axis])) || !facts_->divides(step, extent)) return;
  const Expr inner = knownQuotient(*facts_, extent, step);
  if (facts_->divides(inner, extents_[axis])) refinement_ = {axis, inner};
}

SINTER_DECL std::pair<Expr, Expr> IndexAlgebra::divide(const Expr& index, const Expr& extent) {
  if (extent == 1 || index == 0) return {index, 0};
  if (facts_ == nullptr) return {floorDiv(index, extent), floorMod(index, extent)};
  if (inRange(index, extent)) return {0, index};
  Linear low(index, length(extents_));
  Expr quotient = floorDiv(low.offset, extent);
  low.offset = floorMod(low.offset, extent);
  for (int axis = 0; axis < length(extents_); ++axis) {
    Expr& stride = low.strides[axis];
    if (stride == 0) continue;
    if (facts_->divides(extent, stride)) {
      quotient = quotient + knownQuotient(*facts_, stride, extent) * index_[axis];
      stride = 0;
    } else {
      noteRefinement(axis, stride, extent);
    }
  }
  const Expr remainder = low.at(index_);
  if (inRange(remainder, extent)) return {quotient, remainder};
  return {floorDiv(index, extent), floorMod(index, extent)};
}

SINTER_DECL std::vector<Expr> IndexAlgebra::rootIndex(const Graph& graph, TensorId tensor,
                                                      const std::vector<Expr>& index) {
  const TensorNode& node = graph[tensor];
  if (node.root == node.logical) return index;
  std::unordered_map<AxisId, Expr> known;
  for (int axis = 0; axis < length(index); ++axis) known[node.logical[axis]] = index[axis];
  const std::vector<TransformId> path = graph.transformsBetween(node.root, node.logical);
  for (int step = length(path) - 1; step >= 0; --step) {
    const Transform& transform = graph[path[step]];
    const std::vector<AxisId>& in = transform.inputs;
    const std::vector<AxisId>& out = transform.outputs;
    if (transform.kind == TransformKind::Split) {
      const Expr whole = known[out[0]] * graph[out[1]].size() + known[out[1]];
      known[in[0]] = whole;
    } else {
      const auto [outer, inner] = divide(known[out[0]], graph[in[1]].size());
      known[in[0]] = outer;
      known[in[1]] = inner;
    }
  }
  std::vector<Expr> root;
  for (const AxisId axis : node.root) root.push_back(known[axis]);
  return root;
}

SINTER_DECL Expr IndexAlgebra::place(const Expr& expr, const std::vector<Expr>& root,
                                     const std::vector<int>& data) {
  if (expr.isUniform()) return expr;
  std::unordered_map<Expr, Expr> done;
  const auto placed = [&](const Expr& node) { return node.isUniform() ? node : done.at(node); };
  const auto placeNode = [&](const Expr& node) {
    if (node.kind() == ExprKind::Symbol) {
      const int number = node->symbol.number;
      if (node->symbol.kind == SymbolKind::Index) return root[number];
      return variable(SymbolKind::Data, data[number], node.operand(0), node->bounds.low);
    }
    std::vector<Expr> operands;
    for (const Expr& operand : node->operands) operands.push_back(placed(operand));
    const bool divides = node.kind() == ExprKind::Div || node.kind() == ExprKind::Mod;
    if (!divides || !operands[1].isUniform()) return rebuild(node, std::move(operands));
    const auto [quotient, remainder] = divide(operands[0], operands[1]);
    return node.kind() == ExprKind::Div ? quotient : remainder;
  };
  forEachVaryingNode(expr, [&](const Expr& node) { done.emplace(node, placeNode(node)); });
  return placed(expr);
}

}  // namespace sinter::detail
