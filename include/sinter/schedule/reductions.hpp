// The calls that rearrange reductions.
#pragma once

#include <vector>

#include "sinter/schedule/call.hpp"

namespace sinter::detail {

/// Returns the first stage of `tensor`, which reduces the loop axes `axes`.
TensorId rFactor(const ScheduleCall& call, TensorId tensor, const std::vector<int>& axes);

/// Makes the reductions siblings.
void makeSiblings(const ScheduleCall& call, const std::vector<TensorId>& reductions);

}  // namespace sinter::detail
