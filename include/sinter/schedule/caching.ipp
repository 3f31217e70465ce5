#pragma once

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "sinter/schedule/caching.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace caching {

SINTER_DECL void requireNotInlined(const ScheduleCall& call, TensorId tensor, TensorId neighbour,
                                   std::string_view relation) {
  if (call.graph[neighbour].computeAt == 0) return;
  const std::string who =
      neighbour == tensor ? ""
                          : concat(" has the ", relation, " ", call.quoted(neighbour), ", which");
  call.refuse({neighbour}, concat(call.quoted(tensor), who, " is already inlined"),
              "make the caches first, and inline afterwards");
}

SINTER_DECL void requireUse(const ScheduleCall& call, TensorId tensor, std::string_view fix) {
  if (!call.graph[tensor].uses.empty()) return;
  call.refuse({tensor}, concat("no operation reads ", call.quoted(tensor)), fix);
}

SINTER_DECL void defineAsCopy(Graph& graph, TensorId copy, TensorId source) {
  // Only a reduction can group its iterations.
  unbind(graph, copy, ParallelType::Group);
  graph.addOperation(
      {.name = "copy", .operands = {graph.pairedOperand(source)}, .results = {copy}});
  graph.scheduled = true;
}

SINTER_DECL std::unordered_set<OpId> usesDefining(const ScheduleCall& call, TensorId tensor,
                                                  const std::vector<TensorId>& consumers) {
  const Graph& graph = call.graph;
  std::unordered_set<OpId> uses;
  for (const TensorId consumer : consumers) {
    if (!contains(graph.producers(consumer), tensor)) {
      call.refuse({tensor}, concat(call.quoted(consumer), " does not read ", call.quoted(tensor)),
                  "name only its direct consumers");
    }
    if (graph.isInput(tensor)) requireNotInlined(call, tensor, consumer, "consumer");
    uses.insert(graph[consumer].definition);
  }
  if (uses.empty()) {
    call.refuse({tensor}, concat("no consumer of ", call.quoted(tensor), " is named"),
                "name those that should read the cache");
  }
  return uses;
}

}  // namespace caching

SINTER_DECL TensorId addStage(const ScheduleCall& call, TensorId like, Graph::DomainCopy part,
                              std::string_view suffix) {
  Graph& graph = call.graph;
  const TensorId stage = graph.addTensorLike(like, part);
  if (!graph[like].name.empty()) graph[stage].name = concat(graph[like].name, suffix);
  if (call.where.file != nullptr) graph[stage].definedAt = call.where;
  return stage;
}

SINTER_DECL void unbind(Graph& graph, TensorId tensor, ParallelType type) {
  for (const AxisId axis : graph[tensor].loop) {
    if (graph[axis].parallel == type) graph[axis].parallel = ParallelType::Serial;
  }
}

SINTER_DECL TensorId cacheAfter(const ScheduleCall& call, TensorId tensor,
                                const std::vector<TensorId>& consumers) {
  Graph& graph = call.graph;
  caching::requireUse(call, tensor, "use cacheBefore to cache an output");
  caching::requireNotInlined(call, tensor, tensor, {});
  const std::unordered_set<OpId> taken = caching::usesDefining(call, tensor, consumers);

  const TensorId cache = addStage(call, tensor, Graph::DomainCopy::Visible, "_cache");
  for (const OpId use : std::exchange(graph[tensor].uses, {})) {
    graph[taken.contains(use) ? cache : tensor].uses.push_back(use);
  }
  for (const OpId use : graph[cache].uses) {
    for (Operand& operand : graph[use].operands) {
      if (operand.tensor == tensor) operand.tensor = cache;
    }
  }
  caching::defineAsCopy(graph, cache, tensor);
  return cache;
}

SINTER_DECL TensorId cacheBefore(const ScheduleCall& call, TensorId tensor) {
  Graph& graph = call.graph;
  const OpId definition = graph[tensor].definition;
  if (!definition) {
    call.refuse({tensor}, concat(call.quoted(tensor), " is an input"), "use cacheAfter");
  }
  if (graph[definition].kind == OpKind::Scatter) {
    call.refuse({tensor}, concat(call.quoted(tensor), " is scattered straight into memory"),
                "cache the rows that it stores");
  }
  caching::requireNotInlined(call, tensor, tensor, {});
  for (const TensorId producer : graph.producers(tensor)) {
    caching::requireNotInlined(call, tensor, producer, "producer");
  }

  const TensorId cache = addStage(call, tensor, Graph::DomainCopy::Whole, "_cache");
  std::ranges::replace(graph[definition].results, tensor, cache);
  graph[cache].definition = definition;
  if (!graph[definition].isCopy()) unbind(graph, cache, ParallelType::Vectorize);

  // The tensor keeps its own axes, so that the user's handles to them stay good.
  TensorNode& node = graph[tensor];
  node.root = node.logical = graph.visibleAxes(tensor);
  for (const AxisId axis : node.root) graph[axis].definition = {};
  std::erase_if(node.loop, [&](AxisId axis) { return graph[axis].isReduction(); });
  caching::defineAsCopy(graph, tensor, cache);
  return cache;
}

SINTER_DECL TensorId cacheFork(const ScheduleCall& call, TensorId tensor) {
  Graph& graph = call.graph;
  if (!graph.isOutput(tensor) || graph.isInput(tensor)) {
    call.refuse({tensor}, concat(call.quoted(tensor), " is not an output that the fusion computes"),
                "use cacheAfter");
  }
  caching::requireUse(call, tensor, "use cacheBefore");
  caching::requireNotInlined(call, tensor, tensor, {});

  const TensorId fork = addStage(call, tensor, Graph::DomainCopy::Visible, "_fork");
  graph[fork].memory = MemoryType::Global;
  graph[fork].layout = std::exchange(graph[tensor].layout, std::nullopt);
  graph[fork].vectorMode = graph[tensor].vectorMode;
  graph[tensor].memory = MemoryType::Local;
  std::ranges::replace(graph.outputs, tensor, fork);
  for (Update& update : graph.updates) {
    if (update.value == tensor) update.value = fork;
  }
  caching::defineAsCopy(graph, fork, tensor);
  return fork;
}

}  // namespace sinter::detail
