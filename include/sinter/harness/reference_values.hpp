#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "sinter/harness/reference.hpp"

// The arithmetic of the reference evaluator. Each floating element carries the interval of what a
// kernel may hold for it, and each operation maps intervals to an interval.

namespace sinter::detail::reference {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

inline Estimate exactly(double value) { return {value, value, value}; }
inline Estimate undetermined(double value) { return {value, -infinity, infinity}; }
inline bool isUndetermined(const Estimate& x) { return x.low == -infinity && x.high == infinity; }
inline bool isNan(const Estimate& x) { return std::isnan(x.low); }
/// Down to the sign of a zero.
inline bool isExact(const Estimate& x) {
  return std::bit_cast<std::uint64_t>(x.low) == std::bit_cast<std::uint64_t>(x.high);
}
/// What either may be, with the value of `a`.
Estimate either(const Estimate& a, const Estimate& b);

/// The limits and the rounding of a floating type.
struct Precision {
  explicit Precision(DataType type);

  double rounded(double x) const;
  /// Widens `x` for a result that may or may not be rounded to this type: a narrow intermediate
  /// can stay wide, and a product can be fused with a sum.
  Estimate settled(Estimate x) const;

  DataType type;
  int digits;
  double epsilon, leastNormal, least, greatest;
};

/// An operand at every point of an operation; one element stands for all of them.
struct Column {
  const Expected* values = nullptr;
  std::size_t step = 1;

  bool isReal() const { return isFloating(values->dtype); }
  const Estimate& real(std::size_t point) const { return values->reals[point * step]; }
  std::int64_t integer(std::size_t point) const { return values->integers[point * step]; }
  bool unknown(std::size_t point) const { return values->unknown[point * step] != 0; }
};

/// `count` zeros.
Expected zeros(DataType type, std::size_t count);
void setExactly(Expected& to, std::size_t element, Number value);
void setUndetermined(Expected& to, std::size_t element);
void copyElement(Expected& to, std::size_t element, const Expected& from, std::size_t source);

/// After an explicit cast.
Expected converted(const Expected& from, DataType type);

/// `op` at `count` points. `approximate` allows the error of Accuracy::Narrow.
Expected evaluatePointwise(Op op, const std::vector<Column>& operands, DataType type,
                           std::size_t count, bool approximate);

/// The value of the lowest bit that is set in a finite `x` other than 0.
double quantumOf(double x);
/// In any order, with each step rounded to `held`.
Estimate sumOf(const std::vector<Estimate>& terms, const Precision& held);
Estimate productOf(const std::vector<Estimate>& factors, const Precision& held);

/// Merges the `points` of `slots` into element `element` of `results`, in any order.
void evaluateReduction(Reducer reducer, std::span<const Column> slots,
                       std::span<const std::size_t> points, std::span<Expected> results,
                       std::size_t element);

}  // namespace sinter::detail::reference
