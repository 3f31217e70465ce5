#pragma once

#include <vector>

#include "sinter/schedulers/reduction.hpp"
#include "sinter/schedulers/reduction_space.hpp"
#include "sinter/schedulers/routines.hpp"

namespace sinter::detail {

Refusal checkTiling(const ReductionParams& params, const ReductionSpace& space);

/// Groups the reductions of `space`, and transforms, binds and inlines every tensor. `movers` are
/// the copies to vectorize. Call it once all caches exist.
void tileReductions(Fusion& fusion, const ReductionSpace& space, const ReductionParams& params,
                    const Movers& movers);

}  // namespace sinter::detail
