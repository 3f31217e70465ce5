#pragma once

#include <algorithm>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {
namespace axis_map {

/// For each visible axis of `producer`, the root axis that all its readers agree on, or -1.
SINTER_DECL std::vector<int> agreedRoots(const Operation& operation, TensorId producer) {
  std::optional<std::vector<int>> roots;
  for (int place = 0; place < length(operation.operands); ++place) {
    const Operand& operand = operation.operands[place];
    if (operand.tensor != producer) continue;
    const bool isSearched = operation.kind == OpKind::IndexCopy && place == 2;
    const bool isFirst = !roots;
    if (isFirst) roots.emplace(operand.axes.size(), -1);
    for (int axis = 0; axis < length(operand.axes); ++axis) {
      const int root = isSearched ? -1 : operand.axes[axis].root;
      (*roots)[axis] = isFirst || (*roots)[axis] == root ? root : -1;
    }
  }
  return roots.value_or(std::vector<int>());
}

}  // namespace axis_map

SINTER_DECL AxisPairs pairwiseMap(const Graph& graph, TensorId producer, TensorId consumer) {
  const std::vector<int> roots = axis_map::agreedRoots(graph[graph[consumer].definition], producer);
  const std::vector<AxisId> visible = graph.visibleAxes(producer);
  AxisPairs pairs;
  for (int axis = 0; axis < length(roots); ++axis) {
    if (roots[axis] < 0 || std::ranges::count(roots, roots[axis]) > 1) continue;
    pairs.emplace_back(visible[axis], graph[consumer].root[roots[axis]]);
  }
  return pairs;
}

SINTER_DECL bool areAlike(const Transform& a, const Transform& b) {
  if (a.kind != b.kind) return false;
  if (a.kind == TransformKind::Split) return a.factor == b.factor && a.side == b.side;
  return a.kind == TransformKind::Merge || (a.swizzle == b.swizzle && a.mode == b.mode);
}

SINTER_DECL EdgeMap::EdgeMap(const Graph& graph, Edge edge) : graph_(graph), edge_(edge) {
  const auto pair = [&](AxisId a, AxisId b) {
    const int term = length(entries_);
    entries_.push_back({a, term, Standing::Shared});
    entries_.push_back({b, term, Standing::Shared});
  };
  const TensorNode& from = graph[edge.from];
  const TensorNode& to = graph[edge.to];
  fromAxes_ = edge.kind == Edge::Kind::ToConsumer ? from.logical : from.root;
  toAxes_ = edge.kind == Edge::Kind::ToProducer ? to.logical : to.root;

  if (edge.kind == Edge::Kind::ToSibling) {
    for (int axis = 0; axis < length(from.root); ++axis) pair(from.root[axis], to.root[axis]);
  } else {
    const bool isForward = edge.kind == Edge::Kind::ToConsumer;
    const TensorId producer = isForward ? edge.from : edge.to;
    const TensorId consumer = isForward ? edge.to : edge.from;
    for (const auto& [a, b] : pairwiseMap(graph, producer, consumer)) pair(a, b);
    addUnpaired(graph[producer].logical, false);
    const bool isWhollyPaired = std::ranges::none_of(entries_, [&](const Entry& known) {
      return known.standing == Standing::Private && !graph[known.axis].isReduction();
    });
    addUnpaired(graph[consumer].root, isWhollyPaired);
  }

  for (auto [axes, tensor] : {std::pair(&fromAxes_, &from), std::pair(&toAxes_, &to)}) {
    for (const TransformId id : graph.transformsBetween(*axes, tensor->loop)) {
      addTransform(id);
      axes->insert(axes->end(), graph[id].outputs.begin(), graph[id].outputs.end());
    }
  }
  if (edge.kind != Edge::Kind::ToConsumer) return;
  for (const TransformId id : graph.transformsBetween(to.root, to.logical)) {
    if (isTransparent(id)) continue;
    for (const AxisId input : graph[id].inputs) reshapedTerms_.push_back(termOf(input));
  }
}

SINTER_DECL const EdgeMap::Entry& EdgeMap::entry(AxisId axis) const {
  for (const Entry& known : entries_) {
    if (known.axis.value == axis.value) return known;
  }
  internalError("an axis belongs to neither end of an edge");
}

SINTER_DECL void EdgeMap::addUnpaired(const std::vector<AxisId>& domain, bool allInvariant) {
  for (const AxisId axis : domain) {
    if (std::ranges::find(entries_, axis, &Entry::axis) != entries_.end()) continue;
    const bool isInvariant = allInvariant || graph_[axis].isBroadcast();
    entries_.push_back(
        {axis, length(entries_), isInvariant ? Standing::Invariant : Standing::Private});
  }
}

