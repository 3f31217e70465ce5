#pragma once

#include <algorithm>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/schedulers/fallback.hpp"
#include "sinter/schedulers/routines.hpp"

namespace sinter::detail {
namespace fallback {

inline constexpr int threads = 128;

SINTER_DECL std::vector<int> reducedAxes(const Problem& problem) {
  return problem.reductions.empty() ? std::vector<int>{}
                                    : problem.reducedAxes(problem.reductions[0]);
}

SINTER_DECL Refusal refusal(const Problem& problem) {
  if (problem.reductions.size() > 1) return "it has several reductions";
  for (const int axis : reducedAxes(problem)) {
    const auto varies = [&](const MemoryAccess& store) { return store.variesAlong(axis); };
    if (std::ranges::any_of(problem.stores, varies)) return "an output has a reduced axis";
  }
  return std::nullopt;
}

/// Every tensor of a canonical graph has the same axes, so each can be transformed on its own.
SINTER_DECL std::string schedule(Fusion& fusion, const Problem& problem) {
  const std::vector<int> reduced = reducedAxes(problem);
  cacheInputsAndOutputs(fusion, problem);
  for (const TensorView& tensor : fusion.tensors()) {
    if (problem.graph.isInput(Access::id(tensor))) continue;
    std::vector<std::pair<int, int>> moves;
    for (int axis = 0; axis < tensor.nDims(); ++axis) {
      if (!contains(reduced, axis)) moves.emplace_back(axis, length(moves));
    }
    if (moves.empty()) continue;
    tensor.reorder(moves);
    mergeAxes(tensor, 0, length(moves));
    tensor.split(0, threads).parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
  }
  inlineMost(fusion);
  return {};
}

}  // namespace fallback

SINTER_DECL Scheduler fallbackScheduler() {
  return {"fallback", fallback::refusal, fallback::schedule};
}

}  // namespace sinter::detail
