// Sums and products, kept as expanded polynomials so that equal ones are one expression.
#pragma once

#include <algorithm>
#include <utility>

#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {
namespace polynomials {

// Past these sizes a product stays unexpanded, so that repeated squaring cannot blow up.
inline constexpr int mostTerms = 256;
inline constexpr int mostFactors = 32;
// Most sums then need one allocation.
inline constexpr int usualTerms = 8;
// A running total is abbreviated past this many terms.
inline constexpr int mostSpelledTerms = 16;

SINTER_DECL void collect(std::vector<Term>& terms) {
  std::ranges::sort(terms, {}, &Term::monomial);
  for (int k = 1; k < length(terms); ++k) {
    if (terms[k].monomial != terms[k - 1].monomial) continue;
    terms[k].coefficient =
        wrappingAdd(terms[k].coefficient, std::exchange(terms[k - 1].coefficient, 0));
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
}

SINTER_DECL Expr monomialOf(std::vector<Expr> factors) {
  if (factors.empty()) return 1;
  if (factors.size() == 1) return factors[0];
  std::ranges::sort(factors);
  return makeExpr({.kind = ExprKind::Product, .operands = std::move(factors)});
}

SINTER_DECL Expr multiplyMonomials(const Expr& a, const Expr& b) {
  std::vector<Expr> factors = factorsOf(a);
  const std::vector<Expr> more = factorsOf(b);
  if (length(factors) + length(more) > mostFactors) return monomialOf({a, b});
  factors.insert(factors.end(), more.begin(), more.end());
  return monomialOf(std::move(factors));
}

SINTER_DECL bool hasTerm(const std::vector<Term>& terms, const Term& wanted) {
  return std::ranges::any_of(terms, [&](const Term& term) {
    return term.monomial == wanted.monomial && term.coefficient == wanted.coefficient;
  });
}

/// Rewrites one `k * d * (x / d) + k * (x mod d)` as `k * x`: a merged axis whose parts are
/// adjacent in memory needs no division.
SINTER_DECL bool rejoin(Polynomial& sum) {
  if (sum.terms.size() < 2) return false;
  for (const Term& term : sum.terms) {
    const ExprKind kind = term.monomial.kind();
    if (kind != ExprKind::Mod && kind != ExprKind::Product) continue;
    const std::vector<Expr> factors = factorsOf(term.monomial);
    for (int place = 0; place < length(factors); ++place) {
      const Expr& rest = factors[place];
      if (rest.kind() != ExprKind::Mod) continue;
      std::vector<Expr> others = factors;
      others.erase(others.begin() + place);
      const Expr scale = monomialOf(std::move(others)) * term.coefficient;
      const Expr whole = scale * rest.operand(1) * floorDiv(rest.operand(0), rest.operand(1));
      const Polynomial wanted(whole);
      const auto present = [&](const Term& part) { return hasTerm(sum.terms, part); };
      if (wanted.terms.empty() || !std::ranges::all_of(wanted.terms, present)) continue;
      const Term taken = term;
      sum.add(taken.monomial, -taken.coefficient);
      sum.add(whole, -1);
      sum.add(scale * rest.operand(0), 1);
      return true;
    }
  }
  return false;
}

/// Spells out one abbreviation whose terms mostly cancel, as between two steps of a running total.
SINTER_DECL bool cancelAbbreviation(Polynomial& sum) {
  if (length(sum.terms) <= mostSpelledTerms / 2) return false;
  for (const Term& term : sum.terms) {
    if (term.monomial.kind() != ExprKind::Abbreviation) continue;
    const auto isShared = [&](const Expr& monomial) {
      return std::ranges::binary_search(sum.terms, monomial, {}, &Term::monomial);
    };
    const std::vector<Expr>& inner = term.monomial.operand(0)->operands;
    if (2 * std::ranges::count_if(inner, isShared) < length(inner)) continue;
    Polynomial spelled = sum;
    spelled.add(term.monomial, wrappingMultiply(term.coefficient, -1));
    spelled.add(term.monomial.operand(0), term.coefficient);
    collect(spelled.terms);
    if (spelled.terms.size() >= sum.terms.size()) continue;
    sum = std::move(spelled);
    return true;
  }
  return false;
}

SINTER_DECL Expr built(Polynomial sum) {
  do {
    collect(sum.terms);
  } while (rejoin(sum) || cancelAbbreviation(sum));
  if (sum.terms.empty()) return sum.constant;
  if (sum.terms.size() == 1 && sum.constant == 0 && sum.terms[0].coefficient == 1) {
    return sum.terms[0].monomial;
  }
  ExprNode node{.kind = ExprKind::Sum, .value = sum.constant};
  node.operands.reserve(sum.terms.size());
  node.coefficients.reserve(sum.terms.size());
  for (Term& term : sum.terms) {
    node.operands.push_back(std::move(term.monomial));
    node.coefficients.push_back(term.coefficient);
  }
  return makeExpr(std::move(node));
}

/// `a + scale * b`
SINTER_DECL Expr combined(const Expr& a, const Expr& b, std::int64_t scale) {
  Polynomial sum(a);
  sum.add(b, scale);
  return built(std::move(sum));
}

}  // namespace polynomials

SINTER_DECL void Polynomial::add(const Expr& expr, std::int64_t scale) {
  if (expr.kind() != ExprKind::Constant) terms.reserve(polynomials::usualTerms);
  if (expr.kind() != ExprKind::Constant && expr.kind() != ExprKind::Sum) {
    return terms.push_back({expr, scale});
  }
  constant = wrappingAdd(constant, wrappingMultiply(expr->value, scale));
  for (int k = 0; k < length(expr->operands); ++k) {
    terms.push_back({expr.operand(k), wrappingMultiply(expr->coefficients[k], scale)});
  }
}

SINTER_DECL Expr Polynomial::build() const { return polynomials::built(*this); }

SINTER_DECL std::vector<Expr> factorsOf(const Expr& monomial) {
  if (monomial.kind() == ExprKind::Product) return monomial->operands;
  return monomial == 1 ? std::vector<Expr>() : std::vector{monomial};
}

SINTER_DECL std::optional<Expr> exactQuotient(const Expr& a, const Expr& b) {
  if (a == b) return 1;
  const Polynomial divisor(b);
  if (length(divisor.terms) + (divisor.constant == 0 ? 0 : 1) != 1) return std::nullopt;
  const Term unit = divisor.terms.empty() ? Term{1, divisor.constant} : divisor.terms[0];
  Polynomial dividend(a);
  if (dividend.constant != 0) dividend.terms.push_back({1, dividend.constant});
  Polynomial quotient;
  for (const Term& term : dividend.terms) {
    if (truncRemainder(term.coefficient, unit.coefficient) != 0) return std::nullopt;
    std::vector<Expr> factors = factorsOf(term.monomial);
    for (const Expr& factor : factorsOf(unit.monomial)) {
      const int place = indexOf(factors, factor);
      if (place < 0) return std::nullopt;
      factors.erase(factors.begin() + place);
    }
    quotient.add(polynomials::monomialOf(std::move(factors)),
                 truncQuotient(term.coefficient, unit.coefficient));
  }
  return quotient.build();
}

SINTER_DECL std::optional<Multiples> splitAt(const Expr& expr, std::int64_t unit) {
  const Polynomial whole(expr);
  Polynomial multiple;
  Polynomial small(whole.constant);
  for (const Term& term : whole.terms) {
    if (term.coefficient % unit == 0) {
      multiple.terms.push_back({term.monomial, term.coefficient / unit});
    } else {
      small.terms.push_back(term);
    }
  }
  const Expr rest = small.build();
  const auto [low, high] = rest->bounds;
  if (low == Bounds::lowest || high == Bounds::highest) return std::nullopt;
  multiple.constant = floorQuotient(low, unit);
  if (multiple.constant != floorQuotient(high, unit)) return std::nullopt;
  return Multiples{multiple.build(), rest - wrappingMultiply(multiple.constant, unit)};
}

SINTER_DECL Expr operator+(const Expr& a, const Expr& b) {
  if (a == 0) return b;
  return b == 0 ? a : polynomials::combined(a, b, 1);
}

SINTER_DECL Expr operator-(const Expr& a, const Expr& b) { return polynomials::combined(a, b, -1); }

SINTER_DECL Expr operator-(const Expr& a) { return Expr(0) - a; }

SINTER_DECL Expr operator*(const Expr& a, const Expr& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  const Polynomial left(a);
  const Polynomial right(b);
  if (std::min(length(left.terms), length(right.terms)) > 1 &&
      length(left.terms) * length(right.terms) > polynomials::mostTerms) {
    return polynomials::monomialOf({a, b});
  }
  Polynomial product;
  product.add(b, left.constant);
  for (const Term& first : left.terms) {
    product.add(first.monomial, wrappingMultiply(first.coefficient, right.constant));
    for (const Term& second : right.terms) {
      product.add(polynomials::multiplyMonomials(first.monomial, second.monomial),
                  wrappingMultiply(first.coefficient, second.coefficient));
    }
  }
  return polynomials::built(std::move(product));
}

SINTER_DECL Expr sumOf(const std::vector<Expr>& terms) {
  Polynomial sum;
  for (const Expr& term : terms) sum.add(term, 1);
  return polynomials::built(std::move(sum));
}

SINTER_DECL Expr abbreviated(const Expr& total) {
  const bool isLong =
      total.kind() == ExprKind::Sum && length(total->operands) > polynomials::mostSpelledTerms;
  // Each abbreviation nests deeper, which must not bring a plain sum to the limit.
  if (!isLong || !total.isUniform() || total->depth > maxExprDepth / 2) return total;
  return makeExpr({.kind = ExprKind::Abbreviation, .operands = {total}});
}

SINTER_DECL Expr productOf(const std::vector<Expr>& factors) {
  Expr product = 1;
  for (const Expr& factor : factors) product = product * factor;
  return product;
}

}  // namespace sinter::detail
