#pragma once

#include "sinter/analysis/accuracy.hpp"

namespace sinter::detail {

SINTER_DECL std::vector<bool> mayApproximate(const Graph& graph) {
  std::vector<bool> shown(graph.tensors.size());  // reaches something wider than a narrow float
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
    may[tensor->value] = isFloating(dtype) && hidden(*tensor) &&
                         std::ranges::all_of(graph.siblings(*tensor), hidden);
    if (hidden(*tensor)) continue;
    for (const TensorId producer : graph.producers(*tensor)) shown[producer.value] = true;
  }
  return may;
}

}  // namespace sinter::detail
