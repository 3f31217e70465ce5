#pragma once

#include <vector>

#include "sinter/schedulers/inner_persistent.hpp"
#include "sinter/schedulers/row_passes.hpp"

namespace sinter::detail {

Scheduler innerPersistentScheduler();
Refusal innerPersistentRefusal(const Problem& problem);

/// Why these parameters cannot be applied.
Refusal checkInnerPersistent(const RowPasses& rows, const InnerPersistentParams& params);
InnerPersistentParams chooseInnerPersistent(const RowPasses& rows);
/// The choice, then its neighbours.
std::vector<InnerPersistentParams> listInnerPersistent(const RowPasses& rows);

}  // namespace sinter::detail
