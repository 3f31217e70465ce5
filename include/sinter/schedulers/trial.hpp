#pragma once

#include <algorithm>
#include <utility>

#include "sinter/support/id.hpp"

namespace sinter::detail {

/// While one lives, the schedulers that its thread runs take the candidate at `place` in their
/// lists, or else their last. So a candidate can be timed on the very graph that planning makes,
/// which may differ from the user's.
class Trial {
 public:
  explicit Trial(int place) : place_(place), outer_(std::exchange(current(), this)) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { current() = outer_; }

  /// The length of the longest list met so far.
  int listed() const { return listed_; }

  /// `chosen`, unless there is a trial. Only then is `list` called.
  template <class Params, class List>
  static Params pick(const Params& chosen, List list) {
    Trial* const trial = current();
    if (trial == nullptr) return chosen;
    const auto candidates = list();
    trial->listed_ = std::max(trial->listed_, length(candidates));
    return candidates.empty() ? chosen
                              : candidates[std::min(trial->place_, length(candidates) - 1)];
  }

 private:
  static Trial*& current() {
    thread_local Trial* trial = nullptr;
    return trial;
  }

  int place_;
  int listed_ = 0;
  Trial* outer_;
};

}  // namespace sinter::detail
