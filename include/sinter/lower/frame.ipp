#pragma once

#include "sinter/lower/frame.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL std::pair<Expr, Expr> swizzled(SwizzleType type, const Expr& x, const Expr& y,
                                           const Expr& extentY) {
  switch (type) {
    case SwizzleType::XOR:
      return {x, bitXor(x, y)};
    case SwizzleType::CyclicShift:
      return {x, floorMod(x + y, extentY)};
    case SwizzleType::ZShape:
      return {x, select(equal(floorMod(x, 2), 0), y, extentY - 1 - y)};
    case SwizzleType::Transpose:
      break;
  }
  return {y, x};
}

SINTER_DECL LoopFrame::LoopFrame(const Graph& graph, Loops& loops, TensorId tensor, Span span)
    : graph_(graph), loops_(loops), tensor_(tensor) {
  const TensorNode& node = graph[tensor];
  std::vector<AxisId> targets = span == Span::Whole ? node.root : graph.visibleAxes(tensor);
  std::erase_if(targets, [&](AxisId axis) { return graph[axis].isBroadcast(); });
  for (const AxisId axis : targets) stops_.push_back(loops.terms.classOf(axis));

  seedLoops(span);
  std::vector<TermId> steps;
  for (const TermId term : std::vector(reached_)) gather(term, steps);
  for (const AxisId axis : node.loop) {
    if (span == Span::Whole || !graph[axis].isReduction()) gather(loops.terms.of(axis), steps);
  }
  for (bool progress = true; progress;) {
    progress = std::erase_if(steps, [&](TermId term) { return stepBack(term); }) > 0;
  }
  for (const AxisId axis : targets) {
    if (known_.contains(loops.terms.classOf(axis))) continue;
    refuseLowering(graph, tensor,
                   concat("the loops that inlining gives ", quoted(graph, tensor),
                          " do not cover all of its axes"),
                   "inline it and its producers at a lower position");
  }
  collectBounds();
}

SINTER_DECL void LoopFrame::seedLoops(Span span) {
  std::map<int, Expr> indices;  // by loop class
  std::vector<Expr> surplus;
  for (const AxisId axis : graph_[tensor_].loop) {
    if (graph_[axis].isBroadcast() || (span == Span::Results && graph_[axis].isReduction()))
      continue;
    const LoopClass& loop = loops_[axis];
    indices[loops_.classOf(axis)] = loop.variable;
    if (isLaunched(loop.type) && loop.extent != loops_.launch[loop.type]) {
      surplus.push_back(less(loop.variable, loop.extent));
    }
  }
  withinLaunch_ = allOf(surplus);
  for (const SwizzledAxes& swizzle : loops_.swizzlesOf(tensor_)) {
    const auto x = indices.find(loops_.classOf(swizzle.x));
    const auto y = indices.find(loops_.classOf(swizzle.y));
    if (x == indices.end() || y == indices.end()) continue;
    std::tie(x->second, y->second) =
        swizzled(swizzle.type, x->second, y->second, loops_[swizzle.y].extent);
  }
  for (const auto& [place, index] : indices) learn(loops_.classes[place].term, index);
}

// A step is a merge, or the outer output of a split.
SINTER_DECL void LoopFrame::gather(TermId term, std::vector<TermId>& steps) const {
  Terms& terms = loops_.terms;
  const AxisTerm node = terms[term];
  if (node.kind == AxisTerm::Kind::Leaf || node.broadcast || contains(stops_, node.exact)) return;
  const TermId step = node.kind == AxisTerm::Kind::Inner ? terms.partner(term) : term;
  const auto same = [&](TermId other) {
    const AxisTerm& a = terms[other];
    return a.exact == terms[step].exact && a.kind == terms[step].kind &&
           terms[a.first].exact == terms[node.first].exact;
  };
  if (std::ranges::none_of(steps, same)) steps.push_back(step);
  gather(node.first, steps);
  if (node.second) gather(node.second, steps);
}

