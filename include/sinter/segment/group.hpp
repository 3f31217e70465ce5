#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinter/analysis/tracer.hpp"
#include "sinter/kernel/target.hpp"
#include "sinter/segment/tasks.hpp"

namespace sinter::detail {

/// What every step of segmentation works on. Each input of `graph` that is read has a layout.
struct Segmentation {
  const Graph& graph;
  Storages& storages;
  Facts& facts;
  const Target& target;
  Budget budget;
  Tasks plan;
  std::unordered_map<TensorId, std::vector<int>> readers = {};  // tasks, by what they load

  /// Where a tensor that is loaded lies.
  Layout layoutOf(TensorId tensor) const;
  Layout layoutOf(const Place& place) const;
};

/// A task, laid in its group's space.
struct Member {
  int task;
  std::vector<Linear> placement;  // the index along each of the task's axes
};

/// Which element of a tensor each point of a space touches. For an input that is its offset in
/// memory, and for a kept tensor its number in row-major order.
struct Touch {
  TensorId tensor;
  std::optional<Linear> element;  // nothing unless it is linear
};

/// Tasks that run as one kernel, over one space in which each covers whole axes.
struct Group {
  std::vector<Expr> extents;    // none is 1
  std::vector<Member> members;  // in the order of the tasks
  std::vector<Touch> reads;     // of tensors that it does not define
  std::vector<Touch> writes;    // of those that it does
  std::vector<AxisSet> reductions;
  int operations = 0;

  AxisSet allAxes() const { return axisBit(length(extents)) - 1; }
  bool has(int task) const;
};

/// The most axes that a space may be split into.
inline constexpr int mostGroupAxes = 2 * maxRank;

/// A group of one task, whose axes are split where that spares its reshapes a division. Chooses the
/// strides of the storages that the task is the first to write, so call it in the tasks' order.
Group groupOf(Segmentation& segmentation, int task);

/// The stores that a group makes: its tasks' own, and those that other groups read.
std::vector<std::pair<const Member*, Store>> storesOf(const Segmentation& segmentation,
                                                      const Group& group);

/// A tracer over the group's space that loads just what the group does not compute.
Tracer tracerFor(const Segmentation& segmentation, const Group& group);

/// The index of a member along its task's axes, less those that it reduces if `visible`.
std::vector<Expr> indexOfMember(const Segmentation& segmentation, const Group& group,
                                const Member& member, bool visible = true);

}  // namespace sinter::detail
