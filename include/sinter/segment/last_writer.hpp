#pragma once

#include "sinter/ir/graph.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

/// Adds a tensor like the one-dimensional `indices` that holds -1 in place of each index that is
/// out of [0, extent), which is reported, or that comes again later. No two rows of a scatter
/// through it then race.
TensorId addLastWriters(Graph& graph, TensorId indices, const Expr& extent, Facts& facts);

}  // namespace sinter::detail