SINTER_DECL bool LoopFrame::stepBack(TermId term) {
  Terms& terms = loops_.terms;
  const AxisTerm node = terms[term];
  if (!known_.contains(node.exact)) return false;
  const Expr index = known_.at(node.exact);
  if (node.kind == AxisTerm::Kind::Merge) {
    const Expr extent = terms.extentOf(node.second);
    const bool single = terms.extentOf(node.first) == 1;
    const Expr outer = single ? 0 : floorDiv(index, extent);
    const Expr inner = single ? index : floorMod(index, extent);
    parts_[{index, extent}] = {outer, inner};
    wholes_[{terms[node.first].broadcast ? 0 : outer, terms[node.second].broadcast ? 0 : inner,
             extent}] = index;
    learn(node.first, outer);
    learn(node.second, inner);
    return true;
  }
  const TermId other = terms.partner(term);
  if (!known_.contains(terms[other].exact)) return false;
  const Expr inner = known_.at(terms[other].exact);
  const Expr extent = terms.extentOf(other);
  const auto& [whole, guard] = loops_.undoSplit(term, index, inner);
  parts_[{whole, extent}] = {index, inner};
  wholes_[{index, inner, extent}] = whole;
  splits_.push_back({term, other, guard});
  learn(node.first, whole);
  return true;
}

SINTER_DECL void LoopFrame::learn(TermId term, const Expr& index) {
  const AxisTerm& node = loops_.terms[term];
  // Only the first point of a split broadcast is an element.
  if (node.broadcast)
    return guards_.push_back(loops_.terms.extentOf(term) == 1 ? 1 : less(index, 1));
  const auto [place, isNew] = known_.try_emplace(node.exact, index);
  if (isNew) return reached_.push_back(term);
  if (place->second == index) return;
  refuseLowering(graph_, tensor_,
                 concat("the loops of ", quoted(graph_, tensor_),
                        " give one of its axes two different indices"),
                 "inline it and its producers at a lower position, or read the tensor that it uses "
                 "in two ways through two inputs");
}

SINTER_DECL void LoopFrame::collectBounds() {
  const Terms& terms = loops_.terms;
  // A bound on a split's input also bounds its outer output. Later splits are nearer the root.
  std::vector<int> bounded;
  for (auto split = splits_.rbegin(); split != splits_.rend(); ++split) {
    const bool implied = contains(bounded, terms[terms[split->outer].first].exact);
    if (!implied) guards_.push_back(split->guard);
    if (implied || split->guard != 1) bounded.push_back(terms[split->outer].exact);
  }
  bounds_ = allOf(guards_);

  const std::function<bool(TermId)> hasOwn = [&](TermId term) {
    const AxisTerm& node = terms[term];
    return contains(stops_, node.exact) || contains(ownClasses_, node.exact) ||
           (node.first && hasOwn(node.first)) || (node.second && hasOwn(node.second));
  };
  for (const TransformId id : graph_.transformsBetween({}, graph_[tensor_].loop)) {
    for (const AxisId axis : graph_[id].outputs) ownClasses_.push_back(terms.classOf(axis));
  }
  for (const TermId term : reached_) {
    if (!hasOwn(term)) foreign_.push_back({term, known_.at(terms[term].exact)});
  }
}

SINTER_DECL Expr LoopFrame::index(AxisId axis) const {
  if (graph_[axis].isBroadcast()) return 0;
  Terms& terms = loops_.terms;
  if (const auto found = known_.find(terms.classOf(axis)); found != known_.end())
    return found->second;
  // The loops of an inlined producer can lead to a reshape's root axes past its logical ones.
  const Transform& transform = graph_[graph_[axis].definition];
  const Expr first = index(transform.inputs[0]);
  if (transform.kind == TransformKind::Merge) {
    return first * terms.extentOf(terms.of(transform.inputs[1])) + index(transform.inputs[1]);
  }
  const Expr inner = terms.extentOf(terms.of(transform.outputs[1]));
  return axis == transform.outputs[0] ? floorDiv(first, inner) : floorMod(first, inner);
}

SINTER_DECL Expr LoopFrame::promotedIndex(AxisId axis) const {
  const auto found = known_.find(loops_.terms[loops_.promotion(axis)].exact);
  return found == known_.end() ? 0 : found->second;
}

