// A graph as text, for people.
#pragma once

#include <string>
#include <vector>

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// With the names of the graph's inputs.
std::string exprText(const Graph& graph, const Expr& expr);
/// "128", "r(128)" for a reduction or "b(1)" for a broadcast, then ":TIDx" unless it is Serial.
std::string axisText(const Graph& graph, AxisId axis);
/// "[8, 4 | r(16)]", with the bar after the first `inlined` axes.
std::string domainText(const Graph& graph, const std::vector<AxisId>& domain, int inlined = 0);
/// "split by 4", "merge" or "XOR swizzle of data".
std::string transformName(const Graph& graph, TransformId transform);
/// A line for each transform that leads from `from` to `to`, each starting with `indent`.
std::string transformsText(const Graph& graph, const std::vector<AxisId>& from,
                           const std::vector<AxisId>& to, const std::string& indent);
/// "total[i0] = sum(x[i0, i1]) over i1"
std::string operationText(const Graph& graph, OpId operation);

/// The inputs, then what the outputs and updates need; every tensor while there is none of those.
std::vector<TensorId> shownTensors(const Graph& graph);
/// The inputs, the operations and the outputs, one on each line.
std::string mathText(const Graph& graph);

}  // namespace sinter::detail
