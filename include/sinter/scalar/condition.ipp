// Conditions, and the expressions that choose between values.
#pragma once

#include <algorithm>
#include <iterator>
#include <limits>
#include <unordered_set>

#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {
namespace conditions {

// Comparing every pair of conjuncts is worth it for no more than these.
inline constexpr int mostCompared = 16;
// A Common of this many extents is nested in later ones, which would otherwise each repeat it.
inline constexpr int nestedExtents = 32;

SINTER_DECL Expr nonNegative(const Expr& value) {
  if (provablyNonNegative(value)) return 1;
  if (provablyNonNegative(-1 - value)) return 0;
  // The sign of `8 * q + r` is that of q when 0 <= r < 8, which frees a guard from a vector's lane.
  for (const std::int64_t coefficient : value->coefficients) {
    if (coefficient == Bounds::lowest || std::abs(coefficient) == 1) continue;
    if (const auto parts = splitAt(value, std::abs(coefficient))) {
      return nonNegative(parts->multiple);
    }
  }
  return makeExpr({.kind = ExprKind::NonNegative, .operands = {value}});
}

SINTER_DECL bool staysNested(const Expr& expr) {
  return expr.kind() == ExprKind::Common && length(expr->operands) >= nestedExtents;
}

SINTER_DECL std::vector<Expr> flatten(ExprKind kind, const std::vector<Expr>& items,
                                      const Expr& neutral) {
  std::vector<Expr> flat;
  for (const Expr& item : items) {
    if (item.kind() == kind && !staysNested(item)) {
      flat.insert(flat.end(), item->operands.begin(), item->operands.end());
    } else if (item != neutral) {
      flat.push_back(item);
    }
  }
  std::ranges::sort(flat);
  flat.erase(std::unique(flat.begin(), flat.end()), flat.end());
  return flat;
}

/// Drops the extents that a nested Common among them already has, at any depth.
SINTER_DECL void dropCovered(std::vector<Expr>& extents) {
  std::vector<Expr> pending;
  std::ranges::copy_if(extents, std::back_inserter(pending), staysNested);
  std::unordered_set<Expr> seen;
  while (!pending.empty()) {
    const Expr nested = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(nested).second) continue;
    const std::vector<Expr>& members = nested->operands;
    std::erase_if(extents, [&](const Expr& e) { return std::ranges::binary_search(members, e); });
    std::ranges::copy_if(members, std::back_inserter(pending), staysNested);
  }
}

SINTER_DECL Expr gather(ExprKind kind, std::vector<Expr> items, const Expr& neutral) {
  if (items.size() < 2) return items.empty() ? neutral : items[0];
  return makeExpr({.kind = kind, .operands = std::move(items)});
}

SINTER_DECL bool implies(const Expr& a, const Expr& b) {
  return a != b && a.kind() == ExprKind::NonNegative && b.kind() == ExprKind::NonNegative &&
         (b.operand(0) - a.operand(0))->bounds.low >= 0;
}

SINTER_DECL bool excludes(const Expr& a, const Expr& b) {
  return a.kind() == ExprKind::NonNegative && b.kind() == ExprKind::NonNegative &&
         (a.operand(0) + b.operand(0))->bounds.high < 0;
}

SINTER_DECL Expr ordered(ExprKind kind, const Expr& a, const Expr& b) {
  return makeExpr({.kind = kind, .operands = {std::min(a, b), std::max(a, b)}});
}

/// Whether `a <= b` whatever the symbols are. Extreme constants would wrap in a difference.
SINTER_DECL bool neverAbove(const Expr& a, const Expr& b) {
  constexpr std::int64_t huge = Bounds::highest / 2;
  if (a->bounds.high <= b->bounds.low) return true;
  if (a->bounds.low > huge || b->bounds.high < -huge) return false;
  return provablyNonNegative(b - a);
}

}  // namespace conditions

SINTER_DECL Expr lessEqual(const Expr& a, const Expr& b) {
  if (a->bounds.high <= b->bounds.low) return 1;
  if (a->bounds.low > b->bounds.high) return 0;
  return conditions::nonNegative(b - a);
}

SINTER_DECL Expr less(const Expr& a, const Expr& b) { return negation(lessEqual(b, a)); }

