#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter {

class Fusion;

/// How the pointwise scheduler divides the elements. Axes are counted in their order in memory.
struct PointwiseParams {
  int threads = 128;  // in a block
  /// The neighbouring elements that a thread takes in each step; a power of two. Each operand moves
  /// them in vectors as wide as its own strides and alignment allow.
  int vectorWidth = 1;
  int unroll = 1;  // steps for each thread
  /// How many of the innermost axes are merged before vectors are cut from them.
  int vectorAxes = 1;
  /// If not 0, so many outer axes are rows, and a thread's steps go down them. It then loads an
  /// operand that is the same in each row just once.
  int breakPoint = 0;
  bool unswitch = false;  // whether threads in the interior get code without bounds checks

  bool operator==(const PointwiseParams&) const = default;
};
std::string toString(const PointwiseParams& params);
std::ostream& operator<<(std::ostream& out, const PointwiseParams& params);

// Each of these throws ScheduleError, with the reason, if the fusion is not one for this scheduler.

/// The parameters that the scheduler chooses for such arguments.
PointwiseParams pointwiseParams(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                const Target& target, Location where = Location::current());
/// Those, then others that are worth timing.
std::vector<PointwiseParams> pointwiseCandidates(const Fusion& fusion,
                                                 const std::vector<ArgumentSpec>& arguments,
                                                 const Target& target,
                                                 Location where = Location::current());

/// Schedules a fusion in place, as one kernel. The result is right for any other arguments too.
void schedulePointwise(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                       const Target& target, Location where = Location::current());
void schedulePointwise(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                       const Target& target, const PointwiseParams& params,
                       Location where = Location::current());

}  // namespace sinter
