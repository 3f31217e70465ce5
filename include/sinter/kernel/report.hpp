#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sinter/kernel/kernel.hpp"

namespace sinter::detail {

/// Properties of a kernel's code, found without running it. Of an unswitched loop, it describes the
/// unguarded copy.
struct KernelReport {
  /// One statement's access to Shared or Global memory.
  struct Access {
    std::string tensor;
    MemoryType memory;
    bool write;
    int vectorBytes;
    /// How many times longer than the best a warp's access to Shared memory takes, in the worst
    /// of the first warps and iterations.
    int bankConflictWays;
  };
  std::vector<Access> accesses;
  int blockBarriers = 0, gridBarriers = 0;  // places in the code, those of reductions included
  std::string loopNest;
};

KernelReport report(const Kernel& kernel,
                    const std::function<std::int64_t(const Expr&)>& uniformValue);

}  // namespace sinter::detail
