#pragma once

#include <algorithm>
#include <unordered_set>

#include "sinter/scalar/polynomial.hpp"
#include "sinter/segment/axis_runs.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {
namespace axis_runs {

/// Every linear combination of indices within some expressions.
struct Combinations {
  std::vector<Linear> forms;
  AxisSet multiplied = 0;  // axes whose index is multiplied by something that varies

  Combinations(const std::vector<Expr*>& expressions, int rank) {
    std::vector<Expr> pending;
    pending.reserve(expressions.size());
    for (const Expr* expr : expressions) pending.push_back(*expr);
    std::unordered_set<Expr> seen;
    while (!pending.empty()) {
      const Expr expr = pending.back();
      pending.pop_back();
      if (!expr.uses(SymbolKind::Index) || !seen.insert(expr).second) continue;
      forms.emplace_back(expr, rank);
      for (const Term& term : Polynomial(forms.back().rest).terms) {
        for (const Expr& factor : factorsOf(term.monomial)) {
          if (factor.kind() == ExprKind::Symbol) multiplied |= axesIn(factor);
          pending.insert(pending.end(), factor->operands.begin(), factor->operands.end());
        }
      }
    }
  }
};

}  // namespace axis_runs

SINTER_DECL AxisSet JoinedSpace::carry(AxisSet old) const {
  AxisSet carried = 0;
  for (int axis = 0; axis < length(newAxis); ++axis) {
    if (hasAxis(old, axis)) carried |= axisBit(newAxis[axis]);
  }
  return carried;
}

SINTER_DECL JoinedSpace joinAxes(Facts& facts, const std::vector<Expr>& extents,
                                 const std::vector<int>& order,
                                 const std::vector<Expr*>& expressions,
                                 const std::vector<AxisSet>& sets) {
  const int rank = length(extents);
  const axis_runs::Combinations used(expressions, rank);
  const auto joins = [&](int outer, int inner) {
    const auto together = [&](AxisSet set) { return hasAxis(set, outer) == hasAxis(set, inner); };
    const auto alike = [&](const Linear& form) { return together(form.axes()); };
    const auto continues = [&](const Linear& form) {
      return sameValue(facts, form.strides[outer], form.strides[inner] * extents[inner]);
    };
    return !hasAxis(used.multiplied, outer) && !hasAxis(used.multiplied, inner) &&
           std::ranges::all_of(sets, together) && std::ranges::all_of(used.forms, alike) &&
           std::ranges::all_of(used.forms, continues);
  };

  JoinedSpace space{{}, std::vector<Expr>(rank), std::vector<int>(rank)};
  std::vector<int> innermost;
  for (int place = 0; place < rank; ++place) {
    const int axis = order[place];
    if (place == 0 || !joins(order[place - 1], axis)) {
      space.extents.emplace_back(1);
      innermost.push_back(axis);
    }
    space.extents.back() = space.extents.back() * extents[axis];
    innermost.back() = axis;
    space.newAxis[axis] = length(innermost) - 1;
  }
  const std::vector<Expr> index = indicesOf(space.extents);
  for (int axis = 0; axis < length(index); ++axis) space.oldIndex[innermost[axis]] = index[axis];
  return space;
}

}  // namespace sinter::detail
