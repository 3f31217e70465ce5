#pragma once

#include <vector>

#include "sinter/schedulers/pointwise.hpp"
#include "sinter/schedulers/scheduler.hpp"

namespace sinter::detail {

Scheduler pointwiseScheduler();

/// Why a problem is not made of pointwise operations over the axes of one tensor.
Refusal pointwiseRefusal(const Problem& problem);

PointwiseParams choosePointwise(const Problem& problem);
std::vector<PointwiseParams> listPointwise(const Problem& problem);

/// The first place in `order` of the run that ends at `last`, along which every access goes on
/// from one axis to the next without a jump.
int startOfRun(const Problem& problem, const std::vector<int>& order, int last);

/// The widest vector, up to `limit`, for an access when the last `count` of `order` are merged.
int pointwiseWidth(const Problem& problem, const MemoryAccess& access,
                   const std::vector<int>& order, int count, int limit);

}  // namespace sinter::detail
