#pragma once

#include <algorithm>

#include "sinter/scalar/facts.hpp"
#include "sinter/scalar/polynomial.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {

SINTER_DECL Facts::Facts(std::vector<ArgumentValues> arguments)
    : arguments_(std::move(arguments)),
      evaluator_([this](const Symbol& symbol) { return valueOf(symbol); }),
      specializer_([this](const Expr& node) { return specializeNode(node); }) {}

SINTER_DECL Number Facts::valueOf(const Symbol& symbol) const {
  invariant(!isVariable(symbol) && symbol.number < length(arguments_),
            "a fact was asked of something that is no argument");
  const ArgumentValues& argument = arguments_[symbol.number];
  if (symbol.kind == SymbolKind::Size) return argument.sizes[symbol.axis];
  if (symbol.kind == SymbolKind::Stride) return argument.strides[symbol.axis];
  return symbol.kind == SymbolKind::Address ? Number(argument.address) : argument.number;
}

SINTER_DECL Number Facts::peekNumber(const Expr& uniform) const { return evaluator_(uniform); }

SINTER_DECL bool Facts::holds(const Expr& condition) {
  if (condition.constant()) return condition != 0;
  if (const auto known = answers_.find(condition); known != answers_.end()) return known->second;
  const bool answer = peek(condition) != 0;
  guards_.push_back(answer ? condition : negation(condition));
  return answers_[condition] = answer;
}

SINTER_DECL bool Facts::divides(const Expr& divisor, const Expr& uniform) {
  return holds(equal(floorMod(uniform, divisor), 0));
}

SINTER_DECL std::int64_t Facts::value(const Expr& uniform) {
  const std::int64_t exact = peek(uniform);
  holds(equal(uniform, exact));
  return exact;
}

SINTER_DECL std::int64_t Facts::powerOfTwoDividing(const Expr& uniform, std::int64_t limit) {
  const std::int64_t exact = peek(uniform);
  std::int64_t power = 1;
  while (power * 2 <= limit && exact % (power * 2) == 0) power *= 2;
  divides(power, uniform);
  if (power * 2 <= limit) divides(power * 2, uniform);
  return power;
}

SINTER_DECL std::int64_t Facts::powerOfTwoAbove(const Expr& uniform, std::int64_t low,
                                                std::int64_t high) {
  const std::int64_t exact = peek(uniform);
  std::int64_t power = low;
  while (power < high && power < exact) power *= 2;
  if (power < high) holds(lessEqual(uniform, power));
  if (power > low) holds(less(power / 2, uniform));
  return power;
}

SINTER_DECL void Facts::unify(const Expr& a, const Expr& b) {
  if (a == b || !holds(equal(a, b))) return;
  Expr kept = specialize(a);
  Expr dropped = specialize(b);
  const auto replaceable = [](const Expr& size, const Expr& other) {
    return size.kind() == ExprKind::Symbol && size->symbol.kind == SymbolKind::Size &&
           !dependsOn(other, size->symbol);
  };
  // Keeping the earlier argument's symbol keeps chains of replacements short.
  if (replaceable(kept, dropped) &&
      (!replaceable(dropped, kept) || dropped->symbol < kept->symbol)) {
    std::swap(kept, dropped);
  }
  if (!replaceable(dropped, kept)) return;
  unified_.insert_or_assign(dropped->symbol, kept);
  specializer_.forgetAfter(resultsBefore_[dropped->symbol]);
}

SINTER_DECL Expr Facts::specialize(const Expr& expr) { return specializer_(expr); }

SINTER_DECL Expr Facts::specializeNode(const Expr& node) {
  if (node.kind() == ExprKind::Select && node.operand(0).isUniform()) {
    return node.operand(holds(node.operand(0)) ? 1 : 2);
  }
  if (!node.isUniform()) return node;
  if (isCondition(node)) return holds(node);
  switch (node.kind()) {
    case ExprKind::Symbol:
      if (node->symbol.kind == SymbolKind::Size) return specializeSize(node);
      return node->symbol.kind == SymbolKind::Stride ? specializeStride(node) : node;
    case ExprKind::Min:
    case ExprKind::Max: {
      const bool firstIsLess = holds(lessEqual(node.operand(0), node.operand(1)));
      return node.operand(firstIsLess == (node.kind() == ExprKind::Min) ? 0 : 1);
    }
    case ExprKind::Common:
      for (const Expr& extent : node->operands) {
        if (!holds(equal(extent, 1))) return extent;
      }
      return 1;
    default:
      return node;
  }
}

