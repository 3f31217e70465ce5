#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

/// A bit for each axis of an iteration space.
using AxisSet = std::uint64_t;

constexpr AxisSet axisBit(int axis) { return AxisSet{1} << static_cast<unsigned>(axis); }
constexpr bool hasAxis(AxisSet axes, int axis) { return (axes & axisBit(axis)) != 0; }

/// The Index symbols of a space; 0 along an axis of extent 1.
std::vector<Expr> indicesOf(const std::vector<Expr>& extents);
/// The axes whose Index symbols `expr` uses.
AxisSet axesIn(const Expr& expr);
/// The distinct Data symbols in `expr`.
std::vector<Expr> dataIn(const Expr& expr);
/// The sum of strides[k] * index[k].
Expr dot(const std::vector<Expr>& strides, const std::vector<Expr>& index);
/// The offset just past the element of a tensor that lies highest in memory.
Expr endOffset(const std::vector<Expr>& strides, const std::vector<Expr>& sizes);
/// The strides of a dense tensor whose axes lie in memory in `order`, outermost first.
std::vector<Expr> denseStrides(const std::vector<Expr>& extents, const std::vector<int>& order);
std::vector<Expr> rowMajorStrides(const std::vector<Expr>& extents);

/// An expression over Index symbols, as `offset + dot(strides, index) + rest`.
struct Linear {
  std::vector<Expr> strides;  // uniform
  Expr offset;                // uniform
  Expr rest;                  // the terms that are neither

  Linear(const Expr& expr, int rank);
  bool isExact() const { return rest == 0; }
  Expr at(const std::vector<Expr>& index) const { return offset + dot(strides, index) + rest; }
  /// The axes with a stride.
  AxisSet axes() const;
};

/// Whether two uniform expressions are equal in this class of calls.
bool sameValue(Facts& facts, const Expr& a, const Expr& b);
/// Likewise at every point of a space.
bool sameEverywhere(Facts& facts, const Linear& a, const Linear& b);
/// `a / b`, where `b` is known to divide `a`.
Expr knownQuotient(Facts& facts, const Expr& a, const Expr& b);
/// Whether `a` is nearer to 0 than `b`.
bool smallerStride(Facts& facts, const Expr& a, const Expr& b);

/// A stride for each axis; nothing where it is not known.
using StrideList = std::vector<std::optional<Expr>>;
StrideList knownStrides(const Linear& form);

/// The axes, outermost first. Of the accesses that have a stride along both of two axes, the first
/// decides their order. An axis along which none has a stride keeps its place.
std::vector<int> orderByStrides(Facts& facts, int rank, const std::vector<StrideList>& accesses);

}  // namespace sinter::detail
