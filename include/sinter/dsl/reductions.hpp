#pragma once

#include <concepts>

#include "sinter/dsl/scalar.hpp"
#include "sinter/dsl/tensor_view.hpp"

// Without `axes` a reduction is over every axis; an empty list is a DefinitionError. `keepDims`
// leaves each reduced axis with extent 1. Narrow floats accumulate in Float32.

namespace sinter {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SINTER_REDUCTION(name)                                                  \
  TensorView name(const detail::Located<TensorView>& x);                        \
  TensorView name(const TensorView& x, const Axes& axes, bool keepDims = false, \
                  Location where = Location::current())
// NOLINTEND(bugprone-macro-parentheses)

SINTER_REDUCTION(sum);   // Bool and the integers give Int64
SINTER_REDUCTION(prod);  // likewise
SINTER_REDUCTION(mean);  // NaN over no elements
SINTER_REDUCTION(max);   // NaN wins; the axes may not be empty
SINTER_REDUCTION(min);   // likewise
SINTER_REDUCTION(any);
SINTER_REDUCTION(all);
SINTER_REDUCTION(logsumexp);

#undef SINTER_REDUCTION

/// The first index of the greatest element, or of a NaN, as Int64. Without an axis, the row-major
/// index.
TensorView argmax(const detail::Located<TensorView>& x);
TensorView argmax(const TensorView& x, int axis, bool keepDims = false,
                  Location where = Location::current());
TensorView argmin(const detail::Located<TensorView>& x);
TensorView argmin(const TensorView& x, int axis, bool keepDims = false,
                  Location where = Location::current());
template <std::same_as<bool> B>
TensorView argmax(const TensorView&, B) = delete;
template <std::same_as<bool> B>
TensorView argmin(const TensorView&, B) = delete;

/// The sum of squared distances from the mean, over the count less `correction`.
TensorView variance(const detail::Located<TensorView>& x);
TensorView variance(const TensorView& x, const Axes& axes, int correction = 1,
                    bool keepDims = false, Location where = Location::current());
template <std::same_as<bool> B>
TensorView variance(const TensorView&, const Axes&, B, bool = false) = delete;

/// Siblings: the mean and the sum of squared distances from it, in Float32 or Float64, and the
/// count as Int64.
struct WelfordResult {
  TensorView mean, m2, count;
};
WelfordResult welford(const TensorView& x, const Axes& axes, Location where = Location::current());

/// The maximum and the sum of exp(x - maximum), from one pass over `x`, in Float32 or Float64.
/// `max + log(sum)` is always the logsumexp: `sum` is 0 beside a maximum of -inf, as over no
/// elements, and inf beside one of inf. To schedule the reduction, schedule `max`.
struct MaxSumExpResult {
  TensorView max, sum;
};
MaxSumExpResult maxSumExp(const TensorView& x, const Axes& axes,
                          Location where = Location::current());

}  // namespace sinter
