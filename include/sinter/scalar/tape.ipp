#pragma once

#include <bit>
#include <cmath>

#include "sinter/scalar/polynomial.hpp"
#include "sinter/scalar/tape.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {
namespace tapes {

SINTER_DECL double applyReal(ExprKind kind, double a, double b) {
  switch (kind) {
    case ExprKind::RealAdd:
      return a + b;
    case ExprKind::RealSub:
      return a - b;
    case ExprKind::RealMul:
      return a * b;
    case ExprKind::RealDiv:
      return a / b;
    case ExprKind::RealMod:
      return std::fmod(a, b);
    case ExprKind::RealNeg:
      return -a;
    default:
      return 1 / std::sqrt(a);
  }
}

inline std::int64_t apply(ExprKind kind, std::int64_t a, std::int64_t b, std::int64_t c) {
  switch (kind) {
    case ExprKind::Sum:
      return wrappingAdd(a, wrappingMultiply(b, c));
    case ExprKind::Product:
      return wrappingMultiply(a, b);
    case ExprKind::Div:
      return b > 0 ? floorQuotient(a, b) : 0;
    case ExprKind::Mod:
      return b > 0 ? floorRemainder(a, b) : 0;
    case ExprKind::Min:
      return std::min(a, b);
    case ExprKind::Max:
      return std::max(a, b);
    case ExprKind::Xor:
      return a ^ b;
    case ExprKind::Select:
      return a != 0 ? b : c;
    case ExprKind::Common:
      return a == 1 ? b : a;
    case ExprKind::TruncDiv:
      return truncQuotient(a, b);
    case ExprKind::TruncMod:
      return truncRemainder(a, b);
    case ExprKind::NonNegative:
      return a >= 0 ? 1 : 0;
    case ExprKind::Zero:
      return a == 0 ? 1 : 0;
    case ExprKind::NonZero:
      return a != 0 ? 1 : 0;
    case ExprKind::And:
      return a & b;
    case ExprKind::Or:
      return a | b;
    case ExprKind::RealAtMost:
      return std::bit_cast<double>(a) <= std::bit_cast<double>(b) ? 1 : 0;
    case ExprKind::RealConstant:  // as a step, the conversion of an integer
      return std::bit_cast<std::int64_t>(static_cast<double>(a));
    default:
      return std::bit_cast<std::int64_t>(
          applyReal(kind, std::bit_cast<double>(a), std::bit_cast<double>(b)));
  }
}

}  // namespace tapes

SINTER_DECL int Tape::newSlot(std::int64_t initial) {
  initial_.push_back(initial);
  return slotCount() - 1;
}

SINTER_DECL int Tape::step(ExprKind kind, int a, int b, int c) {
  steps_.push_back({kind, newSlot(0), a, b, c});
  return steps_.back().result;
}

SINTER_DECL int Tape::add(const Expr& expr) {
  if (const auto found = slots_.find(expr); found != slots_.end()) return found->second;
  const int slot = addNode(expr);
  return slots_[expr] = slot;
}

SINTER_DECL int Tape::addReal(const Expr& expr) {
  return expr.isReal() ? add(expr) : step(ExprKind::RealConstant, add(expr));
}

SINTER_DECL int Tape::addNode(const Expr& expr) {
  const ExprKind kind = expr.kind();
  if (kind == ExprKind::Constant || kind == ExprKind::RealConstant) return newSlot(expr->value);
  if (kind == ExprKind::Symbol) return symbols_.emplace_back(expr->symbol, newSlot(0)).second;
  if (kind == ExprKind::Abbreviation) return add(expr.operand(0));
  std::vector<int> slots;
  for (const Expr& operand : expr->operands) {
    slots.push_back(expr.isReal() || kind == ExprKind::RealAtMost ? addReal(operand)
                                                                  : add(operand));
  }
  if (kind == ExprKind::Select) return step(kind, slots[0], slots[1], slots[2]);
  if (kind == ExprKind::Sum) {
    int sum = add(expr->value);
    for (int k = 0; k < length(slots); ++k) {
      sum = step(kind, sum, slots[k], add(expr->coefficients[k]));
    }
    return sum;
  }
  int result = slots.size() == 1 ? step(kind, slots[0]) : slots[0];
  for (int k = 1; k < length(slots); ++k) result = step(kind, result, slots[k]);
  return result;
}

SINTER_DECL void Tape::compute(std::span<std::int64_t> slots, std::size_t firstStep) const {
  for (const Step& next : std::span(steps_).subspan(firstStep)) {
    slots[next.result] = tapes::apply(next.kind, slots[next.a], slots[next.b], slots[next.c]);
  }
}

SINTER_DECL Expr realAtMost(const Expr& a, const Expr& b) {
  const Expr condition = makeExpr({.kind = ExprKind::RealAtMost, .operands = {a, b}});
  return condition->symbolKinds == 0 ? Expr(evaluate(condition, {}).integer) : condition;
}

SINTER_DECL Number Evaluator::operator()(const Expr& expr) {
  if (expr.constant()) return expr->value;
  const int slot = tape_.add(expr);
  slots_.insert(slots_.end(), tape_.initial_.begin() + length(slots_), tape_.initial_.end());
  for (; symbolsDone_ < tape_.symbols_.size(); ++symbolsDone_) {
    const auto& [symbol, place] = tape_.symbols_[symbolsDone_];
    const Number value = valueOf_(symbol);
    slots_[place] = symbol.kind == SymbolKind::Real ? std::bit_cast<std::int64_t>(value.asReal())
                                                    : value.integer;
  }
  tape_.compute(slots_, std::exchange(stepsDone_, tape_.steps_.size()));
  return expr.isReal() ? Number(std::bit_cast<double>(slots_[slot])) : Number(slots_[slot]);
}

SINTER_DECL Number evaluate(const Expr& expr, const std::function<Number(const Symbol&)>& valueOf) {
  return Evaluator(valueOf)(expr);
}

SINTER_DECL Expr realOperation(ExprKind kind, std::vector<Expr> operands) {
  const Expr result = makeExpr({.kind = kind, .operands = std::move(operands)});
  return result->symbolKinds == 0 ? realConstant(evaluate(result, {}).real) : result;
}

}  // namespace sinter::detail
