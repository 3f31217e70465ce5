#pragma once

#include <algorithm>

#include "sinter/analysis/axis_classes.hpp"

namespace sinter::detail {

SINTER_DECL std::vector<Edge> edgesAmong(const Graph& graph, const std::vector<TensorId>& tensors) {
  std::vector<Edge> edges;
  for (const TensorId tensor : tensors) {
    if (graph.isInput(tensor)) continue;
    const TensorId eldest = graph[graph[tensor].definition].results.front();
    if (eldest != tensor) edges.push_back({Edge::Kind::ToSibling, tensor, eldest});
    for (const TensorId producer : graph.producers(tensor)) {
      edges.push_back({Edge::Kind::ToProducer, tensor, producer});
    }
  }
  return edges;
}

SINTER_DECL AxisClasses::AxisClasses(const Graph& graph, const std::vector<TensorId>& tensors,
                                     Broadcasts broadcasts,
                                     const std::vector<Edge>& permissiveEdges)
    : sets_(graph.axes.size()) {
  const auto joinExactly = [&](AxisId a, AxisId b) {
    if (graph[a].isBroadcast() != graph[b].isBroadcast()) return;
    if (graph[a].isBroadcast() && broadcasts == Broadcasts::StayApart) return;
    sets_.join(a.value, b.value);
  };
  for (const Edge& edge : edgesAmong(graph, tensors)) {
    if (edge.kind == Edge::Kind::ToProducer) {
      for (const auto& [a, b] : pairwiseMap(graph, edge.to, edge.from)) joinExactly(a, b);
      continue;
    }
    for (int axis = 0; axis < length(graph[edge.from].root); ++axis) {
      joinExactly(graph[edge.from].root[axis], graph[edge.to].root[axis]);
    }
  }
  for (const Edge& edge : permissiveEdges) {
    for (const auto& [a, b] : EdgeMap(graph, edge).pairs()) sets_.join(a.value, b.value);
  }
  joinLikeTransforms(graph, tensors);
}

SINTER_DECL void AxisClasses::joinLikeTransforms(const Graph& graph,
                                                 const std::vector<TensorId>& tensors) {
  // For each class, one transform of each sort that reads it.
  std::vector<std::vector<TransformId>> readers(sets_.size());
  std::vector<TransformId> pending;
  const auto joinOutputs = [&](const Transform& a, const Transform& b) {
    for (int output = 0; output < length(a.outputs); ++output) {
      const int first = classOf(a.outputs[output]);
      const int second = classOf(b.outputs[output]);
      if (!sets_.join(first, second)) continue;
      std::vector<TransformId>& orphans = readers[std::max(first, second)];
      pending.insert(pending.end(), orphans.begin(), orphans.end());
      orphans.clear();
    }
  };
  const auto settle = [&](TransformId id) {
    const Transform& transform = graph[id];
    for (const TransformId other : readers[classOf(transform.inputs.front())]) {
      const auto sameClass = [&](AxisId a, AxisId b) { return together(a, b); };
      if (other != id && areAlike(graph[other], transform) &&
          std::ranges::equal(graph[other].inputs, transform.inputs, sameClass)) {
        return joinOutputs(graph[other], transform);
      }
    }
    for (const AxisId input : transform.inputs) {
      if (!contains(readers[classOf(input)], id)) readers[classOf(input)].push_back(id);
    }
  };
  for (const TensorId tensor : tensors) {
    for (const TransformId id : graph.transformsBetween(graph[tensor].root, graph[tensor].loop)) {
      pending.push_back(id);
      while (!pending.empty()) {
        const TransformId next = pending.back();
        pending.pop_back();
        settle(next);
      }
    }
  }
}

}  // namespace sinter::detail
