// What every scheduling call shares: reading its numbers, refusing it, and taking it back.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// One call of the user's that schedules `graph`.
struct ScheduleCall {
  Graph& graph;
  std::string_view name;
  Location where = {};

  /// The tensor's name in backquotes.
  std::string quoted(TensorId tensor) const;
  /// "axis 2 of `x`"
  std::string axisName(TensorId tensor, int place) const;
  /// Throws a ScheduleError that shows the loop domains of `shown`.
  [[noreturn]] void refuse(const std::vector<TensorId>& shown, std::string_view cause,
                           std::string_view fix) const;

  /// The place of a loop axis. A negative one counts from the end.
  int axisPlace(TensorId tensor, int axis) const;
  /// A position as a count of loop axes. -1 is after the last.
  int positionIn(TensorId tensor, int position) const;
  /// Refuses to change a loop that the tensor shares with a producer or a consumer.
  void requireUnfrozen(TensorId tensor, int place) const;
};

/// Throws ScheduleError if the graph calls a user's kernel, and so cannot be one kernel.
void requireSchedulable(const Graph& graph, std::string_view name, Location where);

/// How many of the tensor's outermost loops are shared with other tensors.
int frozenCount(const Graph& graph, TensorId tensor);

/// Remembers loop domains and positions, so that a call that is refused half-way can be undone.
class ScheduleJournal {
 public:
  /// Call it before changing the tensor. It marks the graph as scheduled.
  void willChange(Graph& graph, TensorId tensor);
  void undo(Graph& graph);
  void forget() { saved_.clear(); }

  /// Runs `action`, and undoes all that is remembered if it throws.
  template <class Action>
  void guard(Graph& graph, const Action& action) {
    try {
      action();
    } catch (...) {
      undo(graph);
      throw;
    }
  }

 private:
  struct Saved {
    TensorId tensor;
    std::vector<AxisId> loop;
    std::vector<std::pair<ParallelType, bool>> bindings;
    int computeAt;
    Location inlinedAt;
  };

  std::vector<Saved> saved_;
  bool wasScheduled_ = false;
  int operationCount_ = 0;
};

}  // namespace sinter::detail
