#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "sinter/emulator/tiles.hpp"
#include "sinter/scalar/number.hpp"

namespace sinter::detail::emulator::tiles {

using Coordinates = std::array<std::int64_t, maxTensorMapRank>;

SINTER_DECL std::size_t rowBytes(const TensorMapLayout& layout) {
  return static_cast<std::size_t>(layout.box[0]) * sizeOf(layout.type);
}

/// Adds what the tensor has of the box's row number `row`, which starts `at`.
SINTER_DECL void addRun(std::vector<TileRun>& runs, const TensorMapLayout& layout, std::size_t row,
                        const Coordinates& at) {
  auto* global = static_cast<std::byte*>(layout.address);
  for (int axis = 1; axis < layout.rank; ++axis) {
    if (at[axis] < 0 || at[axis] >= layout.sizes[axis]) return;
    global += at[axis] * layout.strideBytes[axis - 1];
  }
  const std::int64_t first = std::max<std::int64_t>(at[0], 0);
  const std::int64_t end = std::min(at[0] + layout.box[0], layout.sizes[0]);
  if (first >= end) return;
  const std::size_t size = sizeOf(layout.type);
  runs.push_back({global + first * size, row * rowBytes(layout) + (first - at[0]) * size,
                  (end - first) * size});
}

/// The next position of the filter: along the width, then the height, then the batch.
SINTER_DECL void stepPixel(const TensorMapLayout& layout, Coordinates& at) {
  const Im2col& im2col = *layout.im2col;
  for (int axis = 0; axis < 2; ++axis) {
    at[axis + 1] += im2col.strides[axis];
    if (at[axis + 1] < layout.sizes[axis + 1] + im2col.upper[axis]) return;
    at[axis + 1] = im2col.lower[axis];
  }
  ++at[3];
}

template <class Bits>
std::vector<float> valuesOf(DataType type) {
  std::vector<float> values(std::size_t{1} << 8 * sizeof(Bits));
  for (std::size_t pattern = 0; pattern < values.size(); ++pattern) {
    const auto bits = static_cast<Bits>(pattern);
    values[pattern] = static_cast<float>(loadNumber(&bits, type).real);
  }
  return values;
}

template <class Bits, class Decode>
void decodeAll(const void* from, unsigned count, float* to, std::size_t toStride, Decode decode) {
  for (unsigned i = 0; i < count; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(from) + i * sizeof bits, sizeof bits);
    to[i * toStride] = decode(bits);
  }
}

template <class Bits, DataType Type>
void decodeByTable(const void* from, unsigned count, float* to, std::size_t toStride) {
  static const auto* const table = new std::vector<float>(valuesOf<Bits>(Type));
  decodeAll<Bits>(from, count, to, toStride, [](Bits bits) { return (*table)[bits]; });
}

}  // namespace sinter::detail::emulator::tiles

namespace sinter::detail::emulator {

SINTER_DECL std::size_t boxBytes(const TensorMapLayout& layout) {
  std::size_t bytes = tiles::rowBytes(layout);
  for (int axis = 1; axis < (layout.im2col ? 2 : layout.rank); ++axis) bytes *= layout.box[axis];
  return bytes;
}

SINTER_DECL std::vector<TileRun> runsOf(const TensorMapLayout& layout, const TileRequest& request) {
  using namespace tiles;
  std::vector<TileRun> runs;
  Coordinates at{};
  std::ranges::copy(request.at, at.begin());
  const std::size_t rows = boxBytes(layout) / rowBytes(layout);
  for (std::size_t row = 0; row < rows; ++row) {
    if (layout.im2col) {
      addRun(runs, layout, row, {at[0], at[1] + request.tap[0], at[2] + request.tap[1], at[3]});
      stepPixel(layout, at);
      continue;
    }
    addRun(runs, layout, row, at);
    for (int axis = 1; axis < layout.rank; ++axis) {
      if (++at[axis] < std::int64_t{request.at[axis]} + layout.box[axis]) break;
      at[axis] = request.at[axis];
    }
  }
  return runs;
}

SINTER_DECL void swizzleBox(std::vector<std::byte>& box, unsigned sharedAddress,
                            unsigned swizzleBytes) {
  constexpr unsigned unit = 16;
  for (unsigned offset = 0; offset < box.size(); offset += unit) {
    const unsigned other = swizzled(sharedAddress + offset, swizzleBytes) - sharedAddress;
    if (other > offset) std::swap_ranges(&box[offset], &box[offset] + unit, &box[other]);
  }
}

SINTER_DECL unsigned operandAddress(std::uint64_t descriptor, bool transposed, unsigned row,
                                    unsigned k, unsigned elementBytes) {
  const auto field = [&](int bit) {
    return static_cast<unsigned>(descriptor >> bit & 0x3fff) * 16;
  };
  const unsigned leading = field(16);
  const unsigned stride = field(32);
  const unsigned swizzle = std::array{0U, 128U, 64U, 32U}[descriptor >> 62];
  unsigned offset = 0;
  if (!transposed && swizzle == 0) {
    offset = row / 8 * stride + row % 8 * 16 + k * elementBytes / 16 * leading;
  } else if (!transposed) {
    offset = row / 8 * stride + row % 8 * swizzle + k * elementBytes;
  } else if (swizzle == 0) {
    offset = row / 8 * stride + k / 8 * leading + k % 8 * 16;
  } else {
    const unsigned across = row * elementBytes;
    offset = across / swizzle * leading + across % swizzle + k / 8 * stride + k % 8 * swizzle;
  }
  return swizzled(field(0) + offset, swizzle);
}

SINTER_DECL void decodeOperands(const void* from, DataType type, unsigned count, float* to,
                                std::size_t toStride) {
  using namespace tiles;
  if (type == DataType::BFloat16) {
    decodeAll<std::uint16_t>(from, count, to, toStride,
                             [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  } else if (type == DataType::Float32) {
    decodeAll<std::uint32_t>(from, count, to, toStride, [](std::uint32_t bits) {
      return std::bit_cast<float>(bits & 0xffffe000);
    });
  } else if (type == DataType::Float16) {
    decodeByTable<std::uint16_t, DataType::Float16>(from, count, to, toStride);
  } else if (type == DataType::Float8E4M3) {
    decodeByTable<std::uint8_t, DataType::Float8E4M3>(from, count, to, toStride);
  } else {
    decodeByTable<std::uint8_t, DataType::Float8E5M2>(from, count, to, toStride);
  }
}

}  // namespace sinter::detail::emulator
