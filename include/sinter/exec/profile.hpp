#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/runtime/tensor.hpp"

namespace sinter {

struct KernelProfile {
  std::string name;
  double microseconds = 0;
  /// Of the tensors and intermediates that it reads or writes, each counted whole.
  std::int64_t bytes = 0;
  /// `bytes` over the time, as a share of the memory's peak bandwidth. 0 on the emulator.
  double shareOfPeak = 0;
  /// For each thread; 0 on the emulator. Local memory holds spills and arrays with varying indices.
  int registers = 0, localBytes = 0;
  std::array<std::int64_t, 3> grid = {1, 1, 1}, block = {1, 1, 1};
  std::int64_t sharedBytes = 0;
};

/// The cost of one call.
struct Profile {
  std::vector<KernelProfile> kernels;
  double microseconds = 0;        // of all kernels
  double peakBytesPerSecond = 0;  // 0 on the emulator
  std::vector<Tensor> outputs = {};
};
/// A table with a row for each kernel.
std::string toString(const Profile& profile);
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace sinter
