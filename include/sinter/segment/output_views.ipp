#pragma once

#include <array>
#include <string_view>

#include "sinter/analysis/tracer.hpp"
#include "sinter/segment/output_views.hpp"
#include "sinter/segment/working_graph.hpp"

namespace sinter::detail {
namespace output_views {

/// By name, since a user who writes `copy` or `contiguous` is asking for memory of its own.
SINTER_DECL bool isView(const Operation& operation) {
  constexpr std::array<std::string_view, 10> views = {
      "broadcast", "unsqueeze", "squeeze", "expand", "reshape",
      "permute",   "transpose", "flip",    "slice",  "chunk"};
  return contains(views, operation.name) && operation.operands[0].tensor;
}

}  // namespace output_views

SINTER_DECL std::optional<ProgramOutput> asViewOfInput(const Graph& graph, TensorId value,
                                                       const Storages& storages, Facts& facts) {
  TensorId source = value;
  while (!graph.isInput(source)) {
    const Operation& operation = graph[graph[source].definition];
    if (!output_views::isView(operation)) return std::nullopt;
    source = operation.operands[0].tensor;
  }
  const std::optional<Layout>& layout = graph[source].layout;
  std::vector<Expr> sizes;
  for (const Expr& size : graph.shape(value)) sizes.push_back(specializedExtent(facts, size));
  if (!layout || storages.isWritten(layout->buffer) || contains(sizes, Expr(0)))
    return std::nullopt;

  Tracer tracer(graph, sizes, &facts, {.isLoaded = [](TensorId, const auto&) { return false; }});
  const std::optional<int> node = tracer.trace(value, indicesOf(sizes));
  if (!node || tracer.nodes()[*node].kind != TraceNode::Kind::Load) return std::nullopt;
  const TraceNode& load = tracer.nodes()[*node];
  Linear form(dot(layout->strides, load.index), length(sizes));
  if (load.condition != 1 || !form.isExact()) return std::nullopt;
  // Any stride would do along an axis of size 1, and callers expect the dense one.
  for (int axis = length(sizes) - 1; axis >= 0; --axis) {
    if (sizes[axis] != 1) continue;
    const bool last = axis + 1 == length(sizes);
    form.strides[axis] = last ? Expr(1) : form.strides[axis + 1] * sizes[axis + 1];
  }
  return ProgramOutput{graph[value].dtype, sizes, form.strides, layout->buffer, form.offset};
}

}  // namespace sinter::detail
