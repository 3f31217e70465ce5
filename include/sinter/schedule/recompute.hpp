#pragma once

#include <vector>

#include "sinter/schedule/call.hpp"

namespace sinter::detail {

/// Gives `consumers` a copy of their own of what lies between `sources` and them, short of any
/// reduction. Returns the new tensors, producers first.
std::vector<TensorId> recompute(const ScheduleCall& call, const std::vector<TensorId>& consumers,
                                const std::vector<TensorId>& sources);

}  // namespace sinter::detail
