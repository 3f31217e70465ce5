#pragma once

#include <boost/hana/adapt_struct.hpp>
#include <ostream>

#include "sinter/schedulers/final_params.hpp"
#include "sinter/schedulers/reduction_rules.hpp"
#include "sinter/schedulers/reduction_tiling.hpp"
#include "sinter/schedulers/reflection.ipp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

BOOST_HANA_ADAPT_STRUCT(sinter::ReductionParams, vectorWidth, reducedThreads, keptThreads,
                        reducedUnroll, keptUnroll, blocks, residentBlocks, march);

namespace sinter {
namespace detail {
namespace reduction_schedule {

SINTER_DECL void apply(Fusion& fusion, const ReductionSpace& space, const ReductionParams& params,
                       Location where = {}) {
  requireLegal(checkTiling(params, space), "reduction", where);
  tileReductions(fusion, space, params, cacheInputsAndOutputs(fusion, space.problem));
}

SINTER_DECL std::string schedule(Fusion& fusion, const Problem& problem) {
  const ReductionSpace space(problem);
  const ReductionParams params =
      finalParams(problem, &ParamsEdits::reduction, chooseReduction(space),
                  [&] { return listReduction(space); });
  apply(fusion, space, params);
  return toString(params);
}

}  // namespace reduction_schedule

SINTER_DECL Scheduler reductionScheduler() {
  return {.name = "reduction",
          .refusal = reductionRefusal,
          .schedule = reduction_schedule::schedule,
          .sharing = reductionSharing,
          .loadsOnce = true};
}

}  // namespace detail

SINTER_DECL std::string toString(const ReductionParams& params) {
  return detail::describeParams(params);
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const ReductionParams& params) {
  return out << toString(params);
}

SINTER_DECL std::vector<ReductionParams> reductionCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where) {
  using namespace detail;
  std::vector<ReductionParams> candidates;
  inspectFusion(
      fusion, arguments, target, reductionScheduler(), where,
      [&](const Problem& problem) { candidates = listReduction(ReductionSpace(problem)); });
  return candidates;
}

SINTER_DECL ReductionParams reductionParams(const Fusion& fusion,
                                            const std::vector<ArgumentSpec>& arguments,
                                            const Target& target, Location where) {
  return reductionCandidates(fusion, arguments, target, where).front();
}

SINTER_DECL void scheduleReduction(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                   const Target& target, Location where) {
  using namespace detail;
  scheduleInPlace(fusion, arguments, target, reductionScheduler(), where,
                  [&](const Problem& problem) { reduction_schedule::schedule(fusion, problem); });
}

SINTER_DECL void scheduleReduction(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                   const Target& target, const ReductionParams& params,
                                   Location where) {
  using namespace detail;
  scheduleInPlace(fusion, arguments, target, reductionScheduler(), where,
                  [&](const Problem& problem) {
                    reduction_schedule::apply(fusion, ReductionSpace(problem), params, where);
                  });
}

}  // namespace sinter
