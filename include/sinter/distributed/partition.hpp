// Propagates placements through a fusion, and rewrites it into what one rank does.
#pragma once

#include <vector>

#include "sinter/distributed/axis_labels.hpp"
#include "sinter/distributed/local_graph.hpp"

namespace sinter::detail::sharded {

/// The scalar inputs on which a size or a requirement depends. A local graph is for one value of
/// each.
std::vector<int> sizingScalars(const Graph& graph);

/// The result depends on no rank, so all ranks issue the same collectives. Throws ArgumentError if
/// the sizes break a requirement, or a split axis does not divide.
LocalGraph partition(const SizedGraph& sized, const Marks& marks, Location where);

}  // namespace sinter::detail::sharded
