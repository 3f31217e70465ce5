#pragma once

#include <algorithm>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/ir/print.hpp"
#include "sinter/schedule/call.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL std::string ScheduleCall::quoted(TensorId tensor) const {
  return concat("`", graph.nameOf(tensor), "`");
}

SINTER_DECL std::string ScheduleCall::axisName(TensorId tensor, int place) const {
  return concat("axis ", place, " of ", quoted(tensor));
}

SINTER_DECL void ScheduleCall::refuse(const std::vector<TensorId>& shown, std::string_view cause,
                                      std::string_view fix) const {
  std::string text = concat(name, ": ", cause);
  for (const TensorId tensor : shown) {
    const TensorNode& node = graph[tensor];
    text +=
        concat("\n  ", graph.nameOf(tensor), ": ", domainText(graph, node.loop, node.computeAt));
    if (node.computeAt == 0) continue;
    text += "   (the axes left of | are inlined";
    text += node.inlinedAt.file == nullptr ? ")" : concat(", since ", node.inlinedAt.text(), ")");
  }
  fail<ScheduleError>(where, text, fix);
}

SINTER_DECL int ScheduleCall::axisPlace(TensorId tensor, int axis) const {
  const int dims = length(graph[tensor].loop);
  if (axis < -dims || axis >= dims) {
    refuse({tensor}, concat(axisName(tensor, axis), " is out of range"),
           dims == 0 ? "a tensor with no axes has none to schedule"
                     : concat("name an axis from ", -dims, " to ", dims - 1));
  }
  return axis < 0 ? axis + dims : axis;
}

SINTER_DECL int ScheduleCall::positionIn(TensorId tensor, int position) const {
  const int dims = length(graph[tensor].loop);
  if (position < -dims - 1 || position > dims) {
    refuse({tensor}, concat("position ", position, " of ", quoted(tensor), " is out of range"),
           concat("name a position from ", -dims - 1, " to ", dims));
  }
  return position < 0 ? position + dims + 1 : position;
}

SINTER_DECL void ScheduleCall::requireUnfrozen(TensorId tensor, int place) const {
  constexpr std::string_view fix = "transform the tensors first, and inline them afterwards";
  if (place < graph[tensor].computeAt) {
    const std::vector<TensorId> consumers = graph.consumers(tensor);
    refuse(
        {tensor},
        concat(
            axisName(tensor, place), " is left of its compute-at position",
            consumers.empty() ? "" : ", and shared with its consumer " + quoted(consumers.front())),
        fix);
  }
  if (place >= maxProducerPosition(graph, tensor)) return;
  std::vector<TensorId> producers = graph.producers(tensor);
  const auto reachesPlace = [&](TensorId producer) {
    const Edge edge{Edge::Kind::ToConsumer, producer, tensor};
    return matchedPosition(graph, edge, graph[producer].computeAt).value_or(place + 1) > place;
  };
  const auto found = std::ranges::find_if(producers, reachesPlace);
  const TensorId producer = found == producers.end() ? producers.front() : *found;
  refuse({tensor, producer},
         concat(axisName(tensor, place), " is shared with its inlined producer ", quoted(producer)),
         fix);
}

SINTER_DECL void requireSchedulable(const Graph& graph, std::string_view name, Location where) {
  if (!graph.firstCustom) return;
  const Operation& call = graph[graph.firstCustom];
  fail<ScheduleError>(where,
                      concat(name, ": a scheduled fusion is one kernel, and this one calls ",
                             call.custom ? concat("the custom kernel `", call.custom->entry, "`")
                                         : concat("`", call.name, "`, whose kernel is a template")),
                      "leave it unscheduled, or move the call to a fusion of its own");
}

SINTER_DECL int frozenCount(const Graph& graph, TensorId tensor) {
  return std::max(graph[tensor].computeAt, maxProducerPosition(graph, tensor));
}

SINTER_DECL void ScheduleJournal::willChange(Graph& graph, TensorId tensor) {
  // A user's propagator may add stages between two steps. Older domains would not fit them.
  if (operationCount_ != graph.operations.size()) forget();
  if (saved_.empty()) wasScheduled_ = graph.scheduled;
  operationCount_ = graph.operations.size();
  graph.scheduled = true;

  const TensorNode& node = graph[tensor];
  saved_.push_back({tensor, node.loop, {}, node.computeAt, node.inlinedAt});
  for (const AxisId axis : node.loop) {
    saved_.back().bindings.emplace_back(graph[axis].parallel, graph[axis].clustered);
  }
}

SINTER_DECL void ScheduleJournal::undo(Graph& graph) {
  if (operationCount_ != graph.operations.size()) forget();
  if (!saved_.empty()) graph.scheduled = wasScheduled_;
  for (; !saved_.empty(); saved_.pop_back()) {
    const Saved& saved = saved_.back();
    TensorNode& node = graph[saved.tensor];
    node.loop = saved.loop;
    node.computeAt = saved.computeAt;
    node.inlinedAt = saved.inlinedAt;
    for (int place = 0; place < length(node.loop); ++place) {
      graph[node.loop[place]].parallel = saved.bindings[place].first;
      graph[node.loop[place]].clustered = saved.bindings[place].second;
    }
  }
}

}  // namespace sinter::detail
