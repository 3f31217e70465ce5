#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/distributed/sharding.hpp"
#include "sinter/exec/plan.hpp"

namespace sinter {

enum class CollectiveKind { AllReduce, ReduceScatter, AllGather, SendToNext, SendToPrevious };

struct PlannedCollective {
  CollectiveKind kind;
  std::string meshAxis;
  int ranks;           // along that axis
  std::string tensor;  // the name of what it moves
  DataType dtype;
  /// Of the larger of one rank's two buffers, as NCCL's own benchmarks count.
  std::int64_t bytes;
};

/// Kernels, and then collectives that do not depend on each other.
struct ShardedStage {
  Plan kernels;
  std::vector<PlannedCollective> collectives = {};
};

struct ShardedOutput {
  TensorSpec shard;
  MeshPlacement placement;
};

/// What each rank does. It is the same for all.
struct ShardedPlan {
  std::vector<ShardedStage> stages;
  std::vector<ShardedOutput> outputs = {};
  /// Device memory that collectives use and that stages hand on, besides each stage's own.
  std::int64_t bufferBytes = 0;

  /// Those of all stages, in order.
  std::vector<PlannedCollective> collectives() const;
};
std::string toString(const ShardedPlan& plan);
std::ostream& operator<<(std::ostream& out, const ShardedPlan& plan);

/// `wholes` describes the whole tensors; the kernels are planned for row-major shards of them.
/// Needs neither a device nor NCCL.
ShardedPlan makeShardedPlan(const Fusion& fusion, const Sharding& sharding,
                            const std::vector<ArgumentSpec>& wholes, const Target& target,
                            const CompileOptions& options = {},
                            Location where = Location::current());

}  // namespace sinter
