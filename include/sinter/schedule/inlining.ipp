#pragma once

#include <algorithm>

#include "sinter/schedule/describe.hpp"
#include "sinter/schedule/inlining.hpp"
#include "sinter/schedule/spanning_tree.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL Inliner::Inliner(const ScheduleCall& call, TensorId wanted,
                             const std::vector<AxisId>& keepOut)
    : call_(call),
      flow_(dataflowOf(call.graph, wanted)),
      keepOut_(keepOut.begin(), keepOut.end()) {}

SINTER_DECL bool Inliner::isKept(AxisId axis, Effort effort) const {
  const ParallelType type = call_.graph[axis].parallel;
  return type == ParallelType::Vectorize || type >= ParallelType::Group ||
         (type == ParallelType::Unroll && effort == Effort::Best) || keepOut_.contains(axis);
}

SINTER_DECL Inliner::Limit Inliner::ownLimit(TensorId tensor, Effort effort) const {
  const Graph& graph = call_.graph;
  const std::vector<AxisId>& loop = graph[tensor].loop;
  const std::vector<AxisId> unmappable = flow_->unmappableAxes(graph, tensor);
  for (int place = 0; place < length(loop); ++place) {
    if (graph[loop[place]].isReduction()) return {place, Obstacle::Reduction, tensor};
    if (isKept(loop[place], effort)) return {place, Obstacle::Kept, tensor};
    if (!unmappable.empty() && !graph.sourcesIn(unmappable, {loop[place]}).empty()) {
      return {place, Obstacle::Unmappable, tensor};
    }
  }
  return {length(loop), Obstacle::None, tensor};
}

SINTER_DECL Inliner::Limit Inliner::consumersLimit(Limit limit, Effort effort) const {
  const Graph& graph = call_.graph;
  const TensorId tensor = limit.tensor;
  // A consumer that lacks a broadcast would run again for each index that another resolves it to.
  std::vector<TensorId> lacker(graph[tensor].loop.size());
  std::vector<bool> isShared(lacker.size());
  for (const TensorId consumer : flow_->liveConsumers(graph, tensor)) {
    const std::vector<int> matches =
        EdgeMap(graph, {Edge::Kind::ToConsumer, tensor, consumer}).matchedPositions();
    for (int place = 0; place < limit.position; ++place) {
      if (place + 1 >= length(matches)) {
        limit = {place, Obstacle::Mismatch, tensor, consumer};
      } else if (matches[place + 1] == matches[place]) {
        lacker[place] = consumer;
      } else if (isKept(graph[consumer].loop[matches[place + 1] - 1], effort)) {
        limit = {place, Obstacle::ConsumerKept, tensor, consumer};
      } else {
        isShared[place] = true;
      }
    }
  }
  for (int place = 0; place < limit.position; ++place) {
    if (lacker[place] && isShared[place]) return {place, Obstacle::Squeezed, tensor, lacker[place]};
  }
  return limit;
}

SINTER_DECL Inliner::Limit Inliner::limitOf(TensorId tensor, Effort effort) const {
  Limit limit = consumersLimit(ownLimit(tensor, effort), effort);
  for (const TensorId sibling : call_.graph.siblings(tensor)) {
    const Edge edge{Edge::Kind::ToSibling, tensor, sibling};
    const int alike = length(EdgeMap(call_.graph, edge).matchedPositions()) - 1;
    if (alike < limit.position) limit = {alike, Obstacle::Mismatch, tensor, sibling};
    const Limit theirs = consumersLimit(ownLimit(sibling, effort), effort);
    if (theirs.position < limit.position) limit = theirs;
  }
  return limit;
}

SINTER_DECL void Inliner::refuse(TensorId tensor, int position, const Limit& limit) const {
  const Graph& graph = call_.graph;
  const std::string other = limit.other ? call_.quoted(limit.other) : std::string();
  std::string why;
  std::string fix = concat("inline at ", limit.position, " or less, or with best effort");
  switch (limit.obstacle) {
    case Obstacle::None:
    case Obstacle::Reduction:
      why = "is a reduction";
      break;
    case Obstacle::Kept:
      why = concat("is ", toString(graph[graph[limit.tensor].loop[limit.position]].parallel));
      break;
    case Obstacle::Unmappable:
      why = "must be held whole, since it is read again after a reduction or a view over it";
      break;
    case Obstacle::Mismatch:
      why = "matches no loop of " + other;
      fix = "propagate transforms first, or " + fix;
      break;
    case Obstacle::ConsumerKept:
      why = "maps to a Vectorize, Group, Bulk or Mma axis of " + other;
      break;
    case Obstacle::Squeezed:
      why = concat("is a broadcast that ", other, " lacks and another consumer has");
      break;
  }
  std::vector<TensorId> shown = {limit.tensor};
  if (limit.other) shown.push_back(limit.other);
  call_.refuse(shown,
               concat(call_.quoted(tensor), " cannot be inlined at position ", position, ": ",
                      call_.axisName(limit.tensor, limit.position), " ", why),
               fix);
}

