#pragma once

#include <algorithm>
#include <optional>

#include "sinter/analysis/axis_classes.hpp"
#include "sinter/ir/print.hpp"
#include "sinter/schedule/caching.hpp"
#include "sinter/schedule/reductions.hpp"
#include "sinter/schedule/replay.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace reduction_stages {

SINTER_DECL OpId reductionOf(const ScheduleCall& call, TensorId tensor) {
  const OpId definition = call.graph[tensor].definition;
  if (definition && call.graph[definition].kind == OpKind::Reduction) return definition;
  call.refuse({tensor}, concat(call.quoted(tensor), " is not the result of a reduction"),
              "name the tensor that has the reduction axes; it may be a producer of this one");
}

SINTER_DECL std::vector<int> factoredPlaces(const ScheduleCall& call, TensorId tensor,
                                            const std::vector<int>& axes) {
  const Graph& graph = call.graph;
  const std::vector<AxisId>& loop = graph[tensor].loop;
  std::vector<int> places;
  for (const int axis : axes) {
    const int place = call.axisPlace(tensor, axis);
    if (!graph[loop[place]].isReduction()) {
      call.refuse({tensor}, concat(call.axisName(tensor, place), " is not a reduction axis"),
                  "name only reduction axes");
    }
    if (!contains(places, place)) places.push_back(place);
  }
  const auto isReduction = [&](AxisId axis) { return graph[axis].isReduction(); };
  if (places.empty() || length(places) == std::ranges::count_if(loop, isReduction)) {
    call.refuse({tensor},
                concat(places.empty() ? "no" : "every", " reduction axis of ", call.quoted(tensor),
                       " is named, so one stage would have nothing to reduce"),
                "split the reduction, and name the parts that the first stage reduces");
  }
  return places;
}

/// The logical domain, with each reduction axis replaced by the loop axes that come from it.
SINTER_DECL std::vector<AxisId> logicalWithReductionLoops(const Graph& graph, TensorId tensor) {
  std::vector<AxisId> domain = graph[tensor].logical;
  for (const TransformId id : graph.transformsBetween(domain, graph[tensor].loop)) {
    const Transform& transform = graph[id];
    if (!graph[transform.inputs.front()].isReduction()) continue;
    domain.insert(std::ranges::find(domain, transform.inputs.front()), transform.outputs.begin(),
                  transform.outputs.end());
    for (const AxisId input : transform.inputs) std::erase(domain, input);
  }
  return domain;
}

/// Leaves as reductions only the loop axes at `places`, and what they derive from.
SINTER_DECL void narrowReduction(Graph& graph, TensorId tensor, const std::vector<int>& places) {
  const TensorNode& node = graph[tensor];
  std::vector<AxisId> reduced;
  reduced.reserve(places.size());
  for (const int place : places) reduced.push_back(node.loop[place]);
  std::vector<AxisId> all = node.root;
  for (const TransformId id : graph.transformsBetween(node.root, node.loop)) {
    all.insert(all.end(), graph[id].outputs.begin(), graph[id].outputs.end());
  }
  for (const AxisId axis : all) {
    if (graph[axis].isReduction() && graph.sourcesIn({axis}, reduced).empty()) {
      graph[axis].kind = AxisKind::Iteration;
    }
  }
}

/// Adds the tensor's first stage, and takes the axes at `places` from the tensor itself.
SINTER_DECL TensorId addFirstStage(const ScheduleCall& call, TensorId tensor,
                                   const std::vector<int>& places) {
  Graph& graph = call.graph;
  const TensorId first = addStage(call, tensor, Graph::DomainCopy::Whole, "_partial");
  graph[first].logical = logicalWithReductionLoops(graph, first);
  narrowReduction(graph, first, places);
  unbind(graph, first, ParallelType::Group);

  TensorNode& second = graph[tensor];
  std::vector<AxisId> root = logicalWithReductionLoops(graph, tensor);
  for (const int place : places) std::erase(root, second.loop[place]);
  std::erase_if(second.loop,
                [&](AxisId axis) { return graph[axis].isReduction() && !contains(root, axis); });
  for (const AxisId axis : root) graph[axis].definition = {};
  second.root = second.logical = root;
  return first;
}

SINTER_DECL void matchSiblings(const ScheduleCall& call, TensorId tensor) {
  ScheduleJournal journal;
  journal.guard(call.graph, [&] {
    for (const TensorId sibling : call.graph.siblings(tensor)) {
      const int dims = length(call.graph[tensor].loop);
      replay(call, journal, {Edge::Kind::ToSibling, tensor, sibling}, dims);
    }
  });
}

