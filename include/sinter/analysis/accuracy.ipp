#pragma once

#include "sinter/analysis/accuracy.hpp"

namespace sinter::detail {
namespace approximation {

/// Whether the least error in an operand can change the result altogether, as in floor(41 / 41).
SINTER_DECL bool hasSteps(const Graph& graph, TensorId result) {
  if (graph.isInput(result)) return false;
  const Operation& operation = graph[graph[result].definition];
  return operation.kind == OpKind::Pointwise &&
         (info(operation.op).continuity == Continuity::Steps ||
          (operation.op == Op::Cast && !isFloating(graph[result].dtype)));
}

}  // namespace approximation

SINTER_DECL std::vector<bool> mayApproximate(const Graph& graph) {
  std::vector<bool> shown(graph.tensors.size());  // reaches something wider than a narrow float
  std::vector<bool> reachesStep(graph.tensors.size());
  std::vector<bool> may(graph.tensors.size());
  for (const TensorId output : graph.outputs) shown[output.value] = true;
  for (const Update& update : graph.updates) shown[update.value.value] = true;
  const std::vector<TensorId> tensors = graph.liveTensors();
  for (auto tensor = tensors.rbegin(); tensor != tensors.rend(); ++tensor) {
    const DataType dtype = graph[*tensor].dtype;
    const auto hidden = [&](TensorId result) {
      const DataType type = graph[result].dtype;
      const bool unread = graph[result].uses.empty() && !shown[result.value];
      return unread || isNarrowFloat(type) || (type == DataType::Float32 && !shown[result.value]);
    };
    may[tensor->value] = isFloating(dtype) && hidden(*tensor) && !reachesStep[tensor->value] &&
                         std::ranges::all_of(graph.siblings(*tensor), hidden);
    if (reachesStep[tensor->value] || approximation::hasSteps(graph, *tensor)) {
      for (const TensorId producer : graph.producers(*tensor)) reachesStep[producer.value] = true;
    }
    if (hidden(*tensor)) continue;
    for (const TensorId producer : graph.producers(*tensor)) shown[producer.value] = true;
  }
  return may;
}

}  // namespace sinter::detail
