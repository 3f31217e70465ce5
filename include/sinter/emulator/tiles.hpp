// Where the tensor memory accelerator and the tensor cores find their elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "sinter/kernel/tensor_map.hpp"

namespace sinter::detail::emulator {

/// The operands of a tile's load or store, as the twins lay them out.
struct TileRequest {
  int mask;  // of the blocks that receive it; -1 for this one alone
  int im2col;
  std::array<int, 2> tap;
  int rank;
  std::array<int, maxTensorMapRank> at;
};

/// Adjacent elements of a box that lie inside the tensor.
struct TileRun {
  std::byte* global;
  std::size_t offset, bytes;  // in the box, before any swizzle
};

std::size_t boxBytes(const TensorMapLayout& layout);
std::vector<TileRun> runsOf(const TensorMapLayout& layout, const TileRequest& request);

inline unsigned swizzled(unsigned sharedAddress, unsigned swizzleBytes) {
  if (swizzleBytes == 0) return sharedAddress;
  return sharedAddress ^ (sharedAddress >> 7 & (swizzleBytes / 16 - 1)) << 4;
}
/// Swizzles a box that lies at `sharedAddress`, or undoes that.
void swizzleBox(std::vector<std::byte>& box, unsigned sharedAddress, unsigned swizzleBytes);

/// The operands of a wgmma, as its twin lays them out.
struct WgmmaRequest {
  std::uint64_t a, b;
  std::int64_t columns, typeA, typeB, transposeA, transposeB, accumulate;

  bool operator==(const WgmmaRequest&) const = default;
};

/// Each row of a tensor core's operand has this many bytes along K.
inline constexpr unsigned depthBytes = 32;

/// The shared address of 16 bytes of a wgmma's operand. They hold the elements from (`row`, `k`)
/// onwards: along K, or along the rows if `transposed`.
unsigned operandAddress(std::uint64_t descriptor, bool transposed, unsigned row, unsigned k,
                        unsigned elementBytes);

/// The values of `count` adjacent elements, as tensor cores read them: Float32 is cut to TF32.
void decodeOperands(const void* from, DataType type, unsigned count, float* to,
                    std::size_t toStride = 1);

}  // namespace sinter::detail::emulator
