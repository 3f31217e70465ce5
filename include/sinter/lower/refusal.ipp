#pragma once

#include "sinter/ir/print.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL std::string quoted(const Graph& graph, TensorId tensor) {
  return "`" + graph.nameOf(tensor) + "`";
}

SINTER_DECL std::string axisName(const Graph& graph, TensorId tensor, AxisId axis) {
  return concat("axis ", indexOf(graph[tensor].loop, axis), " of ", quoted(graph, tensor));
}

SINTER_DECL void refuseLowering(const Graph& graph, TensorId tensor, std::string_view cause,
                                std::string_view fix) {
  const TensorNode& node = graph[tensor];
  fail<ScheduleError>(node.inlinedAt.file != nullptr ? node.inlinedAt : node.definedAt,
                      concat("compile: ", cause, "\n  ", graph.nameOf(tensor), ": ",
                             domainText(graph, node.loop, node.computeAt)),
                      fix);
}

}  // namespace sinter::detail
