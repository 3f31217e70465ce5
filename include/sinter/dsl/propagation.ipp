#pragma once

#include <ostream>

#include "sinter/dsl/propagation.hpp"
#include "sinter/dsl/schedule_access.hpp"
#include "sinter/schedule/describe.hpp"
#include "sinter/schedule/inlining.hpp"
#include "sinter/schedule/propagation.hpp"
#include "sinter/schedule/recompute.hpp"
#include "sinter/schedule/reductions.hpp"
#include "sinter/schedule/spanning_tree.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {

struct TransformProgress {
  SharedGraph graph;
  ScheduleCall call;
  TransformPropagation propagation;
  ScheduleJournal journal = {};
  bool isChecked = false;
};

struct InlineProgress {
  SharedGraph graph;
  ScheduleCall call;
  InlinePropagation propagation;
  ScheduleJournal journal = {};
};

struct TreePath {
  SharedGraph graph;
  std::vector<Edge> edges;
};

namespace propagators {

/// Refuses an edge that the graph does not have.
SINTER_DECL void requireEdge(const ScheduleCall& call, const Edge& edge) {
  const Graph& graph = call.graph;
  const bool isBackward = edge.kind == Edge::Kind::ToProducer;
  const bool exists = edge.kind == Edge::Kind::ToSibling
                          ? contains(graph.siblings(edge.from), edge.to)
                          : contains(graph.producers(isBackward ? edge.from : edge.to),
                                     isBackward ? edge.to : edge.from);
  if (exists) return;
  call.refuse({edge.from, edge.to},
              concat("there is no edge for ", edgeName(edge.kind), " from ", call.quoted(edge.from),
                     " to ", call.quoted(edge.to)),
              "build the spanning tree after the last cache or rFactor");
}

template <class Progress>
Edge step(Progress& progress, Edge::Kind kind, const TensorView& from, const TensorView& to) {
  const Edge edge{kind, idIn(progress.call, from), idIn(progress.call, to)};
  progress.journal.guard(*progress.graph, [&] {
    requireEdge(progress.call, edge);
    progress.propagation.step(progress.journal, edge);
  });
  return edge;
}

SINTER_DECL void transform(TransformProgress& progress, Edge::Kind kind, const TensorView& from,
                           const TensorView& to) {
  const Edge edge = step(progress, kind, from, to);
  if (!progress.isChecked || progress.propagation.isMatched(edge)) return;
  internalError(concat("after ", edgeName(kind), ", ", tensorText(*progress.graph, edge.to),
                       " does not match ", tensorText(*progress.graph, edge.from)));
}

SINTER_DECL void printEdge(std::ostream& out, Edge::Kind kind, const TensorView& from,
                           const TensorView& to) {
  out << edgeName(kind) << "\n  from: " << from << "\n  to: " << to << "\n";
}

SINTER_DECL std::shared_ptr<const TreePath> findPath(const TensorView& reference,
                                                     std::optional<int> position,
                                                     const Selector& selector, Location where) {
  const ScheduleCall call = scheduleCall(reference, "MaxRootDomainInfoSpanningTree", where);
  const SharedGraph& graph = Access::shared(reference);
  const TensorId id = Access::id(reference);
  if (position) position = call.positionIn(id, *position);
  const auto allows = [&](const Edge& edge) {
    const TensorView from = Access::tensor(graph, edge.from);
    const TensorView to = Access::tensor(graph, edge.to);
    if (edge.kind == Edge::Kind::ToSibling) return selector.allowSibling(from, to);
    return edge.kind == Edge::Kind::ToProducer ? selector.allowC2P(from, to)
                                               : selector.allowP2C(from, to);
  };
  return std::make_shared<TreePath>(
      TreePath{graph, spanningTree(*graph, *dataflowOf(*graph, id), id, position, allows)});
}

SINTER_DECL std::unordered_set<TensorId> idSet(const ScheduleCall& call,
                                               const std::vector<TensorView>& tensors) {
  const std::vector<TensorId> ids = idsIn(call, tensors);
  return {ids.begin(), ids.end()};
}

SINTER_DECL Effort effortOf(bool bestEffort) { return bestEffort ? Effort::Best : Effort::Strict; }

}  // namespace propagators
}  // namespace detail

SINTER_DECL TransformPropagator::TransformPropagator(const TensorView& reference, int position,
                                                     Location where) {
  const auto call = detail::scheduleCall(reference, "TransformPropagator", where);
  progress_ = std::make_shared<detail::TransformProgress>(detail::TransformProgress{
      detail::Access::shared(reference), call, {call, detail::Access::id(reference), position}});
}

SINTER_DECL void TransformPropagator::setUp() {
  progress_->journal.forget();
  progress_->propagation.restart();
}

SINTER_DECL void TransformPropagator::tearDown() { progress_->journal.forget(); }

