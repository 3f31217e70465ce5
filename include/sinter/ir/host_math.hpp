#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "sinter/support/integers.hpp"

// The meaning of those operations that take more than a line, in Float64 and Int64.

namespace sinter::detail::host_math {

using Integer = std::int64_t;
using Unsigned = std::uint64_t;

inline Integer negate(Integer a) { return wrappingMultiply(a, -1); }

inline Integer power(Integer base, Integer exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Integer result = 1;
  for (auto bits = static_cast<Unsigned>(exponent); bits != 0; bits /= 2) {
    if (bits % 2 != 0) result = wrappingMultiply(result, base);
    base = wrappingMultiply(base, base);
  }
  return result;
}

inline Integer shiftLeft(Integer a, Integer count) {
  return count < 0 || count > 63 ? 0 : static_cast<Integer>(static_cast<Unsigned>(a) << count);
}
inline Integer shiftRight(Integer a, Integer count) {
  return a >> (count < 0 || count > 63 ? 63 : count);
}

inline double floorRemainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
inline double floorDivide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double whole =
      std::nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return whole == 0 ? std::copysign(0.0, a / b) : whole;
}

/// NaN wins, and 0 is greater than -0.
inline double maximum(double a, double b) {
  return a > b || std::isnan(a) || (a == b && std::signbit(b)) ? a : b;
}
inline double minimum(double a, double b) { return -maximum(-a, -b); }

inline double lerp(double from, double to, double weight) {
  return std::fabs(weight) < 0.5 ? from + weight * (to - from) : to - (to - from) * (1 - weight);
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double normalCdf(double x) { return 0.5 * std::erfc(-x / std::numbers::sqrt2); }
inline double geluSlope(double x) {
  return normalCdf(x) + x * std::exp(-0.5 * x * x) / std::sqrt(2 * std::numbers::pi);
}

/// geluTanh(x) is x * sigmoid(geluLogit(x)).
inline double geluLogit(double x) { return 1.5957691216057308 * x * (1 + 0.044715 * x * x); }
inline double geluTanhSlope(double x) {
  const double logit = geluLogit(x);
  const double rate = 1.5957691216057308 * (1 + 3 * 0.044715 * std::fmin(x * x, 1e4));
  return sigmoid(logit) + sigmoid(logit) * sigmoid(-logit) * x * rate;
}

}  // namespace sinter::detail::host_math
