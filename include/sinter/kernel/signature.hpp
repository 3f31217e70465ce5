#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sinter/kernel/tensor_map.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/scalar/expr.hpp"

namespace sinter::detail {

/// A TensorMapLayout whose sizes and strides follow from a call's arguments.
struct TensorMapSpec {
  std::vector<Expr> sizes, strideBytes;
  std::vector<int> box;
  int swizzleBytes = 0;
  std::optional<Im2col> im2col = {};
};

/// One parameter of a kernel, and how the host finds its value.
struct Parameter {
  enum class Kind : std::uint8_t {
    Buffer,      // `value` bytes into Layout buffer `buffer`
    Work,        // `value` bytes into the launch's work memory
    Counters,    // `value` bytes into its zeroed memory, which the kernel leaves zero
    Fault,       // the word that reports an index out of range
    TensorMap,   // `map`, of elements of `type` that start where a Buffer or Work would
    Value,       // `value`, converted to `type`: Bool, Int32, Int64, Float32 or Float64
    Multiplier,  // an unsigned: divisorMagic(value).multiplier
    Shift,       // an int: divisorMagic(value).shift
  };
  /// The `buffer` of a TensorMap that describes work memory.
  static constexpr int workMemory = -1;

  Kind kind = Kind::Value;
  std::string name = {};  // for people; generated code makes an identifier of it
  DataType type = DataType::Int32;
  int buffer = 0;
  bool written = false;  // of a Buffer or TensorMap
  Expr value = {};
  Expr bytes = {};  // of Work and Counters
  TensorMapSpec map = {};

  bool addressesBuffer() const {
    return kind == Kind::Buffer || (kind == Kind::TensorMap && buffer != workMemory);
  }
};

/// For 0 <= n < 2^31, n / divisor is (umulhi(n, multiplier) + n) >> shift.
struct DivisorMagic {
  unsigned multiplier;
  int shift;
};
inline DivisorMagic divisorMagic(std::int64_t divisor) {
  if (divisor < 2) return {0, 0};
  int shift = 1;
  while (shift < 31 && (std::int64_t{1} << shift) < divisor) ++shift;
  const auto excess = static_cast<std::uint64_t>((std::int64_t{1} << shift) - divisor);
  return {static_cast<unsigned>((excess << 32U) / static_cast<std::uint64_t>(divisor) + 1), shift};
}

struct SharedRange {
  std::string name;
  Expr offset, bytes;
};

/// All that the host needs to launch a kernel, as uniform expressions over a call's arguments.
struct Signature {
  std::string entry;
  std::vector<Parameter> parameters;
  std::array<Expr, 3> grid = {1, 1, 1}, block = {1, 1, 1};  // each at least 1
  Expr sharedBytes, workBytes, zeroedBytes;
  std::vector<SharedRange> sharedRanges;
  int clusterSize = 1;
  bool cooperative = false;
  /// It may start before the kernel ahead of it on the stream has ended, so every thread must run
  /// `griddepcontrol.wait` before it touches global memory. Needs sm_90.
  bool dependentLaunch = false;
  int indexBits = 32;

  /// The size of the parameters, with their padding.
  int parameterBytes() const;
};

}  // namespace sinter::detail
