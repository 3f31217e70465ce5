// Nodes: their digests, their constant bounds, and walks over them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_set>

#include "sinter/scalar/expr.hpp"
#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace nodes {

__extension__ using Wide = __int128;

SINTER_DECL std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
  return bits ^ (bits >> 31U);
}

SINTER_DECL std::pair<std::uint64_t, std::uint64_t> digestOf(const ExprNode& node) {
  std::uint64_t first = 0x243F6A8885A308D3ULL;
  std::uint64_t second = 0x13198A2E03707344ULL;
  const auto absorb = [&](auto word) {
    first = scramble(first + static_cast<std::uint64_t>(word));
    second = scramble(second + first + 0x9E3779B97F4A7C15ULL);
    std::swap(first, second);
  };
  absorb(node.kind);
  absorb(node.value);
  if (node.kind == ExprKind::Symbol) {
    absorb(node.symbol.kind);
    absorb(node.symbol.number);
    absorb(node.symbol.axis);
    absorb(node.bounds.low);
  }
  for (const Expr& operand : node.operands) {
    absorb(operand->digest.first);
    absorb(operand->digest.second);
  }
  for (const std::int64_t coefficient : node.coefficients) absorb(coefficient);
  return {first, second};
}

SINTER_DECL std::int64_t clamp(Wide value) {
  return static_cast<std::int64_t>(std::clamp<Wide>(value, Bounds::lowest, Bounds::highest));
}

SINTER_DECL bool unbounded(std::int64_t end) {
  return end == Bounds::lowest || end == Bounds::highest;
}

// A bound that overflows the wrong way says nothing, since the value may have wrapped.
SINTER_DECL Bounds checked(Bounds bounds) {
  return bounds.low == Bounds::highest || bounds.high == Bounds::lowest ? Bounds{} : bounds;
}

SINTER_DECL Bounds times(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({clamp(Wide{a.low} * b.low), clamp(Wide{a.low} * b.high),
                                        clamp(Wide{a.high} * b.low), clamp(Wide{a.high} * b.high)});
  return checked({low == -Bounds::highest ? Bounds::lowest : low, high});
}

SINTER_DECL Bounds plus(Bounds a, Bounds b) {
  const bool noLow = unbounded(a.low) || unbounded(b.low);
  const bool noHigh = unbounded(a.high) || unbounded(b.high);
  return checked({noLow ? Bounds::lowest : clamp(Wide{a.low} + b.low),
                  noHigh ? Bounds::highest : clamp(Wide{a.high} + b.high)});
}

SINTER_DECL Bounds quotient(Bounds a, Bounds divisor) {
  const std::int64_t least = std::max<std::int64_t>(divisor.low, 1);
  const std::int64_t most = std::max(divisor.high, least);
  return {unbounded(a.low) ? a.low : floorQuotient(a.low, a.low < 0 ? least : most),
          unbounded(a.high) ? a.high : floorQuotient(a.high, a.high < 0 ? most : least)};
}

