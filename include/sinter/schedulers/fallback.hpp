#pragma once

#include "sinter/schedulers/scheduler.hpp"

namespace sinter::detail {

/// The last resort: a thread for each element of the results, which runs any reduction serially.
Scheduler fallbackScheduler();

}  // namespace sinter::detail
