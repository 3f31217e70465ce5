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

/// Defines the outputs and updates of an unscheduled graph anew, by tensors that all have their
/// axes, with every view moved into a load. Does nothing, and says so, if the results' shapes
/// differ or they need a reduction.
bool pushViewsToLoads(Graph& graph);

}  // namespace sinter::detail
