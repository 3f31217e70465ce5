#pragma once

#include <cstdint>
#include <string>

#include "sinter/support/config.hpp"

namespace sinter {

// clang-format off
enum class ParallelType {
  Serial, BIDx, BIDy, BIDz, TIDx, TIDy, TIDz, Vectorize, Unroll, Unswitch, Group,
  Bulk,  // one bulk asynchronous copy moves the whole axis to Shared memory; needs sm_90
  Mma,   // part of a tensor-core instruction's tile: see scheduleMmaTile
};
// clang-format on

/// Which of a split's two new axes has the factor as its extent.
enum class SplitSide { Inner, Outer };
enum class MemoryType { Local, Shared, Global };
enum class SwizzleType { XOR, CyclicShift, ZShape, Transpose };
enum class SwizzleMode { Data, Loop };
enum class ComputeAtMode { Standard, BestEffort, MostInlined };

/// What a vectorized copy does with arguments that do not suit its vectors.
enum class VectorMode {
  Strict,  // the call is an ArgumentError
  Ragged,  // each vector that is incomplete, misaligned or scattered moves element by element
};

/// How a copy from an input to Shared memory travels.
enum class CopyMode {
  Direct,  // through registers
  Async,   // by cp.async where an access has 4, 8 or 16 bytes; its first reader waits for it
};

std::string toString(ParallelType type);
std::string toString(MemoryType type);
std::string toString(SwizzleType type);

namespace detail {

constexpr bool isBlock(ParallelType type) {
  return type >= ParallelType::BIDx && type <= ParallelType::BIDz;
}
constexpr bool isThread(ParallelType type) {
  return type >= ParallelType::TIDx && type <= ParallelType::TIDz;
}
constexpr bool isLaunched(ParallelType type) { return isBlock(type) || isThread(type); }
/// 0, 1 or 2 for the x, y or z of a block or thread type.
constexpr int dimensionOf(ParallelType type) { return (static_cast<int>(type) - 1) % 3; }

}  // namespace detail
}  // namespace sinter
