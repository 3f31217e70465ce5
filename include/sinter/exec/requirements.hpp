// What a fusion asks of its arguments' sizes and values together.
#pragma once

#include <vector>

#include "sinter/exec/binding.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

/// Checks the graph's requirements, and the sizes of any outputs in `bound`. Returns conditions
/// that hold for just the calls that pass. Throws ArgumentError.
std::vector<Expr> checkRequirements(const Graph& graph, const Interface& interface,
                                    const Bindings& bound, Location where);

/// Whether a `dynamic` axis broadcasts in this call, which only the automatic path allows.
bool broadcastsDynamically(const Graph& graph, const Bindings& bound);

/// Tells `facts` of the extents that the checks have made equal.
void unifyExtents(const Graph& graph, bool outputsGiven, Facts& facts);

}  // namespace sinter::detail