SINTER_DECL LoopFrame::Locator::Locator(const LoopFrame& reader, TensorId producer,
                                        const std::vector<Expr>& indices)
    : reader_(reader) {
  const Graph& graph = reader.graph_;
  Terms& terms = reader.loops_.terms;
  const std::vector<AxisId> visible = graph.visibleAxes(producer);
  for (int k = 0; k < length(visible); ++k) {
    if (!graph[visible[k]].isBroadcast()) known_[terms.classOf(visible[k])] = indices[k];
  }
  // For the same reason the producer's loops may be terms over the root axes of a reshape.
  const std::vector<TransformId> reshaping =
      graph.transformsBetween(graph[producer].root, graph[producer].logical);
  for (auto id = reshaping.rbegin(); id != reshaping.rend(); ++id) {
    const Transform& transform = graph[*id];
    const auto isKnown = [&](AxisId axis) { return known_.contains(terms.classOf(axis)); };
    if (graph[transform.inputs[0]].isReduction() ||
        !std::ranges::all_of(transform.outputs, isKnown))
      continue;
    const Expr first = known_.at(terms.classOf(transform.outputs[0]));
    const bool merges = transform.kind == TransformKind::Merge;
    const AxisId minor = merges ? transform.inputs[1] : transform.outputs[1];
    const Expr extent = terms.extentOf(terms.of(minor));
    known_.try_emplace(
        terms.classOf(transform.inputs[0]),
        merges ? floorDiv(first, extent) : first * extent + known_.at(terms.classOf(minor)));
    if (merges) known_.try_emplace(terms.classOf(minor), floorMod(first, extent));
  }
  for (const TransformId id :
       graph.transformsBetween(graph[producer].logical, graph[producer].loop)) {
    for (const AxisId axis : graph[id].outputs)
      own_.try_emplace(terms.classOf(axis), terms.of(axis));
  }
}

SINTER_DECL Expr LoopFrame::Locator::promotedIndex(AxisId axis) {
  return find(reader_.loops_.promotion(axis));
}

SINTER_DECL bool LoopFrame::Locator::isForeign(TermId term) const {
  const AxisTerm& node = reader_.loops_.terms[term];
  if (node.broadcast) return true;
  if (own_.contains(node.exact) || known_.contains(node.exact)) return false;
  return (!node.first || isForeign(node.first)) && (!node.second || isForeign(node.second));
}

SINTER_DECL Expr LoopFrame::Locator::find(TermId term) {
  Terms& terms = reader_.loops_.terms;
  const int exact = terms[term].exact;
  if (terms[term].broadcast) return 0;
  if (const auto found = known_.find(exact); found != known_.end()) return found->second;
  if (const auto found = own_.find(exact); found != own_.end()) term = found->second;
  const AxisTerm node = terms[term];
  // The producer has its value at every index of a foreign axis, so any will do.
  if (isForeign(term)) {
    if (const auto found = reader_.known_.find(exact); found != reader_.known_.end()) {
      return found->second;
    }
    if (node.kind == AxisTerm::Kind::Leaf) return 0;
  }
  const Expr first = find(node.first);
  if (node.kind == AxisTerm::Kind::Merge) {
    const Expr second = find(node.second);
    const Expr extent = terms.extentOf(node.second);
    const auto found = reader_.wholes_.find({first, second, extent});
    return found != reader_.wholes_.end() ? found->second : first * extent + second;
  }
  const bool isOuter = node.kind == AxisTerm::Kind::Outer;
  const Expr extent = terms.extentOf(isOuter ? terms.partner(term) : term);
  if (const auto found = reader_.parts_.find({first, extent}); found != reader_.parts_.end()) {
    return isOuter ? found->second.first : found->second.second;
  }
  if (terms.extentOf(isOuter ? term : terms.partner(term)) == 1) return isOuter ? 0 : first;
  return isOuter ? floorDiv(first, extent) : floorMod(first, extent);
}

}  // namespace sinter::detail
