#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter {

class Fusion;

/// How the transpose scheduler tiles the two axes that are innermost in some operands. All are
/// powers of two.
struct TransposeParams {
  int tile = 32;        // elements along each side
  int threads = 128;    // in a block, which takes one tile
  int vectorWidth = 1;  // neighbouring elements for a thread, along either axis

  bool operator==(const TransposeParams&) const = default;
};
std::string toString(const TransposeParams& params);
std::ostream& operator<<(std::ostream& out, const TransposeParams& params);

// Each of these throws ScheduleError, with the reason, if the fusion is not one for this scheduler.

/// The parameters that the scheduler chooses for such arguments.
TransposeParams transposeParams(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                const Target& target, Location where = Location::current());
/// Those, then others that are worth timing.
std::vector<TransposeParams> transposeCandidates(const Fusion& fusion,
                                                 const std::vector<ArgumentSpec>& arguments,
                                                 const Target& target,
                                                 Location where = Location::current());

/// Schedules a pointwise fusion whose operands differ in their innermost axis, in place, as one
/// kernel. Those of one kind pass through swizzled shared memory.
void scheduleTranspose(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                       const Target& target, Location where = Location::current());
void scheduleTranspose(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                       const Target& target, const TransposeParams& params,
                       Location where = Location::current());

}  // namespace sinter
