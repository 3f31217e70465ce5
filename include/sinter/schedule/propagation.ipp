#pragma once

#include <algorithm>

#include "sinter/analysis/axis_classes.hpp"
#include "sinter/schedule/describe.hpp"
#include "sinter/schedule/primitives.hpp"
#include "sinter/schedule/propagation.hpp"
#include "sinter/schedule/replay.hpp"
#include "sinter/schedule/spanning_tree.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace propagations {

/// The one member of `domain` in the class of `axis`, if there is just one.
SINTER_DECL AxisId onlyPeer(const AxisClasses& classes, const std::vector<AxisId>& domain,
                            AxisId axis) {
  const auto isPeer = [&](AxisId other) { return classes.together(other, axis); };
  return std::ranges::count_if(domain, isPeer) == 1 ? *std::ranges::find_if(domain, isPeer)
                                                    : AxisId();
}

}  // namespace propagations

SINTER_DECL int CarriedPositions::at(const ScheduleCall& call, TensorId tensor) const {
  const auto found = positions_.find(tensor);
  if (found == positions_.end()) {
    call.refuse({tensor}, concat("no position has been carried to ", call.quoted(tensor)),
                "build the tree and the propagator from the same reference");
  }
  return std::min(found->second, length(call.graph[tensor].loop));
}

SINTER_DECL TransformPropagation::TransformPropagation(const ScheduleCall& call, TensorId reference,
                                                       int position, Reach reach)
    : call_(call), reference_(reference), position_(position), reach_(reach) {
  restart();
}

SINTER_DECL void TransformPropagation::restart() {
  positions_.restart(reference_, call_.positionIn(reference_, position_));
}

SINTER_DECL int TransformPropagation::sourcePosition(const Edge& edge) const {
  return reach_ == Reach::WholeDomain ? length(call_.graph[edge.from].loop)
                                      : positions_.at(call_, edge.from);
}

SINTER_DECL std::optional<int> TransformPropagation::matched(const Edge& edge) const {
  const int position = sourcePosition(edge);
  if (edge.kind == Edge::Kind::ToSibling) {
    return haveSameLoops(call_.graph, edge.from, edge.to) ? std::optional(position) : std::nullopt;
  }
  const std::vector<int> matches =
      EdgeMap(call_.graph, edge).matchedPositions(EdgeMap::Unmatchable::IsPassedOver);
  return position < length(matches) ? std::optional(matches[position]) : std::nullopt;
}

SINTER_DECL void TransformPropagation::step(ScheduleJournal& journal, const Edge& edge) {
  const Graph& graph = call_.graph;
  const int position = sourcePosition(edge);
  const std::optional<int> match = matched(edge);
  int reached = match.value_or(position);
  if (!match && edge.kind == Edge::Kind::ToSibling) {
    replay(call_, journal, edge, length(graph[edge.from].loop));
  } else if (!match) {
    reached = replay(call_, journal, edge, position);
  }
  positions_.set(edge.to, reached);

  if (!dumping(Dump::Propagation)) return;
  dump(Dump::Propagation, concat("transforms, ", edgeName(edge.kind)),
       concat("  from: ", tensorText(graph, edge.from), " at ", position, "\n  ",
              match ? "skipped" : "replayed", "\n  to: ", tensorText(graph, edge.to), " at ",
              reached));
}

SINTER_DECL bool TransformPropagation::isMatched(const Edge& edge) const {
  return matched(edge) == positions_.at(call_, edge.to);
}

SINTER_DECL void propagateTransformsFrom(const ScheduleCall& call, TensorId reference,
                                         std::optional<int> position) {
  if (position) position = call.positionIn(reference, *position);
  TransformPropagation propagation(call, reference, position.value_or(-1));
  const auto path =
      spanningTree(call.graph, *dataflowOf(call.graph, reference), reference, position);
  ScheduleJournal journal;
  journal.guard(call.graph, [&] {
    for (const Edge& edge : path) propagation.step(journal, edge);
  });
}

SINTER_DECL void parallelizeLike(const ScheduleCall& call, TensorId reference,
                                 const std::vector<TensorId>& selected,
                                 const std::vector<ParallelType>& types) {
  Graph& graph = call.graph;
  const std::shared_ptr<const Dataflow> flow = dataflowOf(graph, reference);
  // Over all edges, one broadcast would join the unrelated axes that resolve it. A tree cannot.
  constexpr auto apart = AxisClasses::Broadcasts::StayApart;
  const AxisClasses exact(graph, flow->order(), apart);
  const AxisClasses permissive(graph, flow->order(), apart, spanningTree(graph, *flow, reference));

  for (const TensorId tensor : selected.empty() ? flow->order() : selected) {
    if (graph.isInput(tensor)) continue;
    for (const AxisId axis : graph[tensor].loop) {
      AxisId peer = propagations::onlyPeer(exact, graph[reference].loop, axis);
      if (!peer) peer = propagations::onlyPeer(permissive, graph[reference].loop, axis);
      if (!peer) continue;
      const Axis& model = graph[peer];
      Axis& node = graph[axis];
      const bool isWanted =
          types.empty() ? isLaunched(model.parallel) : contains(types, model.parallel);
      if (!isWanted || !obstacleToBinding(node, model.parallel).empty()) continue;
      if (node.parallel == model.parallel && (node.clustered || !model.clustered)) continue;
      node.parallel = model.parallel;
      node.clustered = model.clustered;
      graph.scheduled = true;
    }
  }
}

}  // namespace sinter::detail
