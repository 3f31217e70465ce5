#pragma once

#include "sinter/schedulers/fallback.hpp"
#include "sinter/schedulers/inner_outer_rules.hpp"
#include "sinter/schedulers/inner_persistent_rules.hpp"
#include "sinter/schedulers/pointwise_rules.hpp"
#include "sinter/schedulers/reduction_rules.hpp"
#include "sinter/schedulers/scheduler.hpp"
#include "sinter/schedulers/transpose_rules.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL const std::vector<Scheduler>& schedulers() {
  static const std::vector<Scheduler> table = {
      transposeScheduler(),       pointwiseScheduler(),  reductionScheduler(),
      innerPersistentScheduler(), innerOuterScheduler(), outerPersistentScheduler(),
      fallbackScheduler(),
  };
  return table;
}

SINTER_DECL const Scheduler* findScheduler(const Problem& problem, std::string* reasons) {
  if (problem.misfit) {
    if (reasons != nullptr) *reasons += *problem.misfit;
    return nullptr;
  }
  for (const Scheduler& scheduler : schedulers()) {
    const Refusal refusal = scheduler.refusal(problem);
    if (!refusal) return &scheduler;
    if (reasons == nullptr) continue;
    *reasons += concat(reasons->empty() ? "" : "; ", scheduler.name, ": ", *refusal);
  }
  return nullptr;
}

SINTER_DECL void requireLegal(const Refusal& refusal, std::string_view scheduler, Location where) {
  if (!refusal) return;
  fail<ScheduleError>(where, concat("the ", scheduler, " parameters are illegal: ", *refusal),
                      "start from the scheduler's own choice, which a plan prints");
}

}  // namespace sinter::detail
