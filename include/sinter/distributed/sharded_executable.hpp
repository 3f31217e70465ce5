#pragma once

#include <memory>
#include <vector>

#include "sinter/distributed/communicator.hpp"
#include "sinter/distributed/sharded_plan.hpp"
#include "sinter/exec/executable.hpp"

namespace sinter {

namespace detail::sharded {
class RankExecutor;
}

/// One rank's part of a sharded fusion. A copy is another handle.
///
/// Its arguments and outputs are this rank's shards, with any strides. All ranks must make the same
/// calls in the same order, with the same sizes, scalars and replicated tensors. A call whose
/// dynamic sizes are not the last one's waits for the other ranks, throws ArgumentError if theirs
/// differ, and plans if it has no plan for them. A call that repeats the last one only queues
/// kernels and collectives on `stream`, and can be captured in a CUDA graph.
class ShardedExecutable {
 public:
  /// All ranks construct it together. The mesh must have as many ranks as the communicator. Later
  /// changes to the fusion or the sharding have no effect.
  ShardedExecutable(const Fusion& fusion, const Sharding& sharding, Communicator communicator,
                    const CompileOptions& options = {}, Location where = Location::current());

  /// Allocates the outputs, which are row-major.
  std::vector<Tensor> operator()(ListRef<Argument> shards, Stream stream = {},
                                 Location where = Location::current()) const;
  /// As Executable::runInto.
  void runInto(ListRef<Argument> shards, ListRef<Tensor> outputs, Stream stream = {},
               Location where = Location::current()) const;

  /// What such a call gives, and where it lies. It involves no other rank.
  std::vector<ShardedOutput> outputs(ListRef<Argument> shards,
                                     Location where = Location::current()) const;

 private:
  detail::sharded::RankExecutor& executor(Location where) const;

  Communicator communicator_;
  std::shared_ptr<detail::sharded::RankExecutor> executor_;
};

}  // namespace sinter