SINTER_DECL Bounds hull(Bounds a, Bounds b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

SINTER_DECL Bounds boundsOf(const ExprNode& node) {
  const auto of = [&](int place) { return node.operands[place]->bounds; };
  const auto below = [](Bounds limit, std::int64_t low) {
    return unbounded(limit.high) ? limit.high : std::max(low, limit.high - 1);
  };
  Bounds bounds;
  switch (node.kind) {
    case ExprKind::Constant:
      return {node.value, node.value};
    case ExprKind::Symbol:
      if (node.operands.empty()) return node.bounds;
      return {node.bounds.low, below(of(0), node.bounds.low)};
    case ExprKind::Sum:
      bounds = {node.value, node.value};
      for (int k = 0; k < length(node.operands); ++k) {
        bounds = plus(bounds, times(of(k), {node.coefficients[k], node.coefficients[k]}));
      }
      return bounds;
    case ExprKind::Product:
      bounds = {1, 1};
      for (const Expr& factor : node.operands) bounds = times(bounds, factor->bounds);
      return bounds;
    case ExprKind::Div:
      return quotient(of(0), of(1));
    case ExprKind::Mod:
      return {0, std::min(below(of(1), 0), of(0).low >= 0 ? of(0).high : Bounds::highest)};
    case ExprKind::Min:
      return {std::min(of(0).low, of(1).low), std::min(of(0).high, of(1).high)};
    case ExprKind::Max:
      return {std::max(of(0).low, of(1).low), std::max(of(0).high, of(1).high)};
    case ExprKind::Xor:
      bounds = hull(of(0), of(1));
      if (bounds.low < 0) return {};
      return {0, static_cast<std::int64_t>(
                     std::bit_ceil(static_cast<std::uint64_t>(bounds.high) + 1) - 1)};
    case ExprKind::Abbreviation:
      return of(0);
    case ExprKind::Select:
      return hull(of(1), of(2));
    case ExprKind::Common:
      bounds = of(0);
      for (const Expr& extent : node.operands) bounds = hull(bounds, extent->bounds);
      return bounds;
    default:
      return node.kind >= ExprKind::NonNegative && node.kind <= ExprKind::RealAtMost ? Bounds{0, 1}
                                                                                     : bounds;
  }
}

SINTER_DECL Expr seal(ExprNode node) {
  if (node.kind == ExprKind::Symbol) {
    node.symbolKinds = 1U << static_cast<unsigned>(node.symbol.kind);
  }
  for (const Expr& operand : node.operands) {
    node.symbolKinds |= operand->symbolKinds;
    node.depth = std::max(node.depth, operand->depth + 1);
  }
  if (node.depth > maxExprDepth) {
    fail<LimitError>({}, concat("a scalar expression nests more than ", maxExprDepth, " deep"),
                     "compute it on the host and pass it as a scalar input");
  }
  node.digest = digestOf(node);
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

SINTER_DECL Expr newConstant(std::int64_t value) {
  return seal({.kind = ExprKind::Constant, .value = value, .bounds = {value, value}});
}

SINTER_DECL void visitNodes(const Expr& expr, bool onlyVarying, std::unordered_set<Expr>& seen,
                            const std::function<void(const Expr&)>& visit) {
  if ((onlyVarying && expr.isUniform()) || !seen.insert(expr).second) return;
  if (expr.kind() != ExprKind::Symbol) {
    for (const Expr& operand : expr->operands) visitNodes(operand, onlyVarying, seen, visit);
  }
  visit(expr);
}

}  // namespace nodes

SINTER_DECL Expr::Expr() : Expr(ofInteger(0)) {}

SINTER_DECL Expr Expr::ofInteger(std::int64_t value) {
  // Never freed, so that expressions can be made during shutdown.
  static const auto* const common =
      new std::array{nodes::newConstant(-1), nodes::newConstant(0), nodes::newConstant(1)};
  if (value < -1 || value > 1) return nodes::newConstant(value);
  // Held without a count, so that threads do not contend for one.
  return Expr({std::shared_ptr<const ExprNode>(), (*common)[value + 1].node_.get()});
}

SINTER_DECL std::optional<std::int64_t> Expr::constant() const {
  return kind() == ExprKind::Constant ? std::optional(node_->value) : std::nullopt;
}

SINTER_DECL bool Expr::isReal() const {
  return (kind() >= ExprKind::RealConstant && kind() <= ExprKind::RealRsqrt) ||
         (kind() == ExprKind::Symbol && node_->symbol.kind == SymbolKind::Real);
}

SINTER_DECL bool Expr::isUniform() const {
  return node_->symbolKinds < 1U << static_cast<unsigned>(SymbolKind::Index);
}

SINTER_DECL bool Expr::uses(SymbolKind kind) const {
  return ((node_->symbolKinds >> static_cast<unsigned>(kind)) & 1U) != 0;
}

SINTER_DECL Expr makeExpr(ExprNode node) {
  node.bounds = nodes::boundsOf(node);
  if (node.bounds.low == node.bounds.high) return node.bounds.low;
  return nodes::seal(std::move(node));
}

SINTER_DECL bool isVariable(const Symbol& symbol) { return symbol.kind >= SymbolKind::Index; }

SINTER_DECL Expr argumentSymbol(SymbolKind kind, int number, int axis) {
  return makeExpr({.kind = ExprKind::Symbol,
                   .symbol = {kind, number, axis},
                   .bounds = {.low = kind == SymbolKind::Size ? 0 : Bounds::lowest}});
}

SINTER_DECL Expr variable(SymbolKind kind, int number, const Expr& extent, std::int64_t low) {
  return makeExpr({.kind = ExprKind::Symbol,
                   .symbol = {kind, number, 0},
                   .operands = {extent},
                   .bounds = {.low = low}});
}

SINTER_DECL Expr realConstant(double value) {
  return makeExpr({.kind = ExprKind::RealConstant, .value = std::bit_cast<std::int64_t>(value)});
}

SINTER_DECL Expr rebuild(const Expr& expr, std::vector<Expr> operands) {
  if (operands == expr->operands) return expr;
  switch (expr.kind()) {
    case ExprKind::Symbol:
      return variable(expr->symbol.kind, expr->symbol.number, operands[0], expr->bounds.low);
    case ExprKind::Sum: {
      Polynomial sum(expr->value);
      for (int k = 0; k < length(operands); ++k) sum.add(operands[k], expr->coefficients[k]);
      return sum.build();
    }
    case ExprKind::Product:
      return productOf(operands);
    case ExprKind::Abbreviation:
      return abbreviated(operands[0]);
    case ExprKind::Div:
      return floorDiv(operands[0], operands[1]);
    case ExprKind::Mod:
      return floorMod(operands[0], operands[1]);
    case ExprKind::Min:
      return minOf(operands[0], operands[1]);
    case ExprKind::Max:
      return maxOf(operands[0], operands[1]);
    case ExprKind::Xor:
      return bitXor(operands[0], operands[1]);
    case ExprKind::Select:
      return select(operands[0], operands[1], operands[2]);
    case ExprKind::Common:
      return commonExtent(operands);
    case ExprKind::TruncDiv:
      return truncDiv(operands[0], operands[1]);
    case ExprKind::TruncMod:
      return truncMod(operands[0], operands[1]);
    case ExprKind::NonNegative:
      return lessEqual(0, operands[0]);
    case ExprKind::Zero:
      return equal(operands[0], 0);
    case ExprKind::NonZero:
      return negation(equal(operands[0], 0));
    case ExprKind::And:
      return allOf(operands);
    case ExprKind::Or:
      return anyOf(operands);
    case ExprKind::RealAtMost:
      return realAtMost(operands[0], operands[1]);
    default:
      return realOperation(expr.kind(), std::move(operands));
  }
}

SINTER_DECL Expr Rewriter::operator()(const Expr& expr) {
  if (expr.kind() == ExprKind::Constant || (onlyVarying_ && expr.isUniform())) return expr;
  if (const auto found = done_.find(expr); found != done_.end()) return found->second;
  std::vector<Expr> operands;
  operands.reserve(expr->operands.size());
  for (const Expr& operand : expr->operands) operands.push_back((*this)(operand));
  Expr result = rule_(expr, std::move(operands));
  if (done_.emplace(expr, result).second) order_.push_back(expr);
  return result;
}

SINTER_DECL void Rewriter::forgetAfter(std::size_t count) {
  for (; order_.size() > count; order_.pop_back()) done_.erase(order_.back());
}

SINTER_DECL Rewriter::Rewriter(std::function<Expr(const Expr&)> rule)
    : rule_([rule = std::move(rule)](const Expr& node, const std::vector<Expr>& operands) {
        // A node that simplifies to one of its operands has been through the rule already.
        const bool leaf = node.kind() == ExprKind::Symbol;
        const Expr rebuilt = rebuild(node, operands);
        return !leaf && contains(operands, rebuilt) ? rebuilt : rule(rebuilt);
      }) {}

SINTER_DECL Rewriter Rewriter::ofSymbols(std::function<std::optional<Expr>(const Symbol&)> value) {
  return Rewriter(
      NodeRule([value = std::move(value)](const Expr& node, std::vector<Expr> operands) {
        if (node.kind() == ExprKind::Symbol) {
          if (std::optional<Expr> replacement = value(node->symbol)) return *std::move(replacement);
        }
        return rebuild(node, std::move(operands));
      }));
}

SINTER_DECL Rewriter Rewriter::ofVaryingNodes(std::function<Expr(const Expr&)> rule) {
  Rewriter rewriter(std::move(rule));
  rewriter.onlyVarying_ = true;
  return rewriter;
}

SINTER_DECL Rewriter
Rewriter::ofVariables(std::function<std::optional<Expr>(const Symbol&)> value) {
  Rewriter rewriter = ofSymbols(std::move(value));
  rewriter.onlyVarying_ = true;
  return rewriter;
}

SINTER_DECL Expr substitute(const Expr& expr, SymbolKind kind, const std::vector<Expr>& values) {
  if (!expr.uses(kind)) return expr;
  const auto rewriter = isVariable({kind}) ? Rewriter::ofVariables : Rewriter::ofSymbols;
  return rewriter([&](const Symbol& symbol) {
    return symbol.kind == kind ? std::optional(values.at(symbol.number)) : std::nullopt;
  })(expr);
}

SINTER_DECL Expr substitute(const Expr& expr, const Symbol& symbol, const Expr& value) {
  if (!expr.uses(symbol.kind)) return expr;
  const auto rewriter = isVariable(symbol) ? Rewriter::ofVariables : Rewriter::ofSymbols;
  return rewriter([&](const Symbol& found) {
    return found == symbol ? std::optional(value) : std::nullopt;
  })(expr);
}

SINTER_DECL void forEachNode(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  std::unordered_set<Expr> seen;
  nodes::visitNodes(expr, false, seen, visit);
}

SINTER_DECL void forEachVaryingNode(const Expr& expr,
                                    const std::function<void(const Expr&)>& visit) {
  std::unordered_set<Expr> seen;
  nodes::visitNodes(expr, true, seen, visit);
}

SINTER_DECL bool dependsOn(const Expr& expr, const Symbol& symbol) {
  if (!expr.uses(symbol.kind)) return false;
  bool found = false;
  const auto walk = isVariable(symbol) ? forEachVaryingNode : forEachNode;
  walk(expr, [&](const Expr& node) {
    found = found || (node.kind() == ExprKind::Symbol && node->symbol == symbol);
  });
  return found;
}

}  // namespace sinter::detail
