#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter {

class Fusion;

/// How the outer persistent scheduler divides the work. A block takes `keptThreads * vectorWidth`
/// columns and a share of the rows, and holds its part of the inputs in shared memory.
struct OuterPersistentParams {
  int vectorWidth = 1;      // columns for each thread; a power of two
  int reducedThreads = 32;  // of a block, down the rows
  int keptThreads = 8;      // of a block, across the columns
  int unroll = 1;           // rows that a thread takes in each step
  /// The blocks that share each column. With more than one, all blocks must be on the GPU at once.
  int blocks = 1;

  bool operator==(const OuterPersistentParams&) const = default;
};
std::string toString(const OuterPersistentParams& params);
std::ostream& operator<<(std::ostream& out, const OuterPersistentParams& params);

// Each of these throws ScheduleError, with the reason, if the fusion is not one for this scheduler.
// It takes independent reductions down columns whose results are applied to the same columns, as
// long as those fit in the GPU's shared memory.

/// The parameters that the scheduler chooses for such arguments.
OuterPersistentParams outerPersistentParams(const Fusion& fusion,
                                            const std::vector<ArgumentSpec>& arguments,
                                            const Target& target,
                                            Location where = Location::current());
/// Those, then others that are worth timing.
std::vector<OuterPersistentParams> outerPersistentCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where = Location::current());

/// Schedules a fusion in place, as one kernel. A call with arguments too large for it is a
/// LimitError.
void scheduleOuterPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                             const Target& target, Location where = Location::current());
void scheduleOuterPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                             const Target& target, const OuterPersistentParams& params,
                             Location where = Location::current());

}  // namespace sinter
