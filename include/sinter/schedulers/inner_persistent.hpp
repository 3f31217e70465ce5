#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/kernel/target.hpp"
#include "sinter/runtime/argument.hpp"

namespace sinter {

class Fusion;

/// How the inner persistent scheduler keeps rows on chip while it reduces and normalizes them.
struct InnerPersistentParams {
  /// Whether the passes over a row read it from shared memory. Otherwise it is in registers, and
  /// its length must be a constant.
  bool inShared = false;
  int vectorWidth = 1;    // neighbouring elements that a thread takes together; a power of two
  int threads = 32;       // of one block, for each row
  int rowsPerBlock = 1;   // side by side, each with threads of its own
  int rowsPerThread = 1;  // which are loaded and reduced together
  int clusterSize = 1;    // the blocks that share a row; above 1 it needs sm_90
  int unroll = 1;         // of the passes over shared memory
  /// Whether a block's rows move to and from shared memory as one run of whole vectors, which suits
  /// short rows of odd length.
  bool staged = false;
  bool bulk = false;       // whether contiguous rows arrive by a bulk copy, which needs sm_90
  bool preload = false;    // whether weights, and what else only one pass reads, load with the row
  int residentBlocks = 0;  // that registers must leave room for on an SM; 0 for no demand

  bool operator==(const InnerPersistentParams&) const = default;
};
std::string toString(const InnerPersistentParams& params);
std::ostream& operator<<(std::ostream& out, const InnerPersistentParams& params);

// Each of these throws ScheduleError, with the reason, if the fusion is not one for this scheduler.

/// The parameters that the scheduler chooses for such arguments.
InnerPersistentParams innerPersistentParams(const Fusion& fusion,
                                            const std::vector<ArgumentSpec>& arguments,
                                            const Target& target,
                                            Location where = Location::current());
/// Those, then others that are worth timing.
std::vector<InnerPersistentParams> innerPersistentCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where = Location::current());

/// Schedules a fusion in place, as one kernel. Other arguments get the right result too, or an
/// error if their rows do not fit or a bulk copy finds them scattered.
void scheduleInnerPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                             const Target& target, Location where = Location::current());
void scheduleInnerPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                             const Target& target, const InnerPersistentParams& params,
                             Location where = Location::current());

}  // namespace sinter
