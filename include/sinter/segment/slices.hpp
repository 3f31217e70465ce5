// Whether the pieces of a cat should write their own slices of it.
#pragma once

#include <optional>
#include <string>

#include "sinter/segment/survey.hpp"

namespace sinter::detail {

/// Why one pointwise kernel should gather the pieces of `cat` instead; nothing if one of their
/// kernels can write its slice at full speed.
std::optional<std::string> whyNotWriteSlices(const Graph& graph, const Survey& survey, TensorId cat,
                                             Facts& facts);

}  // namespace sinter::detail
