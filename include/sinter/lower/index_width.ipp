#pragma once

#include <set>

#include "sinter/lower/passes.hpp"

namespace sinter::detail {
namespace index_width {

/// Bounds the absolute value of expressions, and of each step towards them, by uniform ones.
class Magnitudes {
 public:
  explicit Magnitudes(Facts& facts) : facts_(facts) {}

  /// Records that the kernel computes `expr` in the index type.
  Expr need(const Expr& expr) {
    const Expr most = of(expr);
    limits_.insert(most);
    return most;
  }
  const std::set<Expr>& limits() const { return limits_; }

 private:
  Expr of(const Expr& expr) {
    if (const auto found = known_.find(expr); found != known_.end()) return found->second;
    const Expr most = compute(expr);
    return known_[expr] = most;
  }

  // In whatever order the terms are added, the total stays between all that can be negative and
  // all that can be positive.
  Expr ofSum(const Expr& sum) {
    std::vector<Expr> above = {std::max<std::int64_t>(sum->value, 0)};
    std::vector<Expr> below = {std::max<std::int64_t>(-sum->value, 0)};
    for (int k = 0; k < length(sum->operands); ++k) {
      const Expr most = of(sum.operand(k)) * std::abs(sum->coefficients[k]);
      const bool eitherSign = sum.operand(k)->bounds.low < 0;
      if (eitherSign || sum->coefficients[k] > 0) above.push_back(most);
      if (eitherSign || sum->coefficients[k] < 0) below.push_back(most);
    }
    return maxOf(sumOf(above), sumOf(below));
  }

  Expr compute(const Expr& expr) {
    if (expr.kind() == ExprKind::Sum) return ofSum(expr);
    std::vector<Expr> parts;
    if (expr.kind() == ExprKind::Product) {
      for (const Expr& factor : expr->operands) parts.push_back(need(factor));
      return productOf(parts);
    }
    if (expr.isUniform()) return facts_.holds(lessEqual(0, expr)) ? expr : -expr;
    for (const Expr& operand : expr->operands) parts.push_back(need(operand));
    switch (expr.kind()) {
      case ExprKind::Symbol:
        return parts[0] - (expr->bounds.low < 0 ? 0 : 1);
      case ExprKind::Div:
        return floorDiv(parts[0], parts[1]) + (expr.operand(0)->bounds.low < 0 ? 1 : 0);
      case ExprKind::Mod:
        return parts[1] - 1;
      case ExprKind::TruncDiv:
      case ExprKind::TruncMod:
        return parts[0];
      default:
        return isCondition(expr) ? 1 : sumOf(parts);
    }
  }

  Facts& facts_;
  std::unordered_map<Expr, Expr> known_;
  std::set<Expr> limits_;
};

}  // namespace index_width

SINTER_DECL void chooseIndexWidth(Kernel& kernel, Facts& facts, const std::vector<Expr>& others) {
  index_width::Magnitudes magnitudes(facts);
  for (const Expr& other : others) magnitudes.need(other);
  forEachStatement(kernel.body, [&](Statement& statement) {
    forEachIndex(statement, [&](Expr& index) { magnitudes.need(index); });
    for (const Let& let : statement.lets) {
      if (let.search) magnitudes.need(let.search->count * let.search->stride);
    }
  });
  std::vector<Expr> fits;
  for (const Expr& limit : magnitudes.limits()) {
    fits.push_back(lessEqual(limit, std::numeric_limits<std::int32_t>::max()));
  }
  kernel.signature.indexBits = facts.holds(allOf(fits)) ? 32 : 64;
}

}  // namespace sinter::detail
