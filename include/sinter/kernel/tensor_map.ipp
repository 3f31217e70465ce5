#pragma once

#include <span>

#include "sinter/kernel/tensor_map.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace tensor_maps {

SINTER_DECL std::span<const std::int16_t> boxOf(const TensorMapLayout& layout) {
  return std::span(layout.box).first(layout.im2col ? 2 : layout.rank);
}

SINTER_DECL std::optional<std::string> im2colRefusal(const TensorMapLayout& layout) {
  if (layout.rank != 4) return "im2col needs four axes";
  const Im2col& im2col = *layout.im2col;
  for (int axis = 0; axis < 2; ++axis) {
    for (const int corner : {im2col.lower[axis], im2col.upper[axis]}) {
      if (corner < -128 || corner > 127) return "a corner is outside -128 to 127";
    }
    if (im2col.lower[axis] >= layout.sizes[axis + 1] + im2col.upper[axis]) {
      return "the corners enclose no pixel";
    }
    if (im2col.strides[axis] < 1 || im2col.strides[axis] > 8) return "a step is outside 1 to 8";
  }
  return std::nullopt;
}

SINTER_DECL std::optional<std::string> boxRefusal(const TensorMapLayout& layout) {
  const auto box = boxOf(layout);
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    const int most = layout.im2col && axis == 1 ? 1024 : 256;
    if (box[axis] < 1 || box[axis] > most) return concat("a box's extent is outside 1 to ", most);
  }
  const int rowBytes = box[0] * sizeOf(layout.type);
  const int swizzle = layout.swizzleBytes;
  if (rowBytes % 16 != 0) return "a box's row is no multiple of 16 bytes";
  if (swizzle != 0 && swizzle != 32 && swizzle != 64 && swizzle != 128) {
    return "the swizzle is not 0, 32, 64 or 128 bytes";
  }
  if (swizzle != 0 && rowBytes > swizzle) return "a box's row is wider than the swizzle";
  return layout.im2col ? im2colRefusal(layout) : std::nullopt;
}

}  // namespace tensor_maps

SINTER_DECL std::optional<std::string> tensorMapRefusal(const TensorMapLayout& layout) {
  if (layout.rank < 1 || layout.rank > maxTensorMapRank) return "it must have 1 to 5 axes";
  if (reinterpret_cast<std::uintptr_t>(layout.address) % 16 != 0) {
    return "the address is no multiple of 16";
  }
  for (int axis = 0; axis < layout.rank; ++axis) {
    if (layout.sizes[axis] < 1 || layout.sizes[axis] > std::int64_t{1} << 32) {
      return "a size is outside 1 to 2^32";
    }
    if (axis == 0) continue;
    const std::int64_t stride = layout.strideBytes[axis - 1];
    if (stride < 0 || stride >= std::int64_t{1} << 40 || stride % 16 != 0) {
      return "a stride is no multiple of 16 bytes from 0 to 2^40";
    }
  }
  return tensor_maps::boxRefusal(layout);
}

SINTER_DECL std::string describeTensorMap(const TensorMapLayout& layout) {
  const std::size_t outerAxes = layout.rank == 0 ? 0 : layout.rank - 1;
  std::string text =
      concat("tensor map of ", toString(layout.type), " [",
             join(std::span(layout.sizes).first(layout.rank), ", "), "], byte strides [",
             join(std::span(layout.strideBytes).first(outerAxes), ", "), "], box ",
             join(tensor_maps::boxOf(layout), "x"));
  if (layout.swizzleBytes != 0) text += concat(", swizzle ", layout.swizzleBytes);
  if (layout.im2col) {
    text += concat(", im2col from (", join(layout.im2col->lower, ", "), ") to (",
                   join(layout.im2col->upper, ", "), ") in steps of ",
                   join(layout.im2col->strides, "x"));
  }
  return text;
}

}  // namespace sinter::detail
