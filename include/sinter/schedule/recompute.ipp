#pragma once

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "sinter/schedule/caching.hpp"
#include "sinter/schedule/recompute.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace recomputation {

using TensorSet = std::unordered_set<TensorId>;

SINTER_DECL bool readsAny(const Graph& graph, TensorId tensor, const TensorSet& set) {
  return std::ranges::any_of(graph.producers(tensor), [&](TensorId p) { return set.contains(p); });
}

/// The tensors on paths to `consumers` that pass no reduction, producers first. A path starts at
/// a source, or at a tensor that is made from nothing, as by iota.
SINTER_DECL std::vector<TensorId> chainBetween(const ScheduleCall& call,
                                               const std::vector<TensorId>& consumers,
                                               const std::vector<TensorId>& sources) {
  const Graph& graph = call.graph;
  const TensorSet readers(consumers.begin(), consumers.end());
  TensorSet fed(sources.begin(), sources.end());
  std::vector<TensorId> candidates;
  for (const TensorId tensor : graph.ancestry(consumers)) {
    if (fed.contains(tensor) || graph.isInput(tensor)) continue;
    if (!graph.producers(tensor).empty() && !readsAny(graph, tensor, fed)) continue;
    if (graph[graph[tensor].definition].kind == OpKind::Reduction) continue;
    fed.insert(tensor);
    if (!readers.contains(tensor)) candidates.push_back(tensor);
  }
  TensorSet wanted;
  for (const TensorId consumer : consumers) {
    if (!readsAny(graph, consumer, fed)) {
      call.refuse({consumer},
                  concat(call.quoted(consumer), " reads nothing that is computed from the sources"),
                  "name sources that reach it without passing a reduction");
    }
    for (const TensorId producer : graph.producers(consumer)) wanted.insert(producer);
  }
  std::vector<TensorId> chain;
  for (const TensorId tensor : std::views::reverse(candidates)) {
    if (!wanted.contains(tensor)) continue;
    chain.push_back(tensor);
    for (const TensorId producer : graph.producers(tensor)) wanted.insert(producer);
  }
  std::ranges::reverse(chain);
  return chain;
}

SINTER_DECL void requireNotInlined(const ScheduleCall& call, const std::vector<TensorId>& readers) {
  for (const TensorId reader : readers) {
    for (const TensorId producer : call.graph.producers(reader)) {
      if (call.graph[producer].computeAt == 0) continue;
      call.refuse({producer}, concat(call.quoted(producer), " is already inlined"),
                  "recompute first, and inline afterwards");
    }
  }
}

/// The operations of `consumers`, and of the links of `chain` that serve nothing else.
SINTER_DECL std::unordered_set<OpId> ownOperations(const Graph& graph,
                                                   const std::vector<TensorId>& consumers,
                                                   const std::vector<TensorId>& chain) {
  std::unordered_set<OpId> own;
  for (const TensorId consumer : consumers) own.insert(graph[consumer].definition);
  const TensorSet outputs(graph.outputs.begin(), graph.outputs.end());
  for (const TensorId tensor : std::views::reverse(chain)) {
    const auto updates = [&](const Update& update) { return update.value == tensor; };
    if (!outputs.contains(tensor) && std::ranges::none_of(graph.updates, updates) &&
        std::ranges::all_of(graph[tensor].uses, [&](OpId use) { return own.contains(use); })) {
      own.insert(graph[tensor].definition);
    }
  }
  return own;
}

}  // namespace recomputation

SINTER_DECL std::vector<TensorId> recompute(const ScheduleCall& call,
                                            const std::vector<TensorId>& consumers,
                                            const std::vector<TensorId>& sources) {
  Graph& graph = call.graph;
  const std::vector<TensorId> chain = recomputation::chainBetween(call, consumers, sources);
  recomputation::requireNotInlined(call, chain);
  recomputation::requireNotInlined(call, consumers);
  const std::unordered_set<OpId> own = recomputation::ownOperations(graph, consumers, chain);

  std::unordered_map<TensorId, TensorId> twins;
  std::vector<TensorId> made;
  for (const TensorId tensor : chain) {
    if (own.contains(graph[tensor].definition)) continue;
    const TensorId twin = addStage(call, tensor, Graph::DomainCopy::Whole, "_again");
    graph[twin].vectorMode = graph[tensor].vectorMode;
    Operation operation = graph[graph[tensor].definition];
    operation.results = {twin};
    for (Operand& operand : operation.operands) {
      if (twins.contains(operand.tensor)) operand.tensor = twins.at(operand.tensor);
    }
    graph.addOperation(std::move(operation));
    for (const OpId use : std::vector<OpId>(graph[tensor].uses)) {
      if (own.contains(use)) graph.redirect(use, tensor, twin);
    }
    twins.emplace(tensor, twin);
    made.push_back(twin);
  }
  graph.scheduled = true;
  return made;
}

}  // namespace sinter::detail
