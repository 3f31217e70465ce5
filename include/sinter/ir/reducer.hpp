#pragma once

#include <cstdint>

namespace sinter::detail {

/// An associative way to merge tuples. Each member of the tuple is a *slot*, with one operand and
/// one result, so that a second stage merges the results of a first with the same reducer.
enum class Reducer : std::uint8_t {
  Sum,
  Product,
  Max,
  Min,
  Any,
  All,
  Welford,    // (mean, m2, count); an element is (x, 0, 1)
  ArgMax,     // (value, index); an element is (x, its index)
  ArgMin,     // likewise
  MaxSumExp,  // (m, the sum of exp(x - m)); an element is (x, 1)
};

constexpr int slotCount(Reducer reducer) {
  if (reducer == Reducer::Welford) return 3;
  return reducer > Reducer::Welford ? 2 : 1;
}

}  // namespace sinter::detail
