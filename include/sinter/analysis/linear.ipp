#pragma once

#include <algorithm>
#include <numeric>

#include "sinter/analysis/linear.hpp"
#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {
namespace linear_forms {

SINTER_DECL bool isSymbol(const Expr& expr, SymbolKind kind) {
  return expr.kind() == ExprKind::Symbol && expr->symbol.kind == kind;
}

SINTER_DECL bool hasStride(const StrideList& strides, int axis) {
  return strides[axis] && *strides[axis] != 0;
}

SINTER_DECL bool liesInside(Facts& facts, int a, int b, const std::vector<StrideList>& accesses) {
  for (const StrideList& strides : accesses) {
    if (!hasStride(strides, a) || !hasStride(strides, b)) continue;
    if (smallerStride(facts, *strides[a], *strides[b])) return true;
    if (smallerStride(facts, *strides[b], *strides[a])) return false;
  }
  return false;
}

}  // namespace linear_forms

SINTER_DECL std::vector<Expr> indicesOf(const std::vector<Expr>& extents) {
  std::vector<Expr> index;
  for (const Expr& extent : extents) {
    index.push_back(extent == 1 ? Expr(0) : variable(SymbolKind::Index, length(index), extent));
  }
  return index;
}

SINTER_DECL AxisSet axesIn(const Expr& expr) {
  AxisSet axes = 0;
  if (!expr.uses(SymbolKind::Index)) return axes;
  forEachVaryingNode(expr, [&](const Expr& node) {
    if (linear_forms::isSymbol(node, SymbolKind::Index)) axes |= axisBit(node->symbol.number);
  });
  return axes;
}

SINTER_DECL std::vector<Expr> dataIn(const Expr& expr) {
  std::vector<Expr> found;
  if (!expr.uses(SymbolKind::Data)) return found;
  forEachVaryingNode(expr, [&](const Expr& node) {
    if (linear_forms::isSymbol(node, SymbolKind::Data)) found.push_back(node);
  });
  return found;
}

SINTER_DECL Expr dot(const std::vector<Expr>& strides, const std::vector<Expr>& index) {
  std::vector<Expr> terms;
  for (int axis = 0; axis < length(strides); ++axis) {
    if (strides[axis] != 0 && index[axis] != 0) terms.push_back(strides[axis] * index[axis]);
  }
  return sumOf(terms);
}

SINTER_DECL Expr endOffset(const std::vector<Expr>& strides, const std::vector<Expr>& sizes) {
  Expr end = 1;
  for (int axis = 0; axis < length(strides); ++axis) {
    end = end + maxOf(0, strides[axis] * (sizes[axis] - 1));
  }
  return end;
}

SINTER_DECL std::vector<Expr> denseStrides(const std::vector<Expr>& extents,
                                           const std::vector<int>& order) {
  std::vector<Expr> strides(extents.size());
  Expr stride = 1;
  for (int place = length(order) - 1; place >= 0; --place) {
    strides[order[place]] = stride;
    if (extents[order[place]] != 0) stride = stride * extents[order[place]];
  }
  return strides;
}

SINTER_DECL std::vector<Expr> rowMajorStrides(const std::vector<Expr>& extents) {
  std::vector<int> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  return denseStrides(extents, order);
}

SINTER_DECL Linear::Linear(const Expr& expr, int rank) : strides(rank) {
  const Polynomial form(expr);
  offset = form.constant;
  for (const Term& term : form.terms) {
    std::vector<Expr> fixed = {term.coefficient};
    std::vector<Expr> varying;
    for (const Expr& factor : factorsOf(term.monomial)) {
      (factor.isUniform() ? fixed : varying).push_back(factor);
    }
    if (varying.empty()) {
      offset = offset + productOf(fixed);
    } else if (varying.size() == 1 && linear_forms::isSymbol(varying[0], SymbolKind::Index)) {
      Expr& stride = strides[varying[0]->symbol.number];
      stride = stride + productOf(fixed);
    } else {
      rest = rest + term.monomial * term.coefficient;
    }
  }
}

SINTER_DECL AxisSet Linear::axes() const {
  AxisSet found = 0;
  for (int axis = 0; axis < length(strides); ++axis) {
    if (strides[axis] != 0) found |= axisBit(axis);
  }
  return found;
}

SINTER_DECL bool sameValue(Facts& facts, const Expr& a, const Expr& b) {
  return a == b || facts.holds(equal(a, b));
}

SINTER_DECL bool sameEverywhere(Facts& facts, const Linear& a, const Linear& b) {
  if (a.rest != b.rest) return false;
  for (int axis = 0; axis < length(a.strides); ++axis) {
    if (!sameValue(facts, a.strides[axis], b.strides[axis])) return false;
  }
  return sameValue(facts, a.offset, b.offset);
}

SINTER_DECL Expr knownQuotient(Facts& facts, const Expr& a, const Expr& b) {
  if (const std::optional<Expr> visible = exactQuotient(a, b)) return *visible;
  return sameValue(facts, a, b) ? Expr(1) : floorDiv(a, b);
}

SINTER_DECL bool smallerStride(Facts& facts, const Expr& a, const Expr& b) {
  const auto magnitude = [&](const Expr& stride) {
    return facts.holds(lessEqual(0, stride)) ? stride : -stride;
  };
  const Expr first = magnitude(a);
  return facts.holds(less(first, magnitude(b)));
}

SINTER_DECL StrideList knownStrides(const Linear& form) {
  StrideList strides(form.strides.begin(), form.strides.end());
  const AxisSet unknown = axesIn(form.rest);
  for (int axis = 0; axis < length(strides); ++axis) {
    if (hasAxis(unknown, axis)) strides[axis].reset();
  }
  return strides;
}

SINTER_DECL std::vector<int> orderByStrides(Facts& facts, int rank,
                                            const std::vector<StrideList>& accesses) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> places = order;
  std::erase_if(places, [&](int axis) {
    return std::ranges::none_of(
        accesses, [&](const StrideList& list) { return linear_forms::hasStride(list, axis); });
  });
  std::vector<int> left = places;
  const auto isInnermost = [&](int axis) {
    return std::ranges::none_of(left, [&](int other) {
      return other != axis && linear_forms::liesInside(facts, other, axis, accesses);
    });
  };
  while (!left.empty()) {
    const auto found = std::find_if(left.rbegin(), left.rend(), isInnermost);
    const int innermost = found == left.rend() ? left.back() : *found;
    order[places[left.size() - 1]] = innermost;
    std::erase(left, innermost);
  }
  return order;
}

}  // namespace sinter::detail
