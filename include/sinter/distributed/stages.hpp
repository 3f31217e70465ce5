// Cuts a local graph at its collectives into ordinary fusions, and plans the buffers between them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sinter/distributed/partition.hpp"

namespace sinter::detail::sharded {

/// Where a stage finds a tensor.
struct Place {
  TensorSpec spec;
  int input = -1;           // of the user's fusion
  std::int64_t offset = 0;  // otherwise, in the call's buffer
};

struct Stage {
  struct Exchange {
    LocalCollective collective;
    Place from, to;
  };

  /// Its inputs are the local graph's scalars, then `reads`. None if there is nothing to compute.
  std::optional<Fusion> fusion;
  std::vector<Place> reads, writes;   // the last stage writes the user's outputs instead
  std::vector<Exchange> collectives;  // which follow it, ordered by mesh axis
};

/// Only the last stage writes to the caller's tensors, so every read sees their old contents.
struct RankProgram {
  std::vector<Stage> stages;
  std::vector<ShardedOutput> outputs;
  std::int64_t bufferBytes = 0;
};

inline std::int64_t bytesOf(const TensorSpec& rowMajor) {
  return elementCount(rowMajor.sizes) * sizeOf(rowMajor.dtype);
}

RankProgram cutIntoStages(const LocalGraph& local);

}  // namespace sinter::detail::sharded
