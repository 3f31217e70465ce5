#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sinter/scalar/expr.hpp"
#include "sinter/scalar/number.hpp"

namespace sinter::detail {

/// Many expressions as one straight-line program over 64-bit slots, for a call's hot path. A real
/// value is kept as the bits of its double. Division by zero gives 0.
class Tape {
 public:
  /// Returns the slot that will hold `expr`'s value. Shared parts are computed once.
  int add(const Expr& expr);

  int slotCount() const { return static_cast<int>(initial_.size()); }
  /// The symbols that the expressions use, with their slots.
  const std::vector<std::pair<Symbol, int>>& symbols() const { return symbols_; }

  /// Fills `slots`, of slotCount() values, asking `valueOf(symbol)` for each symbol's bits.
  template <class ValueOf>
  void run(std::span<std::int64_t> slots, ValueOf valueOf) const {
    std::copy(initial_.begin(), initial_.end(), slots.begin());
    for (const auto& [symbol, slot] : symbols_) slots[slot] = valueOf(symbol);
    compute(slots);
  }

 private:
  template <class Archive, class Described>
  friend class VariantFields;  // saves and loads it
  friend class Evaluator;

  struct Step {
    ExprKind kind;
    int result, a, b, c;  // a sum is a + b * c
  };
  int newSlot(std::int64_t initial);
  int step(ExprKind kind, int a, int b = 0, int c = 0);
  int addReal(const Expr& expr);
  int addNode(const Expr& expr);
  void compute(std::span<std::int64_t> slots, std::size_t firstStep = 0) const;

  std::vector<std::int64_t> initial_;
  std::vector<std::pair<Symbol, int>> symbols_;
  std::vector<Step> steps_;
  std::unordered_map<Expr, int> slots_;
};

/// The values of expressions, given each symbol's. What they share is computed once.
class Evaluator {
 public:
  explicit Evaluator(std::function<Number(const Symbol&)> valueOf) : valueOf_(std::move(valueOf)) {}

  Number operator()(const Expr& expr);

 private:
  std::function<Number(const Symbol&)> valueOf_;
  Tape tape_;
  std::vector<std::int64_t> slots_;
  std::size_t symbolsDone_ = 0, stepsDone_ = 0;
};

/// One expression's value, given each symbol's.
Number evaluate(const Expr& expr, const std::function<Number(const Symbol&)>& valueOf);

}  // namespace sinter::detail
