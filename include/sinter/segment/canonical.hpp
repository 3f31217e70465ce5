#pragma once

#include <optional>

#include "sinter/segment/group.hpp"

namespace sinter::detail {

/// The graph that schedulers get for a group, as Problem describes it, with every layout set.
/// Nothing if it reads one of its reductions at other places than where it computes it.
std::optional<Graph> canonicalGraph(const Segmentation& segmentation, const Group& group);

}  // namespace sinter::detail