SINTER_DECL void TransformPropagator::propagateC2P(TensorView from, TensorView to) {
  detail::propagators::transform(*progress_, detail::Edge::Kind::ToProducer, from, to);
}

SINTER_DECL void TransformPropagator::propagateP2C(TensorView from, TensorView to) {
  detail::propagators::transform(*progress_, detail::Edge::Kind::ToConsumer, from, to);
}

SINTER_DECL void TransformPropagator::propagateSibling(TensorView from, TensorView to) {
  detail::propagators::transform(*progress_, detail::Edge::Kind::ToSibling, from, to);
}

SINTER_DECL CheckedTransformPropagator::CheckedTransformPropagator(const TensorView& reference,
                                                                   int position, Location where)
    : TransformPropagator(reference, position, where) {
  progress_->isChecked = true;
}

SINTER_DECL InlinePropagator::InlinePropagator(const TensorView& reference, int position,
                                               ComputeAtMode mode,
                                               const std::vector<TensorView>& selected,
                                               Location where) {
  using Mismatch = detail::InlinePropagation::Mismatch;
  const auto call = detail::scheduleCall(reference, "InlinePropagator", where);
  detail::InlinePropagation::Selection selection;
  if (!selected.empty()) selection = detail::propagators::idSet(call, selected);
  const Mismatch mismatch =
      mode == ComputeAtMode::Standard ? Mismatch::IsRefused : Mismatch::LowersPosition;
  progress_ = std::make_shared<detail::InlineProgress>(detail::InlineProgress{
      detail::Access::shared(reference),
      call,
      {call, detail::Access::id(reference), position, mode, mismatch, std::move(selection)}});
}

SINTER_DECL void InlinePropagator::setUp() {
  progress_->journal.forget();
  progress_->propagation.start(progress_->journal);
}

SINTER_DECL void InlinePropagator::tearDown() { progress_->journal.forget(); }

SINTER_DECL void InlinePropagator::propagateC2P(TensorView from, TensorView to) {
  detail::propagators::step(*progress_, detail::Edge::Kind::ToProducer, from, to);
}

SINTER_DECL void InlinePropagator::propagateP2C(TensorView from, TensorView to) {
  detail::propagators::step(*progress_, detail::Edge::Kind::ToConsumer, from, to);
}

SINTER_DECL void InlinePropagator::propagateSibling(TensorView from, TensorView to) {
  detail::propagators::step(*progress_, detail::Edge::Kind::ToSibling, from, to);
}

SINTER_DECL void SpanningTreePrinter::propagateC2P(TensorView from, TensorView to) {
  detail::propagators::printEdge(*out_, detail::Edge::Kind::ToProducer, from, to);
}

SINTER_DECL void SpanningTreePrinter::propagateP2C(TensorView from, TensorView to) {
  detail::propagators::printEdge(*out_, detail::Edge::Kind::ToConsumer, from, to);
}

SINTER_DECL void SpanningTreePrinter::propagateSibling(TensorView from, TensorView to) {
  detail::propagators::printEdge(*out_, detail::Edge::Kind::ToSibling, from, to);
}

SINTER_DECL bool Selector::allowC2P(TensorView /*from*/, TensorView /*to*/) const { return true; }
SINTER_DECL bool Selector::allowP2C(TensorView /*from*/, TensorView /*to*/) const { return true; }
SINTER_DECL bool Selector::allowSibling(TensorView /*from*/, TensorView /*to*/) const {
  return true;
}

SINTER_DECL SetSelector::SetSelector(const std::vector<TensorView>& selected)
    : selected_(selected.begin(), selected.end()) {}

SINTER_DECL bool SetSelector::allowC2P(TensorView /*from*/, TensorView to) const {
  return selected_.contains(to);
}

SINTER_DECL bool SetSelector::allowP2C(TensorView /*from*/, TensorView to) const {
  return selected_.contains(to);
}

SINTER_DECL MaxRootDomainInfoSpanningTree::MaxRootDomainInfoSpanningTree(
    const TensorView& reference, Location where)
    : MaxRootDomainInfoSpanningTree(reference, Selector(), where) {}

SINTER_DECL MaxRootDomainInfoSpanningTree::MaxRootDomainInfoSpanningTree(
    const TensorView& reference, const Selector& selector, Location where)
    : path_(detail::propagators::findPath(reference, std::nullopt, selector, where)) {}

SINTER_DECL MaxRootDomainInfoSpanningTree::MaxRootDomainInfoSpanningTree(
    const TensorView& reference, int position, const Selector& selector, Location where)
    : path_(detail::propagators::findPath(reference, position, selector, where)) {}

