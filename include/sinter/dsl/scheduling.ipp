// The scheduling calls of TensorView and IterDomain.
#pragma once

#include "sinter/analysis/axis_map.hpp"
#include "sinter/dsl/schedule_access.hpp"
#include "sinter/ir/print.hpp"
#include "sinter/schedule/caching.hpp"
#include "sinter/schedule/compute_at.hpp"
#include "sinter/schedule/inlining.hpp"
#include "sinter/schedule/primitives.hpp"
#include "sinter/schedule/reductions.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {

SINTER_DECL void requireSameFusion(const ScheduleCall& call, const Graph& other) {
  if (&other == &call.graph) return;
  fail<DefinitionError>(call.where, concat(call.name, ": its arguments belong to two fusions"),
                        "in a clone, get a tensor's twin with Fusion::find");
}

SINTER_DECL TensorId idIn(const ScheduleCall& call, const TensorView& tensor) {
  requireSameFusion(call, Access::graph(tensor, call.where));
  return Access::id(tensor);
}

SINTER_DECL std::vector<TensorId> idsIn(const ScheduleCall& call,
                                        const std::vector<TensorView>& tensors) {
  std::vector<TensorId> ids;
  ids.reserve(tensors.size());
  for (const TensorView& tensor : tensors) ids.push_back(idIn(call, tensor));
  return ids;
}

SINTER_DECL std::vector<IterDomain> axisHandles(const TensorView& tensor,
                                                const std::vector<AxisId>& axes) {
  std::vector<IterDomain> handles;
  handles.reserve(axes.size());
  for (const AxisId axis : axes) {
    handles.push_back(Access::axis(Access::shared(tensor), Access::id(tensor), axis));
  }
  return handles;
}

namespace scheduling {

SINTER_DECL const Axis& nodeOf(const IterDomain& axis, Location where) {
  return Access::graph(axis, where)[Access::id(axis)];
}

SINTER_DECL const TensorNode& nodeOf(const TensorView& tensor, Location where) {
  return Access::graph(tensor, where)[Access::id(tensor)];
}

SINTER_DECL int loopPlace(const ScheduleCall& call, const IterDomain& axis) {
  const TensorId tensor = Access::tensorOf(axis);
  const int place = indexOf(call.graph[tensor].loop, Access::id(axis));
  if (place >= 0) return place;
  call.refuse({tensor},
              concat("the axis ", axisText(call.graph, Access::id(axis)), " is not a loop of ",
                     call.quoted(tensor), ", since a transform has replaced it"),
              "get the axis again, after the last transform");
}

}  // namespace scheduling
}  // namespace detail

SINTER_DECL Scalar IterDomain::extent(Location where) const {
  return detail::Access::scalar(graph_, detail::scheduling::nodeOf(*this, where).extent);
}

SINTER_DECL bool IterDomain::isReduction(Location where) const {
  return detail::scheduling::nodeOf(*this, where).isReduction();
}

SINTER_DECL bool IterDomain::isBroadcast(Location where) const {
  return detail::scheduling::nodeOf(*this, where).isBroadcast();
}

SINTER_DECL ParallelType IterDomain::parallelType(Location where) const {
  return detail::scheduling::nodeOf(*this, where).parallel;
}

SINTER_DECL bool IterDomain::isClustered(Location where) const {
  return detail::scheduling::nodeOf(*this, where).clustered;
}

SINTER_DECL void IterDomain::parallelize(ParallelType type, Location where) const {
  const auto call = detail::scheduleCall(*this, "parallelize", where);
  detail::parallelizeAxis(call, {tensor_}, detail::scheduling::loopPlace(call, *this), type);
}

SINTER_DECL void IterDomain::cluster(Location where) const {
  const auto call = detail::scheduleCall(*this, "cluster", where);
  detail::clusterAxis(call, {tensor_}, detail::scheduling::loopPlace(call, *this));
}

SINTER_DECL int TensorView::nDims(Location where) const {
  return detail::length(detail::scheduling::nodeOf(*this, where).loop);
}

SINTER_DECL IterDomain TensorView::axis(int axis, Location where) const {
  const int place =
      detail::ScheduleCall{detail::Access::graph(*this, where), "axis", where}.axisPlace({tensor_},
                                                                                         axis);
  return detail::Access::axis(graph_, {tensor_},
                              detail::scheduling::nodeOf(*this, where).loop[place]);
}

SINTER_DECL std::vector<IterDomain> TensorView::rootDomain(Location where) const {
  return detail::axisHandles(*this, detail::scheduling::nodeOf(*this, where).root);
}

SINTER_DECL std::vector<IterDomain> TensorView::logicalDomain(Location where) const {
  return detail::axisHandles(*this, detail::scheduling::nodeOf(*this, where).logical);
}

SINTER_DECL std::vector<IterDomain> TensorView::loopDomain(Location where) const {
  return detail::axisHandles(*this, detail::scheduling::nodeOf(*this, where).loop);
}

SINTER_DECL TensorView TensorView::split(int axis, const Scalar& factor, SplitSide side,
                                         Location where) const {
  const auto call = detail::scheduleCall(*this, "split", where);
  if (const auto& owner = detail::Access::owner(factor)) detail::requireSameFusion(call, *owner);
  if (factor.dtype() == DataType::Bool) {
    call.refuse({{tensor_}}, "the factor is a Bool, which is not a positive integer",
                "split by an integer of at least 1");
  }
  detail::splitAxis(call, {tensor_}, axis, detail::Access::expr(factor), side);
  return *this;
}

