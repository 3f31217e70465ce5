#pragma once

#include <string>
#include <string_view>

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// "`exps`"
std::string quoted(const Graph& graph, TensorId tensor);
/// "axis 2 of `exps`", for one of its loop axes.
std::string axisName(const Graph& graph, TensorId tensor, AxisId axis);

/// Throws the ScheduleError for a schedule that cannot be lowered, showing `tensor`'s loops.
[[noreturn]] void refuseLowering(const Graph& graph, TensorId tensor, std::string_view cause,
                                 std::string_view fix);

}  // namespace sinter::detail
