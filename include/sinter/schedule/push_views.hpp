#pragma once

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// Where a View reads a Local pointwise result at computed indices, computes that result again at
/// the point of use: as new tensors with the View's own domain, inlined into it, down to loads.
///
///     a = exp(x);  b = slice(a, 1, n)   ->   t = x[i + 1];  u = exp(t);  b = u
///
/// A View stays as it is where that would need a Local reduction at other indices than its own.
void recomputeViewOperands(Graph& graph);

}  // namespace sinter::detail
