#pragma once

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/schedulers/routines.hpp"
#include "sinter/support/stable_order.hpp"

namespace sinter::detail {
namespace routines {

/// Whether `output` copies a computed tensor of its own type and axes.
SINTER_DECL bool isPlainStore(const Graph& graph, TensorId output) {
  const TensorNode& node = graph[output];
  const Operation& operation = graph[node.definition];
  if (operation.kind == OpKind::Scatter) return true;
  if (!operation.isCopy() || node.root != node.logical) return false;
  const TensorId source = operation.operands[0].tensor;
  if (!source || graph.isInput(source) || graph[source].dtype != node.dtype) return false;
  const std::vector<AxisId>& axes = graph[source].logical;
  if (axes.size() != node.root.size()) return false;
  for (int axis = 0; axis < length(axes); ++axis) {
    const bool alike = graph[axes[axis]].kind == graph[node.root[axis]].kind;
    if (!alike || operation.operands[0].axes[axis].root != axis) return false;
  }
  return true;
}

/// Inlining stops short of a vector's lanes in a value that is stored. If that value follows from
/// another such, and is used again, its loop over the lanes might have to run in the middle of one
/// that the two others share. So it is stored from a copy, and itself is inlined all the way.
SINTER_DECL void copyChainedStores(const Fusion& fusion, const Problem& problem,
                                   const std::vector<Mover>& stores) {
  const Graph& graph = problem.graph;
  std::vector<std::pair<TensorId, TensorId>> reused;  // a value, and its store
  for (const Mover& store : stores) {
    const Operation& operation = graph[graph[store.tensor].definition];
    if (!operation.isCopy() || !problem.isFullSize(store.access)) continue;
    const TensorId value = operation.operands[0].tensor;
    if (value && graph[value].uses.size() > 1) reused.emplace_back(value, store.tensor);
  }
  if (reused.size() < 2) return;
  for (const auto& [value, store] : reused) {
    const std::vector<TensorId> before = graph.ancestry(graph.producers(value));
    const auto isBefore = [&](const auto& other) { return contains(before, other.first); };
    if (std::ranges::any_of(reused, isBefore)) handleOf(fusion, store).cacheBefore();
  }
}

}  // namespace routines

SINTER_DECL TensorView handleOf(const Fusion& fusion, TensorId tensor) {
  return Access::tensor(Access::shared(fusion), tensor);
}

SINTER_DECL Movers cacheInputsAndOutputs(Fusion& fusion, const Problem& problem) {
  const Graph& graph = problem.graph;
  Movers movers;
  for (const MemoryAccess& load : problem.loads) {
    const TensorId mover =
        load.view ? load.view : Access::id(handleOf(fusion, load.tensor).cacheAfter());
    movers.loads.push_back({load, mover});
  }
  for (const MemoryAccess& store : problem.stores) {
    TensorView output = handleOf(fusion, store.tensor);
    if (!graph[store.tensor].uses.empty()) output = output.cacheFork();
    if (!routines::isPlainStore(graph, Access::id(output))) {
      const TensorId cache = Access::id(output.cacheBefore());
      for (Mover& load : movers.loads) {
        if (load.tensor == Access::id(output)) load.tensor = cache;
      }
    }
    movers.stores.push_back({store, Access::id(output)});
  }
  routines::copyChainedStores(fusion, problem, movers.stores);
  return movers;
}

SINTER_DECL void arrangeAxes(const TensorView& tensor, const std::vector<int>& axes,
                             const std::vector<int>& order) {
  std::vector<std::pair<int, int>> moves;
  for (const int axis : order) {
    if (const int place = indexOf(axes, axis); place >= 0) moves.emplace_back(place, length(moves));
  }
  if (!moves.empty()) tensor.reorder(moves);
}

SINTER_DECL void mergeAxes(const TensorView& tensor, int first, int count) {
  for (int merged = 1; merged < count; ++merged) tensor.merge(first);
}

SINTER_DECL void vectorizeAxis(const TensorView& mover, int axis, int width) {
  if (width == 1) return;
  if (Access::expr(mover.axis(axis).extent()) != width) {
    mover.split(axis, width);
    if (axis >= 0) ++axis;
  }
  mover.parallelize(axis, ParallelType::Vectorize).setVectorMode(VectorMode::Ragged);
}

SINTER_DECL int lastRealAxis(const TensorView& tensor) {
  int axis = tensor.nDims() - 1;
  while (axis >= 0 && tensor.axis(axis).isBroadcast()) --axis;
  return axis;
}

SINTER_DECL void inlineAroundMovers(const Fusion& fusion, const TensorView& reference, int position,
                                    const std::vector<TensorId>& movers) {
  const MaxRootDomainInfoSpanningTree tree(reference);
  tree.traverse(InlinePropagator(reference, position, ComputeAtMode::BestEffort));
  const std::unordered_set<TensorId> outer(movers.begin(), movers.end());
  std::vector<TensorView> inner = fusion.tensors();
  std::erase_if(inner,
                [&](const TensorView& tensor) { return outer.contains(Access::id(tensor)); });
  tree.traverse(InlinePropagator(reference, -1, ComputeAtMode::MostInlined, inner));
}

SINTER_DECL std::vector<int> memoryOrder(const Problem& problem) {
  std::vector<int> order;
  for (int axis = 0; axis < problem.rank(); ++axis) order.push_back(axis);
  if (!problem.isUsersOwn) return order;
  const bool storesLead = problem.reductions.empty();
  std::vector<StrideList> accesses;
  for (const bool full : {true, false}) {
    for (const bool stores : {storesLead, !storesLead}) {
      for (const MemoryAccess& access : stores ? problem.stores : problem.loads) {
        if (problem.isFullSize(access) == full) accesses.push_back(access.strides);
      }
    }
  }
  order = orderByStrides(problem.facts, problem.rank(), accesses);
  stablePartition(order, [&](int axis) { return problem.extents[axis] == 1; });
  return order;
}

}  // namespace sinter::detail
