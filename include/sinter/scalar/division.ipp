// Quotients and remainders. Every rule holds for any dividend, since division rounds down.
#pragma once

#include <numeric>

#include "sinter/scalar/polynomial.hpp"

namespace sinter::detail {
namespace division {

SINTER_DECL bool inRange(const Expr& value, const Expr& extent) {
  return value == 0 || (provablyNonNegative(value) && provablyNonNegative(extent - 1 - value));
}

/// Gathers the terms of `a` that visibly hold `unit`. Where that is a sum, one term stands for it.
SINTER_DECL Multiples multiplesOf(const Expr& a, const Expr& unit) {
  const Polynomial divisor(unit);
  const Expr lead =
      divisor.terms.empty() ? unit : divisor.terms[0].monomial * divisor.terms[0].coefficient;
  const Polynomial dividend(a);
  std::vector<Expr> parts = {exactQuotient(dividend.constant, lead).value_or(0)};
  for (const Term& term : dividend.terms) {
    parts.push_back(exactQuotient(term.monomial * term.coefficient, lead).value_or(0));
  }
  const Expr multiple = sumOf(parts);
  if (multiple == 0) return {0, a};
  const Expr rest = a - multiple * unit;
  if (lead != unit && rest != -1 && !inRange(rest, unit)) return {0, a};
  return {multiple, rest};
}

/// `a` as `multiple * unit + rest` with 0 <= rest < unit, for a proper factor `unit` of a divisor.
struct Scaled {
  Expr unit;
  Multiples parts;
};

SINTER_DECL std::optional<Scaled> commonFactor(const Expr& a, const Expr& divisor) {
  const Polynomial form(divisor);
  if (form.terms.size() > 1 || (!form.terms.empty() && form.constant != 0)) return std::nullopt;
  const Term whole = form.terms.empty() ? Term{1, form.constant} : form.terms[0];
  if (whole.coefficient <= 0) return std::nullopt;
  for (const Term& term : Polynomial(a).terms) {
    const std::int64_t unit = std::gcd(term.coefficient % whole.coefficient, whole.coefficient);
    if (unit == 1) continue;
    if (const auto parts = splitAt(a, unit)) return Scaled{unit, *parts};
  }
  for (const Expr& unit : factorsOf(whole.monomial)) {
    if (unit == divisor || unit->bounds.low < 0) continue;
    const Multiples parts = multiplesOf(a, unit);
    if (parts.multiple != 0 && inRange(parts.rest, unit)) return Scaled{unit, parts};
  }
  return std::nullopt;
}

struct Result {
  Expr quotient, remainder;
};

SINTER_DECL Result divide(const Expr& a, const Expr& divisor);

SINTER_DECL Result unsimplified(const Expr& a, const Expr& divisor) {
  return {makeExpr({.kind = ExprKind::Div, .operands = {a, divisor}}),
          makeExpr({.kind = ExprKind::Mod, .operands = {a, divisor}})};
}

/// For a dividend with no visible multiple of the divisor.
SINTER_DECL Result divideRest(const Expr& a, const Expr& divisor) {
  if (inRange(a, divisor)) return {0, a};
  if (a == -1 || inRange(a + divisor, divisor)) return {-1, a + divisor};
  if (const auto scaled = commonFactor(a, divisor)) {
    const Result inner = divide(scaled->parts.multiple, *exactQuotient(divisor, scaled->unit));
    return {inner.quotient, inner.remainder * scaled->unit + scaled->parts.rest};
  }
  if (a.kind() == ExprKind::Mod) {
    if (const auto times = exactQuotient(a.operand(1), divisor)) {
      const Result inner = divide(a.operand(0), divisor);
      return {floorMod(inner.quotient, *times), inner.remainder};
    }
  }
  Result result = unsimplified(a, divisor);
  const Polynomial form(a);
  if (form.terms.size() == 1 && form.terms[0].coefficient == 1 &&
      form.terms[0].monomial.kind() == ExprKind::Div) {
    const Expr& nested = form.terms[0].monomial;
    const Expr both = nested.operand(1) * divisor;
    const bool overflows = both.constant() && exactQuotient(both, divisor) != nested.operand(1);
    if (!overflows) {
      result.quotient = floorDiv(nested.operand(0) + nested.operand(1) * form.constant, both);
    }
  }
  return result;
}

SINTER_DECL Result divide(const Expr& a, const Expr& divisor) {
  if (divisor == 1) return {a, 0};
  if (divisor->bounds.high <= 0 || a == 0) return {0, 0};
  if (a.constant() && divisor.constant()) {
    return {floorQuotient(a->value, divisor->value), floorRemainder(a->value, divisor->value)};
  }
  const Multiples parts = multiplesOf(a, divisor);
  if (parts.multiple == 0) return divideRest(a, divisor);
  const Result rest =
      parts.rest.constant() ? divide(parts.rest, divisor) : divideRest(parts.rest, divisor);
  // Dividing what may be negative costs more, so do not make such a dividend from a plain one.
  if (!rest.quotient.constant() && a->bounds.low >= 0 && parts.rest->bounds.low < 0) {
    return unsimplified(a, divisor);
  }
  return {parts.multiple + rest.quotient, rest.remainder};
}

SINTER_DECL bool roundsDown(const Expr& a, const Expr& divisor) {
  return a->bounds.low >= 0 && divisor->bounds.low > 0;
}

}  // namespace division

SINTER_DECL Expr floorDiv(const Expr& a, const Expr& divisor) {
  return division::divide(a, divisor).quotient;
}

SINTER_DECL Expr floorMod(const Expr& a, const Expr& divisor) {
  return division::divide(a, divisor).remainder;
}

SINTER_DECL Expr ceilDiv(const Expr& a, const Expr& divisor) {
  return floorDiv(a + divisor - 1, divisor);
}

SINTER_DECL Expr roundUp(const Expr& a, const Expr& multiple) {
  return ceilDiv(a, multiple) * multiple;
}

SINTER_DECL Expr truncDiv(const Expr& a, const Expr& divisor) {
  if (a.constant() && divisor.constant()) return truncQuotient(a->value, divisor->value);
  if (divisor == 1 || division::roundsDown(a, divisor)) return floorDiv(a, divisor);
  return makeExpr({.kind = ExprKind::TruncDiv, .operands = {a, divisor}});
}

SINTER_DECL Expr truncMod(const Expr& a, const Expr& divisor) {
  if (a.constant() && divisor.constant()) return truncRemainder(a->value, divisor->value);
  if (divisor == 1 || division::roundsDown(a, divisor)) return floorMod(a, divisor);
  return makeExpr({.kind = ExprKind::TruncMod, .operands = {a, divisor}});
}

}  // namespace sinter::detail
