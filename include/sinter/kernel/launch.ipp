#pragma once

#include "sinter/kernel/launch.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL std::optional<std::string> launchRefusal(const LaunchConfig& launch,
                                                     const Target& target) {
  constexpr std::array<std::int64_t, 3> gridLimits = {2147483647, 65535, 65535};
  constexpr std::array<std::int64_t, 3> blockLimits = {1024, 1024, 64};
  constexpr std::int64_t threadLimit = 1024;
  for (int dimension = 0; dimension < 3; ++dimension) {
    const char letter = "xyz"[dimension];
    if (launch.grid[dimension] < 1 || launch.grid[dimension] > gridLimits[dimension]) {
      return concat("BID", letter, " needs ", launch.grid[dimension],
                    " blocks, and the grid's limit there is ", gridLimits[dimension]);
    }
    if (launch.block[dimension] < 1 || launch.block[dimension] > blockLimits[dimension]) {
      return concat("TID", letter, " needs ", launch.block[dimension],
                    " threads, and a block's limit there is ", blockLimits[dimension]);
    }
  }
  const std::int64_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (threads > threadLimit) {
    return concat("a block needs ", threads, " threads, and the limit is ", threadLimit);
  }
  if (launch.sharedBytes > target.sharedBytesPerBlock) {
    return concat("a block needs ", launch.sharedBytes,
                  " bytes of shared memory, and the limit is ", target.sharedBytesPerBlock);
  }
  const int clusterLimit = target.computeCapability >= 90 ? 16 : 1;
  if (launch.clusterSize > clusterLimit) {
    return concat("a cluster needs ", launch.clusterSize, " blocks, and the limit on sm_",
                  target.computeCapability, " is ", clusterLimit);
  }
  if (launch.clusterSize < 1 || launch.grid[0] % launch.clusterSize != 0) {
    return concat("clusters of ", launch.clusterSize, " blocks do not divide a grid of ",
                  launch.grid[0]);
  }
  return std::nullopt;
}

}  // namespace sinter::detail
