#pragma once

#include <optional>
#include <string>

#include "sinter/segment/group.hpp"

namespace sinter::detail {

/// Each merge with a reduction builds the whole union, so this also keeps planning linear.
inline constexpr int mostGroupReductions = 16;

/// One group with the tasks of both, if one kernel can and should run them. Otherwise says why in
/// `reason`. No path from the one to the other may lead through a third.
std::optional<Group> merge(const Segmentation& segmentation, const Group& first,
                           const Group& second, std::string& reason);

}  // namespace sinter::detail