SINTER_DECL void Inliner::inlineAt(ScheduleJournal& journal, TensorId tensor, int position,
                                   Effort effort) const {
  Graph& graph = call_.graph;
  if (graph.isInput(tensor) || position == 0) return;
  const Limit limit = limitOf(tensor, effort);
  int reached = effort == Effort::Best ? std::min(position, limit.position) : position;
  while (reached > 0 && graph[graph[tensor].loop[reached - 1]].isBroadcast()) --reached;
  if (reached > limit.position) refuse(tensor, position, limit);

  for (const TensorId result : graph[graph[tensor].definition].results) {
    if (graph[result].computeAt >= reached) continue;
    journal.willChange(graph, result);
    graph[result].computeAt = reached;
    graph[result].inlinedAt = call_.where;
  }
}

SINTER_DECL void Inliner::inlineMost(ScheduleJournal& journal,
                                     const std::vector<TensorId>& tensors) const {
  for (const TensorId tensor : tensors) {
    inlineAt(journal, tensor, length(call_.graph[tensor].loop), Effort::Best);
  }
}

SINTER_DECL InlinePropagation::InlinePropagation(const ScheduleCall& call, TensorId reference,
                                                 int position, ComputeAtMode mode,
                                                 Mismatch mismatch, Selection selected)
    : call_(call),
      reference_(reference),
      position_(position),
      mode_(mode),
      mismatch_(mismatch),
      selected_(std::move(selected)) {
  positions_.restart(reference_, call_.positionIn(reference_, position_));
}

SINTER_DECL void InlinePropagation::start(ScheduleJournal& journal) {
  const int position = call_.positionIn(reference_, position_);
  positions_.restart(reference_, position);
  inlineIfSelected(journal, reference_, position);
}

SINTER_DECL int InlinePropagation::carry(const Edge& edge) const {
  const int position = positions_.at(call_, edge.from);
  if (edge.kind == Edge::Kind::ToSibling) {
    if (haveSameLoops(call_.graph, edge.from, edge.to)) return position;
    call_.refuse({edge.from, edge.to},
                 concat("the siblings ", call_.quoted(edge.from), " and ", call_.quoted(edge.to),
                        " are transformed differently"),
                 "propagate transforms from one to the other first");
  }
  const std::vector<int> matches = EdgeMap(call_.graph, edge).matchedPositions();
  if (position < length(matches)) return matches[position];
  if (mismatch_ == Mismatch::LowersPosition) return matches.back();
  call_.refuse({edge.from, edge.to},
               concat("position ", position, " cannot be carried to ", call_.quoted(edge.to), ": ",
                      call_.axisName(edge.from, length(matches) - 1), " matches none of its loops"),
               "propagate transforms first, or use ComputeAtMode::BestEffort");
}

SINTER_DECL void InlinePropagation::inlineIfSelected(ScheduleJournal& journal, TensorId tensor,
                                                     int position) {
  if (selected_ && !selected_->contains(tensor)) return;
  if (!inliner_ || !inliner_->flow().describes(call_.graph)) inliner_.emplace(call_, reference_);
  if (mode_ == ComputeAtMode::MostInlined) position = length(call_.graph[tensor].loop);
  inliner_->inlineAt(journal, tensor, position,
                     mode_ == ComputeAtMode::Standard ? Effort::Strict : Effort::Best);
}

SINTER_DECL void InlinePropagation::step(ScheduleJournal& journal, const Edge& edge) {
  const int position = carry(edge);
  positions_.set(edge.to, position);
  inlineIfSelected(journal, edge.to, position);

  if (!dumping(Dump::Propagation)) return;
  dump(Dump::Propagation, concat("inlining, ", edgeName(edge.kind)),
       concat("  from: ", tensorText(call_.graph, edge.from), " at ",
              positions_.at(call_, edge.from), "\n  to: ", tensorText(call_.graph, edge.to), " at ",
              position));
}

SINTER_DECL void InlinePropagation::run(ScheduleJournal& journal, const std::vector<Edge>& path) {
  start(journal);
  for (const Edge& edge : path) step(journal, edge);
}

SINTER_DECL void inlineFrom(const ScheduleCall& call, TensorId reference, int position,
                            Effort effort, InlinePropagation::Selection selected) {
  position = call.positionIn(reference, position);
  const auto path =
      spanningTree(call.graph, *dataflowOf(call.graph, reference), reference, position);
  InlinePropagation propagation(
      call, reference, position,
      effort == Effort::Best ? ComputeAtMode::BestEffort : ComputeAtMode::Standard,
      InlinePropagation::Mismatch::LowersPosition, std::move(selected));
  ScheduleJournal journal;
  journal.guard(call.graph, [&] { propagation.run(journal, path); });
}

}  // namespace sinter::detail
