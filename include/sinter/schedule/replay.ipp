#pragma once

#include <algorithm>

#include "sinter/ir/print.hpp"
#include "sinter/schedule/replay.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace replays {

class Replay {
 public:
  Replay(const ScheduleCall& call, Edge edge, int position);

  /// The target's new loop domain. It starts with `position()` counterparts of the source's axes.
  std::vector<AxisId> build();
  int position() const { return length(wantedTerms_); }

 private:
  struct Leaf {
    AxisId axis;
    int term;
  };

  bool readsAny(TransformId id, const std::vector<int>& terms) const;
  bool isAmong(TransformId id, const std::vector<TransformId>& others) const;
  std::vector<int> inputTerms(const std::vector<TransformId>& transforms) const;
  std::vector<TransformId> missingSteps() const;
  void keepOldTransforms(const std::vector<int>& newlyRead);
  void replaceLeaves(const std::vector<AxisId>& inputs, const std::vector<AxisId>& outputs,
                     TransformId model);
  void applyStep(TransformId step);
  std::vector<AxisId> orderedLeaves() const;
  [[noreturn]] void refuse(std::string_view cause) const;

  const ScheduleCall& call_;
  Graph& graph_;
  Edge edge_;
  EdgeMap map_;
  std::vector<int> wantedTerms_;
  std::vector<TransformId> steps_;  // of the source
  std::vector<AxisId> top_;         // of the target, as are the rest
  std::vector<TransformId> old_, fixed_, kept_;
  std::vector<Leaf> leaves_;
};

SINTER_DECL Replay::Replay(const ScheduleCall& call, Edge edge, int position)
    : call_(call), graph_(call.graph), edge_(edge), map_(call.graph, edge) {
  const TensorNode& source = graph_[edge.from];
  const TensorNode& target = graph_[edge.to];
  const std::vector<AxisId> outer(source.loop.begin(), source.loop.begin() + position);
  for (const AxisId axis : outer) {
    if (map_.isReplayable(axis)) wantedTerms_.push_back(map_.termOf(axis));
  }
  steps_ = graph_.transformsBetween(
      edge.kind == Edge::Kind::ToConsumer ? source.logical : source.root, outer);
  std::erase_if(steps_, [&](TransformId id) {
    return map_.isTransparent(id) ||
           map_.standingOf(graph_[id].outputs.front()) != EdgeMap::Standing::Shared;
  });
  top_ = edge.kind == Edge::Kind::ToProducer ? target.logical : target.root;
  old_ = graph_.transformsBetween(top_, target.loop);
  fixed_ = graph_.transformsBetween(top_, target.logical);
}

SINTER_DECL bool Replay::readsAny(TransformId id, const std::vector<int>& terms) const {
  return std::ranges::any_of(graph_[id].inputs,
                             [&](AxisId input) { return contains(terms, map_.termOf(input)); });
}

SINTER_DECL bool Replay::isAmong(TransformId id, const std::vector<TransformId>& others) const {
  const int term = map_.termOf(graph_[id].outputs.front());
  return std::ranges::any_of(others, [&](TransformId other) {
    return !map_.isTransparent(other) && map_.termOf(graph_[other].outputs.front()) == term;
  });
}

SINTER_DECL std::vector<int> Replay::inputTerms(const std::vector<TransformId>& transforms) const {
  std::vector<int> terms;
  for (const TransformId id : transforms) {
    for (const AxisId input : graph_[id].inputs) terms.push_back(map_.termOf(input));
  }
  return terms;
}

SINTER_DECL std::vector<TransformId> Replay::missingSteps() const {
  std::vector<TransformId> missing = steps_;
  std::erase_if(missing, [&](TransformId step) { return isAmong(step, kept_); });
  return missing;
}

/// Puts `outputs`, which have the terms of `model`'s, where the first of `inputs` stood.
SINTER_DECL void Replay::replaceLeaves(const std::vector<AxisId>& inputs,
                                       const std::vector<AxisId>& outputs, TransformId model) {
  const auto isInput = [&](const Leaf& leaf) { return contains(inputs, leaf.axis); };
  auto place = std::ranges::find_if(leaves_, isInput);
  for (int output = 0; output < length(outputs); ++output) {
    place =
        leaves_.insert(place, {outputs[output], map_.termOf(graph_[model].outputs[output])}) + 1;
  }
  std::erase_if(leaves_, isInput);
}

