#pragma once

#include <optional>
#include <vector>

#include "sinter/scalar/expr.hpp"
#include "sinter/support/integers.hpp"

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

}  // namespace sinter::detail
