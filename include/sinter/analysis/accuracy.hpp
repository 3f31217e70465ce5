#pragma once

#include <vector>

#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// By tensor: whether its operation may use approximate instructions. It may if its type is a
/// narrow float, or if it is a Float32 that reaches outputs only through tensors of such a type,
/// unless it reaches a comparison, a rounding function or a cast to an integer.
std::vector<bool> mayApproximate(const Graph& graph);

}  // namespace sinter::detail