SINTER_DECL void Replay::keepOldTransforms(const std::vector<int>& newlyRead) {
  std::vector<int> claimed = inputTerms(steps_);
  claimed.insert(claimed.end(), wantedTerms_.begin(), wantedTerms_.end());
  kept_.clear();
  leaves_.clear();
  for (const AxisId axis : top_) leaves_.push_back({axis, map_.termOf(axis)});

  for (const TransformId id : old_) {
    const bool isFixed = contains(fixed_, id);
    const bool hasInputs = std::ranges::all_of(graph_[id].inputs, [&](AxisId input) {
      return std::ranges::find(leaves_, input, &Leaf::axis) != leaves_.end();
    });
    const bool fits = map_.isTransparent(id) ? isFixed || !readsAny(id, newlyRead)
                                             : isAmong(id, steps_) || !readsAny(id, claimed);
    if (hasInputs && fits) {
      kept_.push_back(id);
      replaceLeaves(graph_[id].inputs, graph_[id].outputs, id);
    } else if (isFixed) {
      refuse(concat("that contradicts the ", transformName(graph_, id), " of ",
                    domainText(graph_, graph_[id].inputs),
                    " by which a reshape or an rFactor gives ", call_.quoted(edge_.to),
                    " its shape"));
    }
  }
}

SINTER_DECL void Replay::applyStep(TransformId step) {
  std::vector<AxisId> inputs;
  for (const AxisId input : graph_[step].inputs) {
    const auto leaf = std::ranges::find(leaves_, map_.termOf(input), &Leaf::term);
    invariant(leaf != leaves_.end(), "a replayed transform has lost its input");
    inputs.push_back(leaf->axis);
  }
  if (graph_[inputs.front()].isReduction() != graph_[inputs.back()].isReduction()) {
    refuse(concat("that would merge its axes ", domainText(graph_, inputs),
                  ", of which only one is a reduction"));
  }
  if (graph_[step].kind == TransformKind::Swizzle && graph_[step].mode == SwizzleMode::Data &&
      graph_[edge_.to].memory == MemoryType::Global) {
    refuse("the layout of Global memory cannot be swizzled");
  }
  replaceLeaves(inputs, graph_.apply(step, inputs), step);
}

SINTER_DECL std::vector<AxisId> Replay::orderedLeaves() const {
  std::vector<AxisId> loop;
  const auto take = [&](auto leaf) {
    if (leaf != leaves_.end() && !contains(loop, leaf->axis)) loop.push_back(leaf->axis);
  };
  for (const int term : wantedTerms_) take(std::ranges::find(leaves_, term, &Leaf::term));
  invariant(length(loop) == position(), "a replay has not made every wanted axis");

  std::vector<int> madeTerms;
  for (const TransformId step : steps_) {
    for (const AxisId output : graph_[step].outputs) madeTerms.push_back(map_.termOf(output));
  }
  for (const AxisId axis : graph_[edge_.from].loop) {
    const int term = map_.termOf(axis);
    if (contains(madeTerms, term)) take(std::ranges::find(leaves_, term, &Leaf::term));
  }
  for (const AxisId axis : graph_[edge_.to].loop) {
    take(std::ranges::find(leaves_, axis, &Leaf::axis));
  }
  for (auto leaf = leaves_.begin(); leaf != leaves_.end(); ++leaf) take(leaf);
  return loop;
}

SINTER_DECL void Replay::refuse(std::string_view cause) const {
  call_.refuse(
      {edge_.from, edge_.to},
      concat(call_.quoted(edge_.to), " cannot follow ", call_.quoted(edge_.from), ": ", cause),
      concat("propagate from ", call_.quoted(edge_.to),
             ", or leave it out with a selector or a lower position"));
}

SINTER_DECL std::vector<AxisId> Replay::build() {
  // A new transform displaces a transparent one on its input, and with it what was built on that.
  std::vector<TransformId> missing;
  for (std::size_t known = 0;; known = missing.size()) {
    keepOldTransforms(inputTerms(missing));
    missing = missingSteps();
    if (missing.size() == known) break;
  }
  for (const TransformId step : missing) applyStep(step);
  return orderedLeaves();
}

}  // namespace replays

SINTER_DECL int replay(const ScheduleCall& call, ScheduleJournal& journal, Edge edge,
                       int position) {
  Graph& graph = call.graph;
  replays::Replay plan(call, edge, position);
  std::vector<AxisId> loop = plan.build();
  const std::vector<AxisId>& old = graph[edge.to].loop;
  if (loop == old) return plan.position();

  const auto changed = static_cast<int>(std::ranges::mismatch(old, loop).in1 - old.begin());
  if (changed < frozenCount(graph, edge.to)) {
    call.refuse({edge.from, edge.to},
                concat("to follow ", call.quoted(edge.from), ", ", call.axisName(edge.to, changed),
                       " would have to change, but inlining has frozen it"),
                "propagate transforms before inlining, or leave the tensor out with a selector");
  }
  journal.willChange(graph, edge.to);
  for (const AxisId axis : old) {
    if (contains(loop, axis)) continue;
    graph[axis].parallel = ParallelType::Serial;
    graph[axis].clustered = false;
  }
  graph[edge.to].loop = std::move(loop);
  return plan.position();
}

}  // namespace sinter::detail
