#pragma once

#include <vector>

#include "sinter/schedulers/problem.hpp"

namespace sinter::detail {

/// If the problem is a flat pointwise one whose stores all start equally far from an aligned
/// address, the graphs of its head and of the rest, which is aligned. Otherwise none.
std::vector<Graph> peelMisalignedHead(const Problem& problem);

}  // namespace sinter::detail
