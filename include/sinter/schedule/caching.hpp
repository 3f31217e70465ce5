// The calls that put a copy beside a tensor. Each returns the tensor that it makes.
#pragma once

#include <string_view>
#include <vector>

#include "sinter/schedule/call.hpp"

namespace sinter::detail {

/// The cache takes over the uses that define `consumers`.
TensorId cacheAfter(const ScheduleCall& call, TensorId tensor,
                    const std::vector<TensorId>& consumers);
TensorId cacheBefore(const ScheduleCall& call, TensorId tensor);
TensorId cacheFork(const ScheduleCall& call, TensorId tensor);

/// A tensor like `like` that is named after it, if the user named it, and defined at the call.
TensorId addStage(const ScheduleCall& call, TensorId like, Graph::DomainCopy part,
                  std::string_view suffix);
/// Makes Serial each loop axis that has `type`.
void unbind(Graph& graph, TensorId tensor, ParallelType type);

}  // namespace sinter::detail
