#pragma once

#include <vector>

#include "sinter/segment/automatic.hpp"

namespace sinter::detail {

/// Adds the one kernel of a scheduled graph whose inputs have layouts. Copies run before it for
/// results that are inputs, and after it for those that are delivered twice or cannot safely be
/// written while it runs.
void planManually(Planning& planning, Graph graph, const std::vector<Delivery>& deliveries);

}  // namespace sinter::detail
