#pragma once

#include <string_view>
#include <vector>

#include "sinter/dsl/access.hpp"
#include "sinter/schedule/call.hpp"

namespace sinter::detail {

/// The call `name` on the handle's fusion.
template <class Handle>
ScheduleCall scheduleCall(const Handle& handle, std::string_view name, Location where) {
  Graph& graph = Access::graph(handle, where);
  requireSchedulable(graph, name, where);
  return {graph, name, where};
}

/// These throw DefinitionError for a handle of another fusion than the call's.
void requireSameFusion(const ScheduleCall& call, const Graph& other);
TensorId idIn(const ScheduleCall& call, const TensorView& tensor);
std::vector<TensorId> idsIn(const ScheduleCall& call, const std::vector<TensorView>& tensors);

std::vector<IterDomain> axisHandles(const TensorView& tensor, const std::vector<AxisId>& axes);

}  // namespace sinter::detail