SINTER_DECL const Transform* EdgeMap::likeTransform(const Transform& transform) const {
  const auto sameTerm = [&](AxisId a, AxisId b) { return termOf(a) == termOf(b); };
  for (const TransformId id : distinct_) {
    const Transform& known = graph_[id];
    if (areAlike(known, transform) &&
        std::ranges::equal(known.inputs, transform.inputs, sameTerm)) {
      return &known;
    }
  }
  return nullptr;
}

SINTER_DECL void EdgeMap::addTransform(TransformId id) {
  const Transform& transform = graph_[id];
  const auto inherit = [&](int output, AxisId model) {
    const Entry known = entry(model);
    entries_.push_back({transform.outputs[output], known.term, known.standing});
  };
  const Standing first = standingOf(transform.inputs.front());
  const Standing last = standingOf(transform.inputs.back());

  if (transform.kind == TransformKind::Swizzle && edge_.kind != Edge::Kind::ToSibling) {
    transparent_.push_back(id);
    inherit(0, transform.inputs[0]);
    inherit(1, transform.inputs[1]);
  } else if ((first == Standing::Invariant) != (last == Standing::Invariant)) {
    transparent_.push_back(id);
    inherit(0, transform.inputs[first == Standing::Invariant ? 1 : 0]);
  } else if (const Transform* like = likeTransform(transform)) {
    for (int output = 0; output < length(like->outputs); ++output) {
      inherit(output, like->outputs[output]);
    }
  } else {
    distinct_.push_back(id);
    for (const AxisId output : transform.outputs) {
      entries_.push_back({output, length(entries_), first == last ? first : Standing::Mixed});
    }
  }
}

SINTER_DECL bool EdgeMap::isReplayable(AxisId source) const {
  const Entry& known = entry(source);
  return known.standing == Standing::Shared && !contains(reshapedTerms_, known.term);
}

SINTER_DECL AxisPairs EdgeMap::pairs() const {
  std::vector<int> toTerms;
  toTerms.reserve(toAxes_.size());
  for (const AxisId axis : toAxes_) toTerms.push_back(termOf(axis));
  AxisPairs found;
  for (const AxisId axis : fromAxes_) {
    const int term = termOf(axis);
    for (int place = 0; place < length(toTerms); ++place) {
      if (toTerms[place] == term) found.emplace_back(axis, toAxes_[place]);
    }
  }
  return found;
}

SINTER_DECL std::vector<int> EdgeMap::matchedPositions(Unmatchable unmatchable) const {
  const bool isForward = edge_.kind == Edge::Kind::ToConsumer;
  // A producer may run inside a loop that only its consumer has, but not the other way round.
  const auto passesSource = [&](AxisId axis) {
    if (unmatchable == Unmatchable::IsPassedOver) return !isReplayable(axis);
    const Standing standing = standingOf(axis);
    return standing == Standing::Invariant ||
           (standing == Standing::Private && (!isForward || graph_[axis].isReduction()));
  };
  const auto passesTarget = [&](AxisId axis) {
    const Standing standing = standingOf(axis);
    return standing == Standing::Invariant || (standing == Standing::Private && isForward);
  };

  const std::vector<AxisId>& target = graph_[edge_.to].loop;
  std::vector<int> positions = {0};
  int next = 0;
  for (const AxisId axis : graph_[edge_.from].loop) {
    if (!passesSource(axis)) {
      while (next < length(target) && passesTarget(target[next])) ++next;
      if (next == length(target) || termOf(target[next]) != termOf(axis)) break;
      ++next;
    }
    positions.push_back(next);
  }
  return positions;
}

SINTER_DECL AxisPairs permissiveMap(const Graph& graph, TensorId producer, TensorId consumer) {
  return EdgeMap(graph, {Edge::Kind::ToConsumer, producer, consumer}).pairs();
}

SINTER_DECL std::optional<int> matchedPosition(const Graph& graph, Edge edge, int position) {
  const std::vector<int> positions = EdgeMap(graph, edge).matchedPositions();
  if (position >= length(positions)) return std::nullopt;
  return positions[position];
}

SINTER_DECL bool haveSameLoops(const Graph& graph, TensorId a, TensorId b) {
  const int dims = length(graph[a].loop);
  return matchedPosition(graph, {Edge::Kind::ToSibling, a, b}, dims) == length(graph[b].loop);
}

SINTER_DECL int maxProducerPosition(const Graph& graph, TensorId consumer) {
  const std::vector<AxisId>& loop = graph[consumer].loop;
  int position = 0;
  for (const TensorId producer : graph.producers(consumer)) {
    const TensorNode& node = graph[producer];
    if (node.computeAt == 0) continue;
    const EdgeMap map(graph, {Edge::Kind::ToConsumer, producer, consumer});
    for (int inlined = 0; inlined < node.computeAt; ++inlined) {
      const int term = map.termOf(node.loop[inlined]);
      for (int axis = position; axis < length(loop); ++axis) {
        if (map.termOf(loop[axis]) == term) position = axis + 1;
      }
    }
  }
  return position;
}

}  // namespace sinter::detail
