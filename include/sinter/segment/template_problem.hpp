#pragma once

#include "sinter/segment/group.hpp"
#include "sinter/templates/problem.hpp"

namespace sinter::detail {

/// The nodes that compute `tensor` at each of its indices from what lies in memory and from the
/// values of a hook. The last node is its own.
Trace traceFromMemory(const Segmentation& segmentation, TensorId tensor);

/// What the family of a group's template is shown.
TemplateProblem templateProblem(const Segmentation& segmentation, const Group& group);

}  // namespace sinter::detail
