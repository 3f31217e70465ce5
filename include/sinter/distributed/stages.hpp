// Cuts a local graph at its collectives into ordinary fusions, and plans the buffers between them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sinter/distributed/partition.hpp"

namespace sinter::detail::sharded {

/// Where a stage finds a tensor, or one of the user's scalars.
struct Place {
  TensorSpec spec = {DataType::Float32, {}};
  int input = -1;           // of the user's fusion
  std::int64_t offset = 0;  // otherwise, in the call's buffer
};

struct Stage {
  struct Exchange {
    LocalCollective collective;
    Place from, to;
  };

  /// Its inputs are `reads`, which start with the user's in their order, and then the rank's
  /// coordinates. None if there is nothing to compute.
  std::optional<Fusion> fusion;
  std::vector<Place> reads, writes;   // the last stage writes the user's outputs instead
  std::vector<Exchange> collectives;  // which follow it, ordered by mesh axis
};

struct RankProgram {
  std::vector<Stage> stages;
  std::vector<ShardedOutput> outputs;
  std::int64_t bufferBytes = 0;
  bool updatesEarly = false;  // whether any but the last stage writes to the caller's tensors
};

inline std::int64_t bytesOf(const TensorSpec& rowMajor) {
  return elementCount(rowMajor.sizes) * sizeOf(rowMajor.dtype);
}

/// If `mayUpdateEarly`, no other argument may share the memory of an input that is updated.
RankProgram cutIntoStages(const LocalGraph& local, bool mayUpdateEarly = true);

}  // namespace sinter::detail::sharded
