#pragma once

#include <algorithm>
#include <map>
#include <unordered_map>

#include "sinter/schedule/spanning_tree.hpp"

namespace sinter::detail {
namespace spanning_trees {

/// The axes of some tensor that carry one axis of the reference.
struct Record {
  std::vector<AxisId> axes;
  bool isComplete = true;
};

/// Axes stay in the domain by which they arrived, since a round trip through a reshape adds some.
struct Information {
  std::vector<Record> records = {};
  bool isLogical = false;
};

SINTER_DECL Information startingInformation(const Graph& graph, TensorId reference,
                                            std::optional<int> position) {
  const TensorNode& node = graph[reference];
  const std::vector<AxisId> axes =
      position ? graph.sourcesIn(node.logical, {node.loop.begin(), node.loop.begin() + *position})
               : node.root;
  Information information{.isLogical = position.has_value()};
  for (const AxisId axis : axes) information.records.push_back({{axis}});
  return information;
}

SINTER_DECL std::vector<AxisId> converted(const Graph& graph, const TensorNode& node,
                                          const std::vector<AxisId>& axes, bool toLogical) {
  if (node.root == node.logical) return axes;
  if (!toLogical) return graph.sourcesIn(node.root, axes);
  std::vector<AxisId> derived = node.logical;
  std::erase_if(derived, [&](AxisId axis) { return graph.sourcesIn(axes, {axis}).empty(); });
  return derived;
}

/// (axis of `from`, axis of `to`)
SINTER_DECL AxisPairs counterparts(const Graph& graph, const Edge& edge, bool isLogical) {
  if (edge.kind == Edge::Kind::ToConsumer) return pairwiseMap(graph, edge.from, edge.to);
  AxisPairs pairs;
  if (edge.kind == Edge::Kind::ToProducer) {
    for (const auto& [a, b] : pairwiseMap(graph, edge.to, edge.from)) pairs.emplace_back(b, a);
    return pairs;
  }
  const auto domain = isLogical ? &TensorNode::logical : &TensorNode::root;
  for (int axis = 0; axis < length(graph[edge.from].*domain); ++axis) {
    pairs.emplace_back((graph[edge.from].*domain)[axis], (graph[edge.to].*domain)[axis]);
  }
  return pairs;
}

SINTER_DECL Information across(const Graph& graph, const Edge& edge, const Information& known) {
  const bool isSibling = edge.kind == Edge::Kind::ToSibling;
  const bool leavesByLogical = isSibling ? known.isLogical : edge.kind == Edge::Kind::ToConsumer;
  const AxisPairs pairs = counterparts(graph, edge, leavesByLogical);
  Information arrived{.isLogical = isSibling ? known.isLogical : !leavesByLogical};
  for (const Record& record : known.records) {
    const std::vector<AxisId> leaving =
        leavesByLogical == known.isLogical
            ? record.axes
            : converted(graph, graph[edge.from], record.axes, leavesByLogical);
    Record next{{}, record.isComplete};
    for (const auto& [from, to] : pairs) {
      if (contains(leaving, from)) next.axes.push_back(to);
    }
    if (next.axes.size() < leaving.size()) next.isComplete = false;
    if (!next.axes.empty()) arrived.records.push_back(std::move(next));
  }
  return arrived;
}

/// Prim's algorithm.
class Search {
 public:
  Search(const Graph& graph, const Dataflow& flow, const EdgeFilter& allows)
      : graph_(graph), flow_(flow), allows_(allows) {}

  std::vector<Edge> from(TensorId reference, const Information& information);

 private:
  struct Priority {
    std::pair<int, int> worth;  // records, and complete records
    int age;                    // later offers win ties

    auto operator<=>(const Priority&) const = default;
  };
  struct Candidate {
    Edge edge;
    Information information;
  };

  void visit(TensorId tensor, const Information& information);
  void offer(const Edge& edge, const Information& information);

  const Graph& graph_;
  const Dataflow& flow_;
  const EdgeFilter& allows_;
  std::map<Priority, Candidate> candidates_;
  std::unordered_map<TensorId, std::optional<Priority>> reached_;  // nothing once it is visited
  int offers_ = 0;
};

SINTER_DECL std::vector<Edge> Search::from(TensorId reference, const Information& information) {
  std::vector<Edge> path;
  visit(reference, information);
  while (!candidates_.empty()) {
    const Candidate best = std::move(candidates_.extract(std::prev(candidates_.end())).mapped());
    path.push_back(best.edge);
    visit(best.edge.to, best.information);
  }
  return path;
}

SINTER_DECL void Search::visit(TensorId tensor, const Information& information) {
  reached_[tensor] = std::nullopt;
  if (information.records.empty()) return;
  for (const TensorId sibling : graph_.siblings(tensor)) {
    offer({Edge::Kind::ToSibling, tensor, sibling}, information);
  }
  for (const TensorId consumer : flow_.liveConsumers(graph_, tensor)) {
    offer({Edge::Kind::ToConsumer, tensor, consumer}, information);
  }
  for (const TensorId producer : graph_.producers(tensor)) {
    offer({Edge::Kind::ToProducer, tensor, producer}, information);
  }
}

SINTER_DECL void Search::offer(const Edge& edge, const Information& information) {
  const auto known = reached_.find(edge.to);
  if (known != reached_.end() && !known->second) return;
  if (allows_ && !allows_(edge)) return;

  Information arrived = across(graph_, edge, information);
  const auto complete = std::ranges::count(arrived.records, true, &Record::isComplete);
  const Priority priority{{length(arrived.records), static_cast<int>(complete)}, offers_++};
  std::optional<Priority>& best = reached_[edge.to];
  if (best && priority.worth <= best->worth) return;
  if (best) candidates_.erase(*best);
  best = priority;
  candidates_.emplace(priority, Candidate{edge, std::move(arrived)});
}

}  // namespace spanning_trees

SINTER_DECL std::vector<Edge> spanningTree(const Graph& graph, const Dataflow& flow,
                                           TensorId reference, std::optional<int> position,
                                           const EdgeFilter& allows) {
  return spanning_trees::Search(graph, flow, allows)
      .from(reference, spanning_trees::startingInformation(graph, reference, position));
}

}  // namespace sinter::detail
