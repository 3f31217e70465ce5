// Integer arithmetic on the host. As in kernels, it wraps, and division by 0 gives 0.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>

namespace sinter::detail {

constexpr std::int64_t wrappingAdd(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
constexpr std::int64_t wrappingMultiply(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}
constexpr std::int64_t truncQuotient(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  return b == -1 ? wrappingMultiply(a, -1) : a / b;
}
constexpr std::int64_t truncRemainder(std::int64_t a, std::int64_t b) {
  return b == 0 || b == -1 ? 0 : a % b;
}
constexpr std::int64_t floorRemainder(std::int64_t a, std::int64_t b) {
  const std::int64_t rest = truncRemainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
constexpr std::int64_t floorQuotient(std::int64_t a, std::int64_t b) {
  return truncQuotient(a, b) - (floorRemainder(a, b) == truncRemainder(a, b) ? 0 : 1);
}

/// For a count that is not negative and a size that is positive.
constexpr std::int64_t dividedUp(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

// The nearest powers of two, which are at least 1.
template <std::integral Integer>
constexpr Integer ceilPower(Integer count) {
  return static_cast<Integer>(std::bit_ceil<std::uint64_t>(std::max<Integer>(count, 1)));
}
template <std::integral Integer>
constexpr Integer floorPower(Integer count) {
  return static_cast<Integer>(std::bit_floor<std::uint64_t>(std::max<Integer>(count, 1)));
}

}  // namespace sinter::detail
