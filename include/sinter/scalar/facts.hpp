#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "sinter/scalar/expr.hpp"
#include "sinter/scalar/number.hpp"
#include "sinter/scalar/tape.hpp"
#include "sinter/support/shape.hpp"

namespace sinter::detail {

/// What the symbols of one argument stand for.
struct ArgumentValues {
  Shape sizes = {}, strides = {};
  std::int64_t address = 0;
  Number number = {};  // of a scalar input
};

/// The only way in which planning and lowering learn about a call's arguments. Each answer is
/// recorded as a guard, so that the result serves exactly the calls for which every guard holds.
/// Ask no more than the code needs: each question can double the number of variants.
class Facts {
 public:
  explicit Facts(std::vector<ArgumentValues> arguments);
  Facts(const Facts&) = delete;
  Facts& operator=(const Facts&) = delete;

  /// The value in this call, with no guard: for messages, and for a hint that is then asked about.
  Number peekNumber(const Expr& uniform) const;
  std::int64_t peek(const Expr& uniform) const { return peekNumber(uniform).integer; }

  bool holds(const Expr& condition);
  bool divides(const Expr& divisor, const Expr& uniform);
  /// The exact value.
  std::int64_t value(const Expr& uniform);
  /// The largest power of two, up to `limit`, that divides `uniform`.
  std::int64_t powerOfTwoDividing(const Expr& uniform, std::int64_t limit);
  /// The least power of two that is at least `uniform`, clamped to the powers `low` and `high`.
  std::int64_t powerOfTwoAbove(const Expr& uniform, std::int64_t low, std::int64_t high);

  /// If two extents are equal in this call, `specialize` gives one expression for both from now on.
  void unify(const Expr& a, const Expr& b);

  /// `expr` in its simplest form for this class of calls. Sizes of 0 and 1 become constants and
  /// other sizes are known to be at least 2; a stride becomes 0, 1, -1 or a product of sizes where
  /// it is one; uniform choices (Min, Max, Select, Common, conditions) are made.
  Expr specialize(const Expr& expr);

  /// Whether `expr` is a multiple of the power of two `factor` for all values of its variables.
  bool alwaysMultiple(const Expr& expr, std::int64_t factor);

  /// `expr` with `lane`, a variable whose extent is a constant power of two, moved out of the
  /// divisions and conditions that this call's sizes keep it from affecting. With N a multiple of
  /// 4,
  /// `(4*i + lane) mod N` becomes `(4*i) mod N + lane`, and `4*i + lane < N` becomes `4*i < N`.
  Expr linearize(const Expr& expr, const Expr& lane);

  /// Conditions on the arguments, all true in this call.
  const std::vector<Expr>& guards() const { return guards_; }

 private:
  Number valueOf(const Symbol& symbol) const;
  Expr specializeNode(const Expr& node);
  Expr specializeSize(const Expr& size);
  Expr specializeStride(const Expr& stride);

  std::vector<ArgumentValues> arguments_;
  mutable Evaluator evaluator_;
  std::vector<Expr> guards_;
  std::unordered_map<Expr, bool> answers_;
  std::map<Symbol, Expr> unified_;
  Rewriter specializer_;
  /// By size: how many of the specializer's earliest results surely do not depend on it.
  std::map<Symbol, std::size_t> resultsBefore_;
};

}  // namespace sinter::detail
