#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter {

class Fusion;

/// How the inner and outer scheduler shares out a fusion that reduces both along its rows and down
/// its columns. A thread keeps the same columns from row to row, and their sums in its registers.
struct InnerOuterParams {
  int vectorWidth = 1;  // neighbouring elements that a thread takes together; a power of two
  /// For each row: a power of two up to 32, or a multiple of 32. If the row's length is not a
  /// constant, shorter rows get fewer.
  int threads = 32;
  int rowsPerBlock = 1;   // side by side, each with threads of its own
  int rowsPerThread = 1;  // which are loaded and reduced together
  int blocks = 1;         // which must all be resident
  /// If above 1, rows are loaded into shared memory, one step fewer than this ahead of their use.
  int stages = 1;

  bool operator==(const InnerOuterParams&) const = default;
};
std::string toString(const InnerOuterParams& params);
std::ostream& operator<<(std::ostream& out, const InnerOuterParams& params);

// Each of these throws ScheduleError, with the reason, if the fusion is not one for this scheduler.

/// The parameters that the scheduler chooses for such arguments.
InnerOuterParams innerOuterParams(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                  const Target& target, Location where = Location::current());
/// Those, then others that are worth timing.
std::vector<InnerOuterParams> innerOuterCandidates(const Fusion& fusion,
                                                   const std::vector<ArgumentSpec>& arguments,
                                                   const Target& target,
                                                   Location where = Location::current());

/// Schedules a fusion in place, as one cooperative kernel. Other arguments get the right result
/// too, or an error if their rows need more threads than can be resident.
void scheduleInnerOuter(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                        const Target& target, Location where = Location::current());
void scheduleInnerOuter(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                        const Target& target, const InnerOuterParams& params,
                        Location where = Location::current());

}  // namespace sinter
