#pragma once

#include <cstdint>

#include "sinter/scalar/data_type.hpp"
#include "sinter/support/location.hpp"
#include "sinter/support/shape.hpp"

namespace sinter {

/// A tensor without its memory. Strides count elements, and may be negative or zero.
struct TensorSpec {
  DataType dtype;
  Shape sizes;
  Shape strides = {};  // none: row-major
  int alignment = 16;  // of the first element, in bytes; for planning only

  bool operator==(const TensorSpec&) const = default;
};

namespace detail {

/// Returns `spec` with its strides filled in. Throws ArgumentError for a negative size or strides
/// of another rank, and LimitError where a count of elements or bytes would overflow.
TensorSpec checkedSpec(const TensorSpec& spec, Location where);

// The rest take sizes and strides that checkedSpec has passed.

Shape rowMajorStrides(const Shape& sizes);
std::int64_t elementCount(const Shape& sizes);
/// Ignores the strides of size-1 axes.
bool isRowMajor(const Shape& sizes, const Shape& strides);

/// The elements reached lie in [begin, end), counted from the first element. None: [0, 0).
struct OffsetRange {
  std::int64_t begin = 0, end = 0;
  std::int64_t size() const { return end - begin; }
};
OffsetRange offsetRange(const Shape& sizes, const Shape& strides);

/// Whether two indices reach one element. A layout whose axes interleave so intricately that a
/// bounded search cannot tell counts as overlapping.
bool overlapsItself(const Shape& sizes, const Shape& strides);

}  // namespace detail
}  // namespace sinter
