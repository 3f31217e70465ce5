#pragma once

#include <algorithm>

#include "sinter/harness/reference_values.hpp"
#include "sinter/ir/host_math.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL Number Expected::value(std::size_t element) const {
  return reals.empty() ? Number(integers[element]) : Number(reals[element].value);
}

SINTER_DECL bool Expected::isDetermined(std::size_t element) const {
  return reals.empty() ? unknown[element] == 0 : !reference::isUndetermined(reals[element]);
}

SINTER_DECL double Expected::bound(std::size_t element) const {
  if (!isDetermined(element)) return reference::infinity;
  if (reals.empty()) return 0;
  const Estimate& x = reals[element];
  return std::fmax(std::fmax(x.high - x.value, x.value - x.low), 0);
}

SINTER_DECL bool Expected::matches(std::size_t element, Number actual) const {
  if (!isDetermined(element)) return true;
  if (reals.empty()) return !actual.floating && actual.integer == integers[element];
  const Estimate& x = reals[element];
  if (reference::isNan(x)) return std::isnan(actual.asReal());
  return x.low <= actual.asReal() && actual.asReal() <= x.high;
}

SINTER_DECL std::string Expected::describe(std::size_t element) const {
  if (!isDetermined(element)) return "undetermined";
  if (reals.empty()) return concat(integers[element]);
  const Estimate& x = reals[element];
  return bound(element) == 0 ? concat(x.value)
                             : concat(x.value, " (from ", x.low, " to ", x.high, ")");
}

namespace reference {

SINTER_DECL Estimate either(const Estimate& a, const Estimate& b) {
  if (isNan(a) || isNan(b)) return isNan(a) && isNan(b) ? a : undetermined(a.value);
  return {a.value, host_math::minimum(a.low, b.low), host_math::maximum(a.high, b.high)};
}

SINTER_DECL Precision::Precision(DataType type)
    : type(type),
      digits(info(type).fractionBits + 1),
      epsilon(std::ldexp(1.0, 1 - digits)),
      leastNormal(std::ldexp(1.0, 2 - (1 << (info(type).exponentBits - 1)))),
      least(leastNormal * epsilon),
      greatest(type == DataType::Float8E4M3 ? 448 : (2 - epsilon) * (2 / leastNormal)) {}

SINTER_DECL double Precision::rounded(double x) const {
  if (type == DataType::Float64) return x;
  x = static_cast<float>(x);
  if (type == DataType::Float32 || std::isnan(x)) return x;
  if (std::isfinite(x)) {
    // Beside `shift` the spacing of doubles is this type's spacing at x.
    const auto binade =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & 0x7ff0000000000000U);
    const double shift = (binade > leastNormal ? binade : leastNormal) * epsilon * 0x1.8p52;
    x = std::copysign((x + shift) - shift, x);
  }
  if (std::fabs(x) <= greatest) return x;
  return type == DataType::Float8E4M3 ? notANumber : std::copysign(infinity, x);
}

SINTER_DECL Estimate Precision::settled(Estimate x) const {
  if (isNan(x) || type == DataType::Float64) return x;
  for (const double end : {x.low, x.high}) {
    const double single = static_cast<float>(end);
    const double stored = rounded(end);
    if (std::isnan(stored)) return undetermined(x.value);
    x.low = std::min({x.low, single, stored});
    x.high = std::max({x.high, single, stored});
  }
  return x;
}

SINTER_DECL Expected zeros(DataType type, std::size_t count) {
  Expected result{.dtype = type};
  if (isFloating(type)) {
    result.reals.resize(count);
  } else {
    result.integers.resize(count);
    result.unknown.resize(count);
  }
  return result;
}

SINTER_DECL void setExactly(Expected& to, std::size_t element, Number value) {
  if (to.reals.empty()) {
    to.integers[element] = value.integer;
  } else {
    to.reals[element] = exactly(value.asReal());
  }
}

SINTER_DECL void setUndetermined(Expected& to, std::size_t element) {
  if (to.reals.empty()) {
    to.unknown[element] = 1;
  } else {
    to.reals[element] = undetermined(to.reals[element].value);
  }
}

SINTER_DECL void copyElement(Expected& to, std::size_t element, const Expected& from,
                             std::size_t source) {
  if (to.reals.empty()) {
    to.integers[element] = from.integers[source];
    to.unknown[element] = from.unknown[source];
  } else {
    to.reals[element] = from.reals[source];
  }
}

SINTER_DECL Estimate roundedEnds(const Estimate& x, const Precision& precision) {
  if (isUndetermined(x)) return x;
  const Estimate result = {precision.rounded(x.value), precision.rounded(x.low),
                           precision.rounded(x.high)};
  if (!std::isnan(result.low) && !std::isnan(result.high)) return result;
  const bool allNan =
      std::isnan(result.low) && std::isnan(result.high) && (x.low < 0) == (x.high < 0);
  return allNan ? exactly(notANumber) : undetermined(result.value);
}

SINTER_DECL void convertReals(const Expected& from, Expected& to) {
  if (isFloating(to.dtype)) {
    // Where the type that holds the value stays or grows, a kernel does nothing.
    if (!isNarrowFloat(to.dtype) && sizeOf(to.dtype) >= sizeOf(from.dtype)) {
      to.reals = from.reals;
      return;
    }
    const Precision precision(to.dtype);
    for (std::size_t k = 0; k < from.size(); ++k)
      to.reals[k] = roundedEnds(from.reals[k], precision);
    return;
  }
  for (std::size_t k = 0; k < from.size(); ++k) {
    const Estimate& x = from.reals[k];
    to.integers[k] = convert(x.low, to.dtype).integer;
    if (isExact(x) || x.low == x.high) continue;
    const bool steps = to.dtype == DataType::Bool ? x.low <= 0 && x.high >= 0
                                                  : convert(x.low, DataType::Int64).integer !=
                                                        convert(x.high, DataType::Int64).integer;
    if (!steps) continue;
    to.integers[k] = convert(x.value, to.dtype).integer;
    to.unknown[k] = 1;
  }
}

SINTER_DECL Expected converted(const Expected& from, DataType type) {
  Expected to = zeros(type, from.size());
  to.sizes = from.sizes;
  if (isFloating(from.dtype)) {
    convertReals(from, to);
    return to;
  }
  for (std::size_t k = 0; k < from.size(); ++k) {
    setExactly(to, k, convert(from.integers[k], type));
    if (from.unknown[k] == 0) continue;
    if (from.dtype == DataType::Bool && isFloating(type)) {
      to.reals[k] = {to.reals[k].value, 0, 1};
    } else {
      setUndetermined(to, k);
    }
  }
  return to;
}

}  // namespace reference
}  // namespace sinter::detail