SINTER_DECL Expr equal(const Expr& a, const Expr& b) {
  Expr difference = a - b;
  if (difference == 0) return 1;
  if (difference->bounds.low > 0 || difference->bounds.high < 0) return 0;
  if (difference.kind() == ExprKind::Sum && difference->coefficients[0] < 0) {
    difference = -difference;
  }
  return makeExpr({.kind = ExprKind::Zero, .operands = {difference}});
}

SINTER_DECL Expr negation(const Expr& condition) {
  std::vector<Expr> operands = condition->operands;
  switch (condition.kind()) {
    case ExprKind::NonNegative:
      return conditions::nonNegative(-1 - operands[0]);
    case ExprKind::Zero:
      return makeExpr({.kind = ExprKind::NonZero, .operands = operands});
    case ExprKind::NonZero:
      return equal(operands[0], 0);
    case ExprKind::And:
    case ExprKind::Or:
      for (Expr& operand : operands) operand = negation(operand);
      return condition.kind() == ExprKind::And ? anyOf(operands) : allOf(operands);
    default:
      return equal(condition, 0);
  }
}

SINTER_DECL Expr allOf(const std::vector<Expr>& conditions) {
  std::vector<Expr> all = conditions::flatten(ExprKind::And, conditions, 1);
  if (contains(all, Expr(0))) return 0;
  for (int k = length(all) - 1; k >= 0 && length(all) <= conditions::mostCompared; --k) {
    const auto excluding = [&](const Expr& other) { return conditions::excludes(other, all[k]); };
    const auto implying = [&](const Expr& other) { return conditions::implies(other, all[k]); };
    if (std::any_of(all.begin(), all.begin() + k, excluding)) return 0;
    if (std::ranges::any_of(all, implying)) all.erase(all.begin() + k);
  }
  return conditions::gather(ExprKind::And, std::move(all), 1);
}

SINTER_DECL Expr anyOf(const std::vector<Expr>& conditions) {
  std::vector<Expr> any = conditions::flatten(ExprKind::Or, conditions, 0);
  if (contains(any, Expr(1))) return 1;
  return conditions::gather(ExprKind::Or, std::move(any), 0);
}

SINTER_DECL std::vector<Expr> conjuncts(const Expr& condition) {
  return conditions::flatten(ExprKind::And, {condition}, 1);
}

SINTER_DECL bool isCondition(const Expr& expr) {
  return expr.kind() >= ExprKind::NonNegative && expr.kind() <= ExprKind::Or;
}

SINTER_DECL Expr minOf(const Expr& a, const Expr& b) {
  if (conditions::neverAbove(a, b)) return a;
  return conditions::neverAbove(b, a) ? b : conditions::ordered(ExprKind::Min, a, b);
}

SINTER_DECL Expr maxOf(const Expr& a, const Expr& b) {
  if (conditions::neverAbove(b, a)) return a;
  return conditions::neverAbove(a, b) ? b : conditions::ordered(ExprKind::Max, a, b);
}

SINTER_DECL Expr bitXor(const Expr& a, const Expr& b) {
  if (a.constant() && b.constant()) return a->value ^ b->value;
  if (a == 0 || b == 0) return a + b;
  return a == b ? Expr(0) : conditions::ordered(ExprKind::Xor, a, b);
}

SINTER_DECL Expr select(const Expr& condition, const Expr& whenTrue, const Expr& whenFalse) {
  if (condition.constant()) return condition == 0 ? whenFalse : whenTrue;
  if (whenTrue == whenFalse) return whenTrue;
  return makeExpr({.kind = ExprKind::Select, .operands = {condition, whenTrue, whenFalse}});
}

SINTER_DECL Expr commonExtent(const std::vector<Expr>& extents) {
  std::vector<Expr> all = conditions::flatten(ExprKind::Common, extents, 1);
  for (const Expr& extent : all) {
    if (extent.constant()) return extent;
  }
  conditions::dropCovered(all);
  return conditions::gather(ExprKind::Common, std::move(all), 1);
}

SINTER_DECL Expr commonExtent(const Expr& a, const Expr& b) {
  return a == b ? a : commonExtent({a, b});
}

}  // namespace sinter::detail