SINTER_DECL void MaxRootDomainInfoSpanningTree::traverse(Propagator& propagator,
                                                         Location where) const {
  const detail::ScheduleCall call{*path_->graph, "traverse", where};
  for (const detail::Edge& edge : path_->edges) detail::propagators::requireEdge(call, edge);

  propagator.setUp();
  for (const detail::Edge& edge : path_->edges) {
    const TensorView from = detail::Access::tensor(path_->graph, edge.from);
    const TensorView to = detail::Access::tensor(path_->graph, edge.to);
    switch (edge.kind) {
      case detail::Edge::Kind::ToProducer:
        propagator.propagateC2P(from, to);
        break;
      case detail::Edge::Kind::ToConsumer:
        propagator.propagateP2C(from, to);
        break;
      case detail::Edge::Kind::ToSibling:
        propagator.propagateSibling(from, to);
        break;
    }
  }
  propagator.tearDown();
}

SINTER_DECL void MaxRootDomainInfoSpanningTree::traverse(Propagator&& propagator,
                                                         Location where) const {
  traverse(propagator, where);
}

SINTER_DECL std::string toGraphviz(const MaxRootDomainInfoSpanningTree& tree) {
  return detail::dataflowDrawing(*tree.path_->graph, tree.path_->edges);
}

SINTER_DECL void propagateTransforms(const TensorView& reference, Location where) {
  detail::propagateTransformsFrom(detail::scheduleCall(reference, "propagateTransforms", where),
                                  detail::Access::id(reference), std::nullopt);
}

SINTER_DECL void propagateTransforms(const TensorView& reference, int position, Location where) {
  detail::propagateTransformsFrom(detail::scheduleCall(reference, "propagateTransforms", where),
                                  detail::Access::id(reference), position);
}

SINTER_DECL void parallelizeAllLike(const TensorView& reference, Location where) {
  parallelizeAllLike(reference, {}, {}, where);
}

SINTER_DECL void parallelizeAllLike(const TensorView& reference,
                                    const std::vector<TensorView>& selected,
                                    const std::vector<ParallelType>& types, Location where) {
  const auto call = detail::scheduleCall(reference, "parallelizeAllLike", where);
  detail::parallelizeLike(call, detail::Access::id(reference), detail::idsIn(call, selected),
                          types);
}

SINTER_DECL void inlineMost(Fusion& fusion, Location where) {
  const detail::Inliner inliner(detail::scheduleCall(fusion, "inlineMost", where));
  detail::ScheduleJournal journal;
  inliner.inlineMost(journal, inliner.flow().order());
}

SINTER_DECL void inlineMost(const std::vector<TensorView>& tensors,
                            const std::vector<IterDomain>& keepOut, Location where) {
  if (tensors.empty()) return;
  const auto call = detail::scheduleCall(tensors.front(), "inlineMost", where);
  std::vector<detail::AxisId> axes;
  for (const IterDomain& axis : keepOut) {
    detail::requireSameFusion(call, detail::Access::graph(axis, where));
    axes.push_back(detail::Access::id(axis));
  }
  detail::ScheduleJournal journal;
  detail::Inliner(call, {}, axes).inlineMost(journal, detail::idsIn(call, tensors));
}

SINTER_DECL void inlineAllAt(const TensorView& reference, int position, bool bestEffort,
                             Location where) {
  detail::inlineFrom(detail::scheduleCall(reference, "inlineAllAt", where),
                     detail::Access::id(reference), position,
                     detail::propagators::effortOf(bestEffort), std::nullopt);
}

SINTER_DECL void inlineSelectedAt(const std::vector<TensorView>& selected,
                                  const TensorView& reference, int position, bool bestEffort,
                                  Location where) {
  const auto call = detail::scheduleCall(reference, "inlineSelectedAt", where);
  detail::inlineFrom(call, detail::Access::id(reference), position,
                     detail::propagators::effortOf(bestEffort),
                     detail::propagators::idSet(call, selected));
}

SINTER_DECL std::vector<TensorView> recompute(const std::vector<TensorView>& consumers,
                                              const std::vector<TensorView>& sources,
                                              Location where) {
  if (consumers.empty()) {
    detail::fail<ScheduleError>(where, "recompute: no consumer is named",
                                "name the tensors that should read the copies");
  }
  const auto call = detail::scheduleCall(consumers.front(), "recompute", where);
  return detail::Access::tensors(
      detail::Access::shared(consumers.front()),
      detail::recompute(call, detail::idsIn(call, consumers), detail::idsIn(call, sources)));
}

SINTER_DECL void groupReductions(const std::vector<TensorView>& reductions, Location where) {
  if (reductions.empty()) {
    detail::fail<ScheduleError>(where, "groupReductions: no reduction is named",
                                "name the reductions that should synchronize together");
  }
  const auto call = detail::scheduleCall(reductions.front(), "groupReductions", where);
  detail::makeSiblings(call, detail::idsIn(call, reductions));
}

}  // namespace sinter
