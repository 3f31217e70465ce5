#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "sinter/runtime/layout.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace layouts {

/// Leaves room to add two counts of bytes, and to negate one.
inline constexpr std::int64_t byteLimit = std::int64_t{1} << 61;

[[noreturn]] SINTER_DECL void failTooLarge(const TensorSpec& spec, Location where) {
  fail<LimitError>(where,
                   concat("a ", toString(spec.dtype), " tensor of sizes ", toString(spec.sizes),
                          spec.strides.empty() ? "" : " and strides " + toString(spec.strides),
                          " is too large: the limit is 2^61 bytes"),
                   "check the sizes and strides");
}

SINTER_DECL void checkSizes(const TensorSpec& spec, Location where) {
  // Empty axes count as 1 here, so that any product of some sizes is safe too.
  std::int64_t bytes = sizeOf(spec.dtype);
  for (const std::int64_t size : spec.sizes) {
    if (size < 0) {
      fail<ArgumentError>(where, concat("the sizes ", toString(spec.sizes), " hold a negative one"),
                          "give each axis its real size; `dynamic` is for a fusion's inputs");
    }
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes) ||
        bytes > byteLimit) {
      failTooLarge(spec, where);
    }
  }
}

SINTER_DECL void checkStrides(const TensorSpec& spec, Location where) {
  if (spec.strides.size() != spec.sizes.size()) {
    fail<ArgumentError>(where,
                        concat("the sizes ", toString(spec.sizes), " and the strides ",
                               toString(spec.strides), " differ in rank"),
                        "give one stride for each axis, or none for row-major");
  }
  std::int64_t room = byteLimit / sizeOf(spec.dtype);
  for (std::size_t axis = 0; axis < spec.sizes.size(); ++axis) {
    if (spec.sizes[axis] <= 1) continue;
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(spec.sizes[axis] - 1, spec.strides[axis], &reach) || reach > room ||
        reach < -room) {
      failTooLarge(spec, where);
    }
    room -= std::abs(reach);
  }
}

/// Looks for steps along the axes, not all zero, whose strides add up to nothing.
class CollisionSearch {
 public:
  CollisionSearch(const Shape& sizes, const Shape& strides) {
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] == 1) continue;
      const Axis added = {std::abs(strides[axis]), sizes[axis] - 1};
      int place = count_++;
      for (; place > 0 && axes_[place - 1].stride > added.stride; --place) {
        axes_[place] = axes_[place - 1];
      }
      axes_[place] = added;
    }
    for (int axis = 1; axis < count_; ++axis) {
      const Axis& inner = axes_[axis - 1];
      axes_[axis].innerReach = inner.innerReach + inner.stride * inner.steps;
    }
  }

  bool found() { return count_ > 0 && (axes_[0].stride == 0 || reaches(count_ - 1, 0, false)); }

 private:
  struct Axis {
    std::int64_t stride = 0, steps = 0;
    std::int64_t innerReach = 0;  // how far the axes of smaller stride go together
  };

  bool reaches(int outermost, std::int64_t distance, bool moved) {
    if (outermost < 0) return moved && distance == 0;
    const Axis& axis = axes_[outermost];
    // By symmetry the first step taken is forwards.
    const std::int64_t low =
        std::max(moved ? -axis.steps : 0, (distance - axis.innerReach) / axis.stride);
    const std::int64_t high = std::min(axis.steps, (distance + axis.innerReach) / axis.stride);
    for (std::int64_t step = low; step <= high; ++step) {
      if (--budget_ < 0) return true;
      const std::int64_t left = distance - step * axis.stride;
      if (std::abs(left) > axis.innerReach) continue;
      if (reaches(outermost - 1, left, moved || step != 0)) return true;
    }
    return false;
  }

  std::array<Axis, maxRank> axes_;
  int count_ = 0;
  int budget_ = 1 << 20;
};

}  // namespace layouts

SINTER_DECL TensorSpec checkedSpec(const TensorSpec& spec, Location where) {
  if (static_cast<unsigned>(spec.dtype) >= dataTypeCount) {
    fail<ArgumentError>(where, concat(static_cast<int>(spec.dtype), " is not a DataType"));
  }
  if (spec.alignment < 1 || !std::has_single_bit(static_cast<unsigned>(spec.alignment))) {
    fail<ArgumentError>(where, concat("the alignment ", spec.alignment, " is not a power of two"),
                        "give the bytes that divide the first element's address, such as 16");
  }
  layouts::checkSizes(spec, where);
  TensorSpec checked = spec;
  if (spec.strides.empty()) {
    checked.strides = rowMajorStrides(spec.sizes);
  } else {
    layouts::checkStrides(spec, where);
  }
  return checked;
}

SINTER_DECL Shape rowMajorStrides(const Shape& sizes) {
  Shape strides = sizes;
  std::int64_t stride = 1;
  for (int axis = length(sizes) - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(sizes[axis], 1);
  }
  return strides;
}

SINTER_DECL std::int64_t elementCount(const Shape& sizes) {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= size;
  return count;
}

SINTER_DECL bool isRowMajor(const Shape& sizes, const Shape& strides) {
  std::int64_t stride = 1;
  for (int axis = length(sizes) - 1; axis >= 0; --axis) {
    if (sizes[axis] != 1 && strides[axis] != stride) return elementCount(sizes) == 0;
    stride *= sizes[axis];
  }
  return true;
}

SINTER_DECL OffsetRange offsetRange(const Shape& sizes, const Shape& strides) {
  OffsetRange range = {0, 1};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 0) return {};
    const std::int64_t reach = (sizes[axis] - 1) * strides[axis];
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

SINTER_DECL bool overlapsItself(const Shape& sizes, const Shape& strides) {
  if (isRowMajor(sizes, strides)) return false;
  return layouts::CollisionSearch(sizes, strides).found();
}

}  // namespace sinter::detail
