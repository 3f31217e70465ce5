#pragma once

#include <algorithm>
#include <bit>

#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/reduction_space.hpp"
#include "sinter/schedulers/routines.hpp"
#include "sinter/schedulers/row_passes.hpp"

namespace sinter::detail {
namespace reduction_space {

/// The tensors that some reduction's result reaches, apart from those results themselves.
SINTER_DECL std::unordered_set<TensorId> afterReductions(const Problem& problem) {
  const Graph& graph = problem.graph;
  std::unordered_set<TensorId> after;
  for (const TensorId tensor : problem.tensors) {
    const auto waits = [&](TensorId producer) {
      return after.contains(producer) || contains(problem.reductions, graph[producer].definition);
    };
    if (std::ranges::any_of(graph.producers(tensor), waits)) after.insert(tensor);
  }
  return after;
}

SINTER_DECL bool areAlike(const Problem& problem, TensorId a, TensorId b) {
  const Graph& graph = problem.graph;
  const auto kindOf = [&](AxisId axis) { return graph[axis].kind; };
  return problem.axesOf(a) == problem.axesOf(b) &&
         std::ranges::equal(graph[a].logical, graph[b].logical, {}, kindOf, kindOf);
}

}  // namespace reduction_space

SINTER_DECL Refusal oneStageRefusal(const Problem& problem) {
  if (problem.reductions.empty()) return "it has no reduction";
  if (problem.references.size() > 1) return "it has parts that share no tensor";
  const TensorId first = problem.graph[problem.reductions[0]].results[0];
  if (problem.reducedAxes(problem.reductions[0]).empty()) return "it reduces only one element";
  for (int axis = 0; axis < problem.rank(); ++axis) {
    if (!contains(problem.axesOf(first), axis)) return "a tensor has axes that the reduction lacks";
  }
  const std::unordered_set<TensorId> after = reduction_space::afterReductions(problem);
  for (const OpId reduction : problem.reductions) {
    const TensorId result = problem.graph[reduction].results[0];
    if (after.contains(result)) return "one reduction needs the result of another";
    if (!reduction_space::areAlike(problem, first, result)) {
      return "its reductions run over different axes";
    }
  }
  return std::nullopt;
}

SINTER_DECL ReductionSpace::ReductionSpace(const Problem& problem) : problem(problem) {
  resultAxes = problem.axesOf(problem.graph[problem.reductions[0]].results[0]);
  const std::vector<int> axes = problem.reducedAxes(problem.reductions[0]);
  for (const int axis : memoryOrder(problem)) {
    inner = contains(axes, axis);
    (inner ? reduced : kept).push_back(axis);
    Expr& count = inner ? reducedCount : keptCount;
    count = count * problem.extents[axis];
  }
  const std::unordered_set<TensorId> after = reduction_space::afterReductions(problem);
  for (const TensorId tensor : problem.tensors) {
    if (after.contains(tensor) && varies(tensor)) late.push_back(tensor);
  }
  for (const OpId reduction : problem.reductions) {
    for (const TensorId result : problem.graph[reduction].results) {
      partialWords += std::max(1, sizeOf(problem.graph[result].dtype) / 4);
    }
  }
}

SINTER_DECL bool ReductionSpace::varies(TensorId tensor) const {
  return countAxes(problem, tensor, reduced) > 0;
}

SINTER_DECL int ReductionSpace::widestVector(int words) const {
  using namespace reduction_space;
  std::vector<const MemoryAccess*> large;
  int limit = vectorBytes;
  for (const std::vector<MemoryAccess>* accesses : {&problem.loads, &problem.stores}) {
    for (const MemoryAccess& access : *accesses) {
      if (!problem.isFullSize(access)) continue;
      large.push_back(&access);
      limit = std::min(limit, vectorBytes / access.elementBytes);
    }
  }
  while (!inner && limit > 1 && limit * partialWords > words) limit /= 2;
  limit =
      static_cast<int>(problem.facts.powerOfTwoAbove(inner ? reducedCount : keptCount, 1, limit));
  int width = 1;
  for (const MemoryAccess* access : large) {
    width = std::max(width, problem.alignedWidth(*access, vectorAxes(), limit));
  }
  return width;
}

SINTER_DECL int ReductionSpace::loadedBytes() const {
  int bytes = 0;
  for (const MemoryAccess& load : problem.loads) {
    if (problem.isFullSize(load)) bytes += load.elementBytes;
  }
  return bytes > 0 ? bytes : 4;
}

SINTER_DECL bool ReductionSpace::isStencil() const {
  if (!canMarch()) return false;
  for (const MemoryAccess& load : problem.loads) {
    const std::optional<Expr>& stride = load.strides[reduced[0]];
    if (!stride || !problem.isFullSize(load)) continue;
    const Expr next = load.offset + *stride;
    const auto readsNext = [&](const MemoryAccess& other) {
      return other.pointer == load.pointer && other.offset == next;
    };
    if (std::ranges::any_of(problem.loads, readsNext)) return true;
  }
  return false;
}

SINTER_DECL std::int64_t sizeClass(Facts& facts, const Expr& count, std::int64_t most) {
  if (const auto known = count.constant()) return std::clamp<std::int64_t>(*known, 1, most);
  return facts.powerOfTwoAbove(count, 1, most);
}

}  // namespace sinter::detail
