#pragma once

#include <algorithm>

#include "sinter/kernel/hardware.hpp"
#include "sinter/segment/peel.hpp"

namespace sinter::detail {
namespace peeling {

/// Below this many elements a launch takes the same time however it moves them.
inline constexpr int fewestWorthPeeling = 1 << 14;

/// A canonical graph of one axis, for `count` of its points from `first` on.
SINTER_DECL Graph restricted(Graph graph, const Expr& first, const Expr& count) {
  const std::vector<Expr> index = {first + variable(SymbolKind::Index, 0, count)};
  std::vector<bool> isViewed(graph.tensors.size());
  for (Operation& operation : graph.operations) {
    for (Operand& operand : operation.operands) {
      operand.scalar = substitute(operand.scalar, SymbolKind::Index, index);
      operand.condition = substitute(operand.condition, SymbolKind::Index, index);
      if (!operand.tensor || operand.axes[0].isPaired()) continue;
      operand.axes[0].index = substitute(operand.axes[0].index, SymbolKind::Index, index);
      isViewed[operand.tensor.value] = true;
    }
  }
  for (int id = 0; id < graph.tensors.size(); ++id) {
    TensorNode& tensor = graph[TensorId{id}];
    Axis& axis = graph[tensor.root[0]];
    if (isViewed[id] || axis.isBroadcast()) continue;
    axis.extent = count;
    if (tensor.layout)
      tensor.layout->offset = tensor.layout->offset + tensor.layout->strides[0] * first;
  }
  return graph;
}

SINTER_DECL Expr startOf(const MemoryAccess& access) {
  return access.pointer + substitute(access.offset, SymbolKind::Index, {0}) * access.elementBytes;
}

}  // namespace peeling

SINTER_DECL std::vector<Graph> peelMisalignedHead(const Problem& problem) {
  using namespace peeling;
  const auto isFlat = [&](const MemoryAccess& store) {
    return problem.graph[store.tensor].root.size() == 1 && store.strides[0] == Expr(1);
  };
  if (problem.rank() != 1 || !problem.reductions.empty() ||
      !std::ranges::all_of(problem.stores, isFlat)) {
    return {};
  }
  Facts& facts = problem.facts;
  const MemoryAccess& lead =
      *std::ranges::min_element(problem.stores, {}, &MemoryAccess::elementBytes);
  if (facts.divides(vectorBytes, startOf(lead)) ||
      !facts.holds(lessEqual(fewestWorthPeeling, problem.extents[0]))) {
    return {};
  }
  const std::int64_t head = facts.value(floorMod(-startOf(lead), vectorBytes)) / lead.elementBytes;
  for (const MemoryAccess& store : problem.stores) {
    if (!facts.divides(vectorBytes, startOf(store) + head * store.elementBytes)) return {};
  }
  return {restricted(problem.graph, 0, head),
          restricted(problem.graph, head, problem.extents[0] - head)};
}

}  // namespace sinter::detail
