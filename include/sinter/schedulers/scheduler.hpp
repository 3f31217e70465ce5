#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/runtime/argument.hpp"
#include "sinter/schedulers/problem.hpp"

namespace sinter {
class Fusion;
}

namespace sinter::detail {

/// Why a scheduler declines, as a clause for people: "it has a reduction". Nothing if it accepts.
using Refusal = std::optional<std::string>;

/// How a kernel runs side by side with others of its scheduler.
struct Sharing {
  std::vector<int> launchClass = {};  // equal in all that share a launch
  bool crossesBlocks = false;         // so that it takes pointers to work memory and counters
};

/// One row of the table of automatic schedulers.
struct Scheduler {
  std::string_view name;  // as in KernelPlan::scheduler, and the start of kernels' names
  /// Asked about each union that the segmenter considers, so it must be cheap. Accepting a union
  /// claims that it is no slower than its pieces apart.
  Refusal (*refusal)(const Problem& problem);
  /// Chooses parameters and applies them to `fusion`, whose graph is `problem.graph`, through the
  /// public primitives alone. Returns the parameters, printed. If it or lowering throws
  /// ScheduleError, planning tries the next scheduler that accepts, and then cuts the segment.
  /// The launch must be legal for every call that the questions put to `problem.facts` let in.
  std::string (*schedule)(Fusion& fusion, const Problem& problem);
  /// Nothing, or null for all problems, if the kernel would not gain from sharing a launch. Else
  /// `schedule`, given Problem::sharesLaunch, makes what `lower` takes as one of several parts.
  std::optional<Sharing> (*sharing)(const Problem& problem) = nullptr;
  /// Whether, for all its reductions, one thread loads each element of a full-size tensor, once,
  /// and stores what follows from that element.
  bool loadsOnce = false;
};

/// In order of preference. The last takes any lone reduction, however slowly.
const std::vector<Scheduler>& schedulers();

/// The first that accepts; else null, with each one's reason added to `reasons` if that is given.
const Scheduler* findScheduler(const Problem& problem, std::string* reasons = nullptr);

/// Throws the ScheduleError for parameters that `refusal` finds fault with.
void requireLegal(const Refusal& refusal, std::string_view scheduler, Location where);

// ---- The bodies of the public calls, such as schedulePointwise and pointwiseParams. ----

/// Shows `use` the problem that a copy of a user's fusion poses for such arguments. Throws
/// ScheduleError, with the reason, if it is already scheduled or `scheduler` declines it.
void inspectFusion(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                   const Target& target, const Scheduler& scheduler, Location where,
                   const std::function<void(const Problem&)>& use);

/// Likewise on the fusion itself, which `apply` schedules. Views that keep its tensors from lying
/// in one space are first moved to the loads. If anything throws, the fusion is left as it was.
void scheduleInPlace(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                     const Target& target, const Scheduler& scheduler, Location where,
                     const std::function<void(const Problem&)>& apply);

}  // namespace sinter::detail
