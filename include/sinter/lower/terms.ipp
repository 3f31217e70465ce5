#pragma once

#include "sinter/lower/terms.hpp"

namespace sinter::detail {

SINTER_DECL Terms::Terms(const Graph& graph, const std::vector<TensorId>& tensors)
    : graph_(graph), classes_(graph.axes.size()), own_(graph.axes.size()) {
  std::vector<TransformId> transforms;
  for (const TensorId tensor : tensors) {
    if (graph.isInput(tensor)) continue;
    const Operation& operation = graph[graph[tensor].definition];
    if (operation.results[0] == tensor) joinPairedAxes(graph, operation);
    const std::vector<TransformId> own = graph.transformsBetween({}, graph[tensor].loop);
    transforms.insert(transforms.end(), own.begin(), own.end());
  }
  closeUnderTransforms(transforms);
  recordExtents(tensors);
}

SINTER_DECL void Terms::joinPairedAxes(const Graph& graph, const Operation& operation) {
  const std::vector<AxisId>& root = graph[operation.results[0]].root;
  for (const TensorId sibling : operation.results) {
    for (int k = 0; k < length(root); ++k) {
      classes_.join(root[k].value, graph[sibling].root[k].value);
    }
  }
  for (const Operand& operand : operation.operands) {
    if (!operand.tensor) continue;
    const std::vector<AxisId> axes = graph.visibleAxes(operand.tensor);
    for (int k = 0; k < length(axes); ++k) {
      if (!operand.axes[k].isPaired()) continue;
      const AxisId paired = root[operand.axes[k].root];
      if (graph[axes[k]].isBroadcast() == graph[paired].isBroadcast()) {
        classes_.join(axes[k].value, paired.value);
      }
    }
  }
}

SINTER_DECL AxisTerm::Kind Terms::kindOf(AxisId axis) const {
  const Transform& transform = graph_[graph_[axis].definition];
  if (transform.kind == TransformKind::Merge) return AxisTerm::Kind::Merge;
  return transform.outputs[0] == axis ? AxisTerm::Kind::Outer : AxisTerm::Kind::Inner;
}

SINTER_DECL void Terms::closeUnderTransforms(const std::vector<TransformId>& transforms) {
  for (bool changed = true; changed;) {
    changed = false;
    outputs_.clear();
    for (const TransformId id : transforms) {
      const Transform& transform = graph_[id];
      for (int k = 0; k < length(transform.outputs); ++k) {
        const AxisId output = transform.outputs[k];
        int twin = 0;
        if (transform.kind == TransformKind::Swizzle) {
          twin = transform.inputs[k].value;
        } else {
          const int second = length(transform.inputs) > 1 ? classOf(transform.inputs[1]) : -1;
          const Key key = {kindOf(output), classOf(transform.inputs[0]), second, transform.factor,
                           transform.side};
          twin = outputs_.try_emplace(key, output.value).first->second;
        }
        changed = classes_.join(twin, output.value) || changed;
      }
    }
  }
}

SINTER_DECL void Terms::recordExtents(const std::vector<TensorId>& tensors) {
  divides_.resize(graph_.axes.size());
  for (const Axis& axis : graph_.axes) extents_.push_back(axis.extent);
  for (int axis = 0; axis < graph_.axes.size(); ++axis) {
    if (extents_[axis].constant()) extents_[classes_.find(axis)] = extents_[axis];
  }
  for (const TensorId tensor : tensors) {
    const TensorNode& node = graph_[tensor];
    if (graph_.isInput(tensor) || graph_[node.definition].kind == OpKind::Reduction) continue;
    for (const TransformId id : graph_.transformsBetween(node.root, node.logical)) {
      if (graph_[id].kind == TransformKind::Split) divides_[classOf(graph_[id].outputs[0])] = true;
    }
  }
}

SINTER_DECL TermId Terms::intern(AxisTerm term) {
  const Key key = {term.kind, term.first.value, term.second.value, term.factor, term.side};
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  const bool merges = term.kind == AxisTerm::Kind::Merge;
  const Expr whole = extentOf(term.first);
  const bool isFactor = (term.kind == AxisTerm::Kind::Inner) == (term.side == SplitSide::Inner);
  const Expr extent = merges     ? whole * extentOf(term.second)
                      : isFactor ? term.factor
                                 : ceilDiv(whole, term.factor);
  const Key classKey = {term.kind, terms_[term.first].exact,
                        merges ? terms_[term.second].exact : -1, term.factor, term.side};
  const auto [place, isNew] = outputs_.try_emplace(classKey, classes_.size());
  if (isNew) {
    classes_.add();
    extents_.push_back(extent);
    divides_.push_back(false);
  }
  term.exact = classes_.find(place->second);
  // Pairing may have shown a dynamic input to be constant.
  if (extent.constant()) extents_[term.exact] = extent;
  term.broadcast = terms_[term.first].broadcast && (!merges || terms_[term.second].broadcast);
  return known_[key] = terms_.add(std::move(term));
}

SINTER_DECL TermId Terms::of(AxisId axis) {
  if (own_[axis.value]) return own_[axis.value];
  TermId term;
  if (const TransformId definition = graph_[axis].definition) {
    std::vector<TermId> inputs;
    for (const AxisId input : graph_[definition].inputs) inputs.push_back(of(input));
    term = derive(axis, inputs);
  } else {
    TermId& leaf = known_[{AxisTerm::Kind::Leaf, classOf(axis), -1, {}, SplitSide::Inner}];
    if (!leaf) leaf = terms_.add({.exact = classOf(axis), .broadcast = graph_[axis].isBroadcast()});
    term = leaf;
  }
  return own_[axis.value] = term;
}

SINTER_DECL TermId Terms::derive(AxisId axis, const std::vector<TermId>& inputs) {
  const Transform& transform = graph_[graph_[axis].definition];
  if (transform.kind == TransformKind::Swizzle) return inputs[indexOf(transform.outputs, axis)];
  return intern({.kind = kindOf(axis),
                 .first = inputs[0],
                 .second = inputs.size() > 1 ? inputs[1] : TermId{},
                 .factor = transform.factor,
                 .side = transform.side});
}

SINTER_DECL TermId Terms::partner(TermId term) {
  AxisTerm other = terms_[term];
  other.kind = other.kind == AxisTerm::Kind::Outer ? AxisTerm::Kind::Inner : AxisTerm::Kind::Outer;
  return intern(std::move(other));
}

SINTER_DECL bool Terms::covers(TermId big, TermId small) const {
  const AxisTerm& a = terms_[big];
  const AxisTerm& b = terms_[small];
  if (a.exact == b.exact || (b.broadcast && (!a.broadcast || extentOf(small) == 1))) return true;
  if (a.kind == b.kind && a.kind != AxisTerm::Kind::Leaf && a.factor == b.factor &&
      a.side == b.side && covers(a.first, b.first) && (!a.second || covers(a.second, b.second))) {
    return true;
  }
  if (a.kind == AxisTerm::Kind::Merge && (covers(a.first, small) || covers(a.second, small))) {
    return true;
  }
  if (b.kind != AxisTerm::Kind::Merge) return a.broadcast && b.broadcast;
  return (terms_[b.first].broadcast && covers(big, b.second)) ||
         (terms_[b.second].broadcast && covers(big, b.first));
}

}  // namespace sinter::detail