SINTER_DECL TensorView TensorView::merge(int outer, Location where) const {
  const int place = detail::scheduleCall(*this, "merge", where).axisPlace({tensor_}, outer);
  return merge(place, place + 1, where);
}

SINTER_DECL TensorView TensorView::merge(int outer, int inner, Location where) const {
  detail::mergeAxes(detail::scheduleCall(*this, "merge", where), {tensor_}, outer, inner);
  return *this;
}

SINTER_DECL TensorView TensorView::reorder(const std::vector<std::pair<int, int>>& oldToNew,
                                           Location where) const {
  detail::reorderAxes(detail::scheduleCall(*this, "reorder", where), {tensor_}, oldToNew);
  return *this;
}

SINTER_DECL TensorView TensorView::swizzle(SwizzleType type, int x, int y, SwizzleMode mode,
                                           Location where) const {
  detail::swizzleAxes(detail::scheduleCall(*this, "swizzle", where), {tensor_}, type, x, y, mode);
  return *this;
}

SINTER_DECL TensorView TensorView::parallelize(int axis, ParallelType type, Location where) const {
  detail::parallelizeAxis(detail::scheduleCall(*this, "parallelize", where), {tensor_}, axis, type);
  return *this;
}

SINTER_DECL TensorView TensorView::setMemoryType(MemoryType type, Location where) const {
  detail::setMemoryType(detail::scheduleCall(*this, "setMemoryType", where), {tensor_}, type);
  return *this;
}

SINTER_DECL TensorView TensorView::setVectorMode(VectorMode mode, Location where) const {
  detail::setVectorMode(detail::scheduleCall(*this, "setVectorMode", where), {tensor_}, mode);
  return *this;
}

SINTER_DECL TensorView TensorView::setCopyMode(CopyMode mode, Location where) const {
  detail::setCopyMode(detail::scheduleCall(*this, "setCopyMode", where), {tensor_}, mode);
  return *this;
}

SINTER_DECL void Fusion::setResidentBlocks(int blocks, Location where) {
  constexpr int most = 32;
  if (blocks < 0 || blocks > most) {
    detail::fail<ScheduleError>(
        where, detail::concat("setResidentBlocks: an SM cannot hold ", blocks, " blocks"),
        detail::concat("pass 1 to ", most, ", or 0 to leave registers to the compiler"));
  }
  detail::Graph& graph = detail::Access::graph(*this);
  if (std::exchange(graph.residentBlocks, blocks) != blocks) graph.scheduled = true;
}

SINTER_DECL TensorView TensorView::computeAt(const TensorView& consumer, int position,
                                             ComputeAtMode mode, Location where) const {
  const auto call = detail::scheduleCall(*this, "computeAt", where);
  detail::computeAt(call, {tensor_}, detail::idIn(call, consumer), position, mode);
  return *this;
}

SINTER_DECL TensorView TensorView::inlineAt(int position, bool bestEffort, Location where) const {
  const auto call = detail::scheduleCall(*this, "inlineAt", where);
  detail::ScheduleJournal journal;
  detail::Inliner(call).inlineAt(journal, {tensor_}, call.positionIn({tensor_}, position),
                                 bestEffort ? detail::Effort::Best : detail::Effort::Strict);
  return *this;
}

SINTER_DECL TensorView TensorView::circularBuffer(int stages, Location where) const {
  detail::circularBuffer(detail::scheduleCall(*this, "circularBuffer", where), {tensor_}, stages);
  return *this;
}

SINTER_DECL int TensorView::computeAtPosition(Location where) const {
  return detail::scheduling::nodeOf(*this, where).computeAt;
}

SINTER_DECL int TensorView::maxProducerPosition(Location where) const {
  return detail::maxProducerPosition(detail::Access::graph(*this, where), {tensor_});
}

SINTER_DECL TensorView TensorView::cacheAfter(Location where) const {
  const auto call = detail::scheduleCall(*this, "cacheAfter", where);
  const detail::TensorId id{tensor_};
  return detail::Access::tensor(graph_, detail::cacheAfter(call, id, call.graph.consumers(id)));
}

SINTER_DECL TensorView TensorView::cacheAfter(const std::vector<TensorView>& consumers,
                                              Location where) const {
  const auto call = detail::scheduleCall(*this, "cacheAfter", where);
  return detail::Access::tensor(
      graph_, detail::cacheAfter(call, {tensor_}, detail::idsIn(call, consumers)));
}

SINTER_DECL TensorView TensorView::cacheBefore(Location where) const {
  const auto call = detail::scheduleCall(*this, "cacheBefore", where);
  return detail::Access::tensor(graph_, detail::cacheBefore(call, {tensor_}));
}

SINTER_DECL TensorView TensorView::cacheFork(Location where) const {
  const auto call = detail::scheduleCall(*this, "cacheFork", where);
  return detail::Access::tensor(graph_, detail::cacheFork(call, {tensor_}));
}

SINTER_DECL TensorView TensorView::rFactor(const Axes& axes, Location where) const {
  const auto call = detail::scheduleCall(*this, "rFactor", where);
  return detail::Access::tensor(graph_, detail::rFactor(call, {tensor_}, axes));
}

}  // namespace sinter
