#pragma once

#include <vector>

#include "sinter/schedulers/inner_outer.hpp"
#include "sinter/schedulers/row_passes.hpp"

namespace sinter::detail {

Scheduler innerOuterScheduler();
Refusal innerOuterRefusal(const Problem& problem);

/// The vectors of one row that a thread takes.
int innerOuterSteps(const RowPasses& rows, const InnerOuterParams& params);
/// Why these parameters cannot be applied.
Refusal checkInnerOuter(const RowPasses& rows, const InnerOuterParams& params);
InnerOuterParams chooseInnerOuter(const RowPasses& rows);
/// The choice, then its neighbours.
std::vector<InnerOuterParams> listInnerOuter(const RowPasses& rows);

}  // namespace sinter::detail