SINTER_DECL void requireSameRoots(const ScheduleCall& call, TensorId a, TensorId b) {
  const Graph& graph = call.graph;
  std::optional<AxisClasses> exact;
  const auto agree = [&](AxisId x, AxisId y) {
    if (graph[x].kind != graph[y].kind) return false;
    if (graph[x].extent == graph[y].extent) return true;
    if (!exact) exact.emplace(graph, shownTensors(graph));
    return exact->together(x, y);
  };
  if (std::ranges::equal(graph[a].root, graph[b].root, agree)) return;
  call.refuse({a, b},
              concat(call.quoted(a), " reduces ", domainText(graph, graph[a].root), ", but ",
                     call.quoted(b), " reduces ", domainText(graph, graph[b].root)),
              "group reductions of the same axes of tensors that are known to have one shape");
}

SINTER_DECL void requireSameSchedule(const ScheduleCall& call, TensorId a, TensorId b) {
  const Graph& graph = call.graph;
  bool isSame = haveSameLoops(graph, a, b);
  if (isSame) {
    const EdgeMap map(graph, {Edge::Kind::ToSibling, a, b});
    const auto agree = [&](AxisId x, AxisId y) {
      return map.termOf(x) == map.termOf(y) && graph[x].kind == graph[y].kind;
    };
    isSame = std::ranges::equal(graph[a].logical, graph[b].logical, agree);
  }
  const std::string both = concat(call.quoted(a), " and ", call.quoted(b));
  if (!isSame) {
    call.refuse(
        {a, b}, both + " are transformed differently",
        "group them before transforming them, or propagate transforms from one to the other");
  }
  if (graph[a].computeAt != graph[b].computeAt) {
    call.refuse({a, b}, both + " have different compute-at positions",
                "group them before inlining them");
  }
}

SINTER_DECL void requireIndependent(const ScheduleCall& call, const std::vector<OpId>& group) {
  const Graph& graph = call.graph;
  for (const OpId member : group) {
    const TensorId result = graph[member].results.front();
    for (const TensorId ancestor : graph.ancestry(graph.producers(result))) {
      if (!contains(group, graph[ancestor].definition)) continue;
      call.refuse({result, ancestor},
                  concat(call.quoted(result), " depends on ", call.quoted(ancestor)),
                  "group only reductions that can run at the same time");
    }
  }
}

}  // namespace reduction_stages

SINTER_DECL TensorId rFactor(const ScheduleCall& call, TensorId tensor,
                             const std::vector<int>& axes) {
  Graph& graph = call.graph;
  const OpId definition = reduction_stages::reductionOf(call, tensor);
  if (graph[definition].isFirstStage) {
    call.refuse({tensor}, concat(call.quoted(tensor), " is itself the first stage of an rFactor"),
                "factor the second stage again");
  }
  const std::vector<int> places = reduction_stages::factoredPlaces(call, tensor, axes);
  reduction_stages::matchSiblings(call, tensor);

  Operation second{.kind = OpKind::Reduction,
                   .name = graph[definition].name,
                   .results = graph[definition].results,
                   .reducers = graph[definition].reducers};
  for (int slot = 0; slot < length(second.results); ++slot) {
    const TensorId first = reduction_stages::addFirstStage(call, second.results[slot], places);
    graph[first].definition = definition;
    graph[definition].results[slot] = first;
    second.operands.push_back(graph.pairedOperand(first));
  }
  graph[definition].isFirstStage = true;
  const int slot = indexOf(second.results, tensor);
  graph.addOperation(std::move(second));
  graph.scheduled = true;
  return graph[definition].results[slot];
}

SINTER_DECL void makeSiblings(const ScheduleCall& call, const std::vector<TensorId>& reductions) {
  Graph& graph = call.graph;
  std::vector<OpId> group;
  for (const TensorId tensor : reductions) {
    const OpId definition = reduction_stages::reductionOf(call, tensor);
    if (contains(group, definition)) continue;
    group.push_back(definition);
    if (group.size() == 1) continue;
    reduction_stages::requireSameRoots(call, reductions.front(), tensor);
    reduction_stages::requireSameSchedule(call, reductions.front(), tensor);
  }
  if (group.size() < 2) return;
  reduction_stages::requireIndependent(call, group);

  Operation grouped{.kind = OpKind::Reduction};
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  for (const OpId member : group) {
    const Operation& operation = graph[member];
    grouped.name += concat(grouped.name.empty() ? "" : "+", operation.name);
    grouped.isFirstStage = grouped.isFirstStage || operation.isFirstStage;
    append(grouped.operands, operation.operands);
    append(grouped.results, operation.results);
    append(grouped.reducers, operation.reducers);
    graph.replaceOperation(member, {});
  }
  graph.addOperation(std::move(grouped));
  graph.scheduled = true;
}

}  // namespace sinter::detail
