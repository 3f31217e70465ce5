#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/analysis/dataflow.hpp"

namespace sinter::detail {

using EdgeFilter = std::function<bool(const Edge&)>;

/// The edges, in visiting order, that reach each live tensor from `reference` along the path that
/// keeps most of the reference's axes. With a position, only the axes that feed the loops left of
/// it count. If given, `allows` picks the edges that may be used.
std::vector<Edge> spanningTree(const Graph& graph, const Dataflow& flow, TensorId reference,
                               std::optional<int> position = {}, const EdgeFilter& allows = {});

}  // namespace sinter::detail
