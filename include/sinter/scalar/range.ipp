// Symbolic bounds: the least and the most that an expression can be as some symbols vary.
#pragma once

#include <array>

#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {
namespace ranges {

class Bounder {
 public:
  explicit Bounder(const SymbolTest& varies) : varies_(varies) {}

  std::optional<Expr> bound(const Expr& expr, bool upper) {
    if (!moves(expr)) return expr;
    auto& known = bounds_[upper ? 1 : 0];
    if (const auto found = known.find(expr); found != known.end()) return found->second;
    std::optional<Expr> result = symbolic(expr, upper);
    const std::int64_t fixed = upper ? expr->bounds.high : expr->bounds.low;
    if (!result && fixed != Bounds::lowest && fixed != Bounds::highest) result = fixed;
    return known[expr] = result;
  }

 private:
  bool moves(const Expr& expr) {
    if (expr.isUniform()) return false;
    if (expr.kind() == ExprKind::Symbol) return varies_(expr->symbol);
    if (const auto found = moves_.find(expr); found != moves_.end()) return found->second;
    const bool any = std::ranges::any_of(expr->operands, [&](const Expr& e) { return moves(e); });
    return moves_[expr] = any;
  }

  std::optional<Expr> symbolic(const Expr& expr, bool upper) {
    std::vector<Expr> parts = expr->operands;
    const auto replace = [&](int place, bool upward) {
      const std::optional<Expr> limit = bound(parts[place], upward);
      if (limit) parts[place] = *limit;
      return limit.has_value();
    };
    bool known = true;
    switch (expr.kind()) {
      case ExprKind::Symbol:
      case ExprKind::Mod:
        if (!upper || !replace(length(parts) - 1, true)) return std::nullopt;
        return parts.back() - 1;
      case ExprKind::Sum:
        for (int k = 0; k < length(parts); ++k) {
          known = known && replace(k, upper == (expr->coefficients[k] > 0));
        }
        break;
      case ExprKind::Product:
        for (int k = 0; k < length(parts); ++k) {
          known = known && parts[k]->bounds.low >= 0 && replace(k, upper);
        }
        break;
      case ExprKind::Div:
        known = !moves(parts[1]) && replace(0, upper);
        break;
      case ExprKind::Min:
      case ExprKind::Max:
        known = replace(0, upper) && replace(1, upper);
        break;
      case ExprKind::Select:
        if (!replace(1, upper) || !replace(2, upper)) return std::nullopt;
        return upper ? maxOf(parts[1], parts[2]) : minOf(parts[1], parts[2]);
      default:
        known = false;
    }
    return known ? std::optional(rebuild(expr, std::move(parts))) : std::nullopt;
  }

  const SymbolTest& varies_;
  std::unordered_map<Expr, bool> moves_;
  std::array<std::unordered_map<Expr, std::optional<Expr>>, 2> bounds_;
};

}  // namespace ranges

SINTER_DECL std::optional<Expr> upperBound(const Expr& expr, const SymbolTest& varies) {
  return ranges::Bounder(varies).bound(expr, true);
}

SINTER_DECL std::optional<Expr> lowerBound(const Expr& expr, const SymbolTest& varies) {
  return ranges::Bounder(varies).bound(expr, false);
}

SINTER_DECL bool provablyNonNegative(const Expr& expr) {
  if (expr->bounds.low >= 0) return true;
  // Only a symbolic extent can say more than the constant bounds have.
  const bool symbolic = expr.uses(SymbolKind::Size) || expr.uses(SymbolKind::Integer);
  if (expr->bounds.high < 0 || expr.isUniform() || !symbolic) return false;
  const std::optional<Expr> least = lowerBound(expr, isVariable);
  return least && (*least)->bounds.low >= 0;
}

}  // namespace sinter::detail