SINTER_DECL Expr Facts::specializeSize(const Expr& size) {
  const Symbol symbol = size->symbol;
  std::size_t& before = resultsBefore_.try_emplace(symbol, specializer_.remembered()).first->second;
  before = std::min(before, specializer_.remembered());
  if (const auto found = unified_.find(symbol); found != unified_.end()) {
    return specialize(found->second);
  }
  const Expr raw = argumentSymbol(SymbolKind::Size, symbol.number, symbol.axis);
  if (!holds(lessEqual(2, raw))) return value(raw);
  return makeExpr({.kind = ExprKind::Symbol, .symbol = symbol, .bounds = {.low = 2}});
}

SINTER_DECL Expr Facts::specializeStride(const Expr& stride) {
  const int number = stride->symbol.number;
  const int axis = stride->symbol.axis;
  const auto sizeOf = [&](int k) { return argumentSymbol(SymbolKind::Size, number, k); };
  const auto strideOf = [&](int k) { return argumentSymbol(SymbolKind::Stride, number, k); };
  if (!holds(lessEqual(2, sizeOf(axis)))) return 0;

  const ArgumentValues& argument = arguments_[number];
  std::vector<std::pair<Expr, Expr>> forms;  // a value, and what must also hold to use it
  for (const int unit : {0, 1, -1}) forms.emplace_back(unit, 1);
  for (int k = 0; k < length(argument.sizes); ++k) {
    if (k != axis) forms.emplace_back(strideOf(k) * sizeOf(k), lessEqual(2, sizeOf(k)));
  }
  for (const auto& [form, usable] : forms) {
    const Expr fits = allOf({equal(stride, form), usable});
    if (peek(fits) != 0 && holds(fits)) return specialize(form);
  }
  // So that a dense argument never gets the code made for this one.
  for (const auto& [form, usable] : forms) holds(allOf({equal(stride, form), usable}));
  return stride;
}

SINTER_DECL bool Facts::alwaysMultiple(const Expr& expr, std::int64_t factor) {
  if (factor == 1) return true;
  if (expr.isUniform()) return divides(factor, expr);
  const auto multiple = [&](const Expr& part) { return alwaysMultiple(part, factor); };
  switch (expr.kind()) {
    case ExprKind::Mod:
    case ExprKind::Min:
    case ExprKind::Max:
    case ExprKind::Xor:
      return std::ranges::all_of(expr->operands, multiple);
    case ExprKind::Select:
      return multiple(expr.operand(1)) && multiple(expr.operand(2));
    case ExprKind::Sum:
    case ExprKind::Product:
      break;
    default:
      return false;
  }
  // Each product of variables has a uniform multiplier.
  const Polynomial form(expr);
  std::map<std::vector<Expr>, Polynomial> multipliers;
  multipliers[{}].constant = form.constant;
  for (const Term& term : form.terms) {
    std::vector<Expr> varying;
    Expr fixed = term.coefficient;
    for (const Expr& part : factorsOf(term.monomial)) {
      if (part.isUniform()) {
        fixed = fixed * part;
      } else {
        varying.push_back(part);
      }
    }
    multipliers[varying].add(fixed, 1);
  }
  return std::ranges::all_of(multipliers, [&](const auto& entry) {
    const Expr fixed = entry.second.build();
    if (divides(factor, fixed)) return true;
    const std::int64_t visible = fixed.constant() ? fixed->value & -fixed->value : 1;
    return std::ranges::any_of(
        entry.first, [&](const Expr& part) { return alwaysMultiple(part, factor / visible); });
  });
}

SINTER_DECL Expr Facts::linearize(const Expr& expr, const Expr& lane) {
  if (lane.kind() != ExprKind::Symbol || !dependsOn(expr, lane->symbol)) return expr;
  const std::int64_t lanes = lane.operand(0)->value;
  return Rewriter::ofVaryingNodes([&](const Expr& node) {
    const ExprKind kind = node.kind();
    if (kind != ExprKind::Div && kind != ExprKind::Mod && kind != ExprKind::NonNegative)
      return node;
    const Expr& value = node.operand(0);
    const int place = indexOf(value->operands, lane);
    const bool falling =
        value.kind() == ExprKind::Sum && place >= 0 && value->coefficients[place] < 0;
    // The value runs over [base, base + lanes), which must not straddle a boundary.
    const Expr step = falling ? lanes - 1 - lane : lane;
    const Expr base = value - step;
    if (dependsOn(base, lane->symbol)) return node;
    if (kind != ExprKind::NonNegative && !alwaysMultiple(node.operand(1), lanes)) return node;
    if (!alwaysMultiple(base, lanes)) return node;
    if (kind == ExprKind::NonNegative) return lessEqual(0, base + lanes - 1);
    return kind == ExprKind::Div ? floorDiv(base, node.operand(1))
                                 : floorMod(base, node.operand(1)) + step;
  })(expr);
}

}  // namespace sinter::detail
