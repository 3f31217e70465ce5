// Questions about the code that a fusion would get. None needs a device.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/exec/plan.hpp"

namespace sinter {

/// One place at which a kernel reads or writes a tensor.
struct TensorUse {
  std::string tensor;
  MemoryType memory = MemoryType::Global;
  bool write = false;
  int vectorBytes = 0;  // that one instruction moves
  /// Of shared memory: how many times longer than it need be the access takes. 1 is no conflict.
  int bankConflictWays = 1;
};

struct KernelCode {
  std::vector<TensorUse> accesses;
  int blockBarriers = 0, gridBarriers = 0;  // in the text, however often each one runs
  std::string loopNest;
};

struct Inspection {
  Plan plan;
  std::vector<KernelCode> kernels;  // one for each of the plan's
};
/// The plan, and each kernel's barriers and accesses to shared and global memory.
std::string toString(const Inspection& inspection);
std::ostream& operator<<(std::ostream& out, const Inspection& inspection);

/// makePlan, with an account of each kernel's code.
Inspection inspect(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                   const Target& target, const CompileOptions& options = {},
                   Location where = Location::current());

/// The accesses to shared memory in which threads of a warp wait for the same bank.
std::vector<TensorUse> bankConflicts(const Fusion& fusion,
                                     const std::vector<ArgumentSpec>& arguments,
                                     const Target& target, const CompileOptions& options = {},
                                     Location where = Location::current());

/// The kernels as loop nests.
std::string loopNest(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                     const Target& target, const CompileOptions& options = {},
                     Location where = Location::current());

/// Such as "write of `tile` in Shared memory, 4 bytes wide, 32-way bank conflict".
std::string toString(const TensorUse& use);

}  // namespace sinter
