#pragma once

#include <vector>

#include "sinter/schedulers/reduction.hpp"
#include "sinter/schedulers/reduction_space.hpp"

namespace sinter::detail {

Scheduler reductionScheduler();
Scheduler outerPersistentScheduler();

Refusal reductionRefusal(const Problem& problem);
std::optional<Sharing> reductionSharing(const Problem& problem);
ReductionParams chooseReduction(const ReductionSpace& space);
std::vector<ReductionParams> listReduction(const ReductionSpace& space);

}  // namespace sinter::detail
