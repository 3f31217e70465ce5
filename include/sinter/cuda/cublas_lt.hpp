// cuBLASLt, which is opened when it is first wanted. Building needs neither it nor its header.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sinter/scalar/data_type.hpp"

struct CUstream_st;

namespace sinter::detail::cuda {

/// Why the library cannot be used, if it cannot.
std::optional<std::string> cublasLtAbsence();

/// Each member is one word, so that a launch's parameters can fill it.
struct LibraryProduct {
  /// Runs of consecutive elements that start `leading` apart.
  struct Matrix {
    void* data;
    std::int64_t type;        // a DataType
    std::int64_t alongDepth;  // of a factor: whether the summed axis is the one with stride 1
    std::int64_t leading, batchStride;
  };

  /// The result has stride 1 along the axis that it shares with `inner`.
  Matrix inner, outer, result;
  std::int64_t innerSize, outerSize, depth, batches, allowTf32;
  void* work;  // of libraryWorkBytes
};
inline constexpr std::int64_t libraryWorkBytes = std::int64_t{32} << 20;

/// Queues the product in the current context, which `device` stands for. Throws DeviceError.
void multiplyByCublasLt(const LibraryProduct& product, const void* device, ::CUstream_st* stream);

}  // namespace sinter::detail::cuda
