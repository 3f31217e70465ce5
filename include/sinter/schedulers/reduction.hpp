#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter {

class Fusion;

/// How the reduction scheduler divides the work. The *reduced* axes are merged into one, and so are
/// the others, which are *kept*. Vectors and TIDx run along whichever is innermost in memory.
struct ReductionParams {
  /// The neighbouring elements that a thread takes at once; a power of two. Each operand moves them
  /// in vectors as wide as its own strides and alignment allow.
  int vectorWidth = 1;
  int reducedThreads = 128;  // of a block, that share each result
  int keptThreads = 1;       // of a block, that work on different results
  /// A thread takes `reducedUnroll * keptUnroll` vectors in each step, and loads them all first.
  int reducedUnroll = 1, keptUnroll = 1;
  int blocks = 1;          // that share each result; the last to finish combines their parts
  int residentBlocks = 0;  // if not 0, as in Fusion::setResidentBlocks
  /// Above 1, a thread goes so many steps along the outermost reduced axis, and `reducedUnroll`
  /// lies along that too. A stencil then finds in L1 what the last step loaded.
  int march = 1;

  bool operator==(const ReductionParams&) const = default;
};
std::string toString(const ReductionParams& params);
std::ostream& operator<<(std::ostream& out, const ReductionParams& params);

// Each of these throws ScheduleError, with the reason, if the fusion is not one for this scheduler.
// It takes independent reductions of the same axes, with their producers, and with consumers that
// lack those axes.

/// The parameters that the scheduler chooses for such arguments.
ReductionParams reductionParams(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                const Target& target, Location where = Location::current());
/// Those, then others that are worth timing.
std::vector<ReductionParams> reductionCandidates(const Fusion& fusion,
                                                 const std::vector<ArgumentSpec>& arguments,
                                                 const Target& target,
                                                 Location where = Location::current());

/// Schedules a fusion in place, as one kernel. The result is right for any other arguments too.
void scheduleReduction(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                       const Target& target, Location where = Location::current());
void scheduleReduction(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                       const Target& target, const ReductionParams& params,
                       Location where = Location::current());

}  // namespace sinter
