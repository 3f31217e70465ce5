#pragma once

#include "sinter/ir/graph.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

/// Strides are expressed through the symbols of the arguments' sizes. This lets the extents that
/// the inputs declare replace those symbols.
void unifyInputExtents(const Graph& graph, Facts& facts);

}  // namespace sinter::detail
