#pragma once

#include "sinter/schedule/call.hpp"

namespace sinter::detail {

/// Propagates transforms from `consumer`, up to `position`, to the tensors between `producer` and
/// the place where its uses meet again; then inlines those tensors.
void computeAt(const ScheduleCall& call, TensorId producer, TensorId consumer, int position,
               ComputeAtMode mode);

}  // namespace sinter::detail
