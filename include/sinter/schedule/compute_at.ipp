#pragma once

#include <algorithm>
#include <set>
#include <unordered_set>

#include "sinter/schedule/compute_at.hpp"
#include "sinter/schedule/inlining.hpp"
#include "sinter/schedule/spanning_tree.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace compute_at {

/// The tensors to inline, producers first; none if `consumer` does not depend on `producer`.
///
/// It sweeps the producer's dependents in order. Where a single operation is pending and no chain
/// of uses has ended, every chain passes through that operation.
SINTER_DECL std::vector<TensorId> selectedTensors(const Graph& graph, const Dataflow& flow,
                                                  TensorId producer, TensorId consumer) {
  const auto rankOfDefinition = [&](TensorId tensor) {
    return flow.rankOf(graph[graph[tensor].definition].results.front());
  };
  if (!flow.isLive(producer) || graph.isInput(consumer)) return {};
  const int goal = rankOfDefinition(consumer);
  std::vector<TensorId> selected = graph.siblings(producer);
  selected.push_back(producer);
  std::set<int> pending;
  for (const TensorId user : flow.liveConsumers(graph, producer)) {
    pending.insert(rankOfDefinition(user));
  }
  bool hasMetConsumer = false;
  bool hasChainEnded = false;
  while (!pending.empty()) {
    const int rank = pending.extract(pending.begin()).value();
    hasMetConsumer = hasMetConsumer || rank == goal;
    if (!hasMetConsumer && rank > goal) break;
    if (hasMetConsumer && !hasChainEnded && pending.empty()) break;

    const std::vector<TensorId>& results = graph[graph[flow.order()[rank]].definition].results;
    bool isUsed = false;
    for (const TensorId result : results) {
      for (const TensorId user : flow.liveConsumers(graph, result)) {
        pending.insert(rankOfDefinition(user));
        isUsed = true;
      }
    }
    hasChainEnded = hasChainEnded || !isUsed;
    if (isUsed) selected.insert(selected.end(), results.begin(), results.end());
  }
  if (!hasMetConsumer) selected.clear();
  return selected;
}

SINTER_DECL int positionFor(const ScheduleCall& call, TensorId consumer, int position,
                            ComputeAtMode mode) {
  const int dims = length(call.graph[consumer].loop);
  if (mode == ComputeAtMode::MostInlined) return dims;
  if (mode == ComputeAtMode::BestEffort) position = std::clamp(position, -dims - 1, dims);
  return call.positionIn(consumer, position);
}

}  // namespace compute_at

SINTER_DECL void computeAt(const ScheduleCall& call, TensorId producer, TensorId consumer,
                           int position, ComputeAtMode mode) {
  Graph& graph = call.graph;
  if (producer == consumer) {
    call.refuse({producer}, concat(call.quoted(producer), " cannot be computed at itself"),
                "name a tensor that depends on it");
  }
  position = compute_at::positionFor(call, consumer, position, mode);
  const Inliner inliner(call, consumer);
  const auto inOrder = compute_at::selectedTensors(graph, inliner.flow(), producer, consumer);
  if (inOrder.empty()) {
    call.refuse({producer, consumer},
                concat(call.quoted(consumer), " does not depend on ", call.quoted(producer)),
                "call computeAt on the producer, and name a tensor that is computed from it");
  }
  const std::unordered_set<TensorId> selected(inOrder.begin(), inOrder.end());
  const auto path = spanningTree(graph, inliner.flow(), consumer, position, [&](const Edge& edge) {
    return edge.kind == Edge::Kind::ToSibling || selected.contains(edge.to) ||
           (edge.kind == Edge::Kind::ToConsumer && selected.contains(edge.from));
  });

  const bool isMost = mode == ComputeAtMode::MostInlined;
  TransformPropagation transforms(call, consumer, position,
                                  isMost ? TransformPropagation::Reach::WholeDomain
                                         : TransformPropagation::Reach::CarriedPosition);
  ScheduleJournal journal;
  journal.guard(graph, [&] {
    for (const Edge& edge : path) transforms.step(journal, edge);
    if (isMost) return inliner.inlineMost(journal, inOrder);
    InlinePropagation(call, consumer, position, mode, InlinePropagation::Mismatch::LowersPosition,
                      selected)
        .run(journal, path);
  });
}

}  // namespace sinter::detail
