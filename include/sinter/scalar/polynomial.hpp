#pragma once

#include <optional>
#include <vector>

#include "sinter/scalar/expr.hpp"

namespace sinter::detail {

struct Term {
  Expr monomial;  // neither a constant nor a sum
  std::int64_t coefficient;
};

/// An integer expression taken apart, for the simplifier.
struct Polynomial {
  std::int64_t constant = 0;
  std::vector<Term> terms;

  Polynomial() = default;
  explicit Polynomial(const Expr& expr) { add(expr, 1); }
  void add(const Expr& expr, std::int64_t scale);
  Expr build() const;
};

/// A product's operands; none for the constant 1; anything else alone.
std::vector<Expr> factorsOf(const Expr& monomial);

/// `a / b`, where `b` is a product of constants and factors that `a` visibly has in every term.
std::optional<Expr> exactQuotient(const Expr& a, const Expr& b);

/// An expression as `multiple * unit + rest`.
struct Multiples {
  Expr multiple, rest;
};
/// Writes `expr` so that 0 <= rest < unit, if constant bounds show a way.
std::optional<Multiples> splitAt(const Expr& expr, std::int64_t unit);

constexpr std::int64_t wrappingAdd(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
constexpr std::int64_t wrappingMultiply(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}
constexpr std::int64_t truncQuotient(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  return b == -1 ? wrappingMultiply(a, -1) : a / b;
}
constexpr std::int64_t truncRemainder(std::int64_t a, std::int64_t b) {
  return b == 0 || b == -1 ? 0 : a % b;
}
constexpr std::int64_t floorRemainder(std::int64_t a, std::int64_t b) {
  const std::int64_t rest = truncRemainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
constexpr std::int64_t floorQuotient(std::int64_t a, std::int64_t b) {
  return truncQuotient(a, b) - (floorRemainder(a, b) == truncRemainder(a, b) ? 0 : 1);
}

}  // namespace sinter::detail
