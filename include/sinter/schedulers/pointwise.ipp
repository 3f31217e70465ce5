// The pointwise scheduler. The reference tensor gets the loops
//
//     [BIDx, TIDx, Unswitch, unrolled steps, vector]
//
// and all others follow it.
#pragma once

#include <bit>
#include <boost/hana/adapt_struct.hpp>
#include <ostream>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/schedulers/final_params.hpp"
#include "sinter/schedulers/pointwise_rules.hpp"
#include "sinter/schedulers/reflection.ipp"
#include "sinter/schedulers/routines.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

BOOST_HANA_ADAPT_STRUCT(sinter::PointwiseParams, threads, vectorWidth, unroll, vectorAxes,
                        breakPoint, unswitch);

namespace sinter {
namespace detail {
namespace pointwise_schedule {

inline constexpr int mostThreads = 1024;
inline constexpr int mostElementsPerThread = 256;

SINTER_DECL Refusal checkParams(const PointwiseParams& params, int rank) {
  if (params.threads < 1 || params.threads > mostThreads) return "`threads` must be from 1 to 1024";
  if (params.vectorWidth < 1 || !std::has_single_bit(static_cast<unsigned>(params.vectorWidth))) {
    return "`vectorWidth` must be a power of two";
  }
  if (params.unroll < 1 || params.unroll > mostElementsPerThread / params.vectorWidth) {
    return "`unroll` must be positive, and at most 256 / `vectorWidth`";
  }
  const int axes = std::max(rank, 1);
  if (params.vectorAxes < 1 || params.vectorAxes > axes) {
    return concat("`vectorAxes` must be from 1 to ", axes);
  }
  if (params.breakPoint < 0 || params.breakPoint >= axes) {
    return concat("`breakPoint` must be from 0 to ", axes - 1);
  }
  if (params.breakPoint > axes - params.vectorAxes && params.vectorAxes < axes) {
    return "`breakPoint` may lie among the `vectorAxes` only if those are all the axes";
  }
  return std::nullopt;
}

/// Transforms one reference. Axes that are not in the space stand first, and are left alone.
class Shaper {
 public:
  Shaper(const Problem& problem, const PointwiseParams& params, const std::vector<int>& order,
         TensorView reference, const std::vector<int>& axes)
      : problem_(problem),
        params_(params),
        order_(order),
        tensor_(std::move(reference)),
        base_(length(axes) - problem.rank()) {
    std::vector<std::pair<int, int>> moves;
    for (const int axis : order) moves.emplace_back(indexOf(axes, axis), base_ + length(moves));
    tensor_.reorder(moves);
  }

  /// Returns the position at which a thread's own work starts.
  int run() const {
    if (params_.breakPoint == 0) {
      cutFlat();
    } else {
      cutRowsAndColumns();
    }
    tensor_.parallelize(-4, ParallelType::BIDx).parallelize(-3, ParallelType::TIDx);
    if (params_.unswitch) {
      tensor_.split(-2, 1, SplitSide::Outer).parallelize(-3, ParallelType::Unswitch);
    }
    return tensor_.nDims() - 2;
  }

 private:
  int vectorStart() const { return problem_.rank() - params_.vectorAxes; }

  void cutVectors() const {
    mergeAxes(tensor_, base_ + vectorStart(), params_.vectorAxes);
    tensor_.split(-1, params_.vectorWidth);
  }

  void cutFlat() const {
    cutVectors();
    mergeAxes(tensor_, base_, vectorStart() + 1);
    tensor_.split(base_, params_.threads).split(base_, params_.unroll).reorder({{-3, -2}});
  }

  void cutRowsAndColumns() const {
    const int point = params_.breakPoint;
    int outer = 0;  // row axes outside the unrolled one
    if (point > vectorStart()) {
      cutPeriods();
    } else {
      cutVectors();
      mergeAxes(tensor_, base_ + point, vectorStart() - point + 1);
      outer = startOfRun(problem_, order_, point - 1);
      mergeAxes(tensor_, base_ + outer, point - outer);
    }
    tensor_.split(-3, params_.unroll).reorder({{-3, -2}});
    mergeAxes(tensor_, base_, outer + 2);
    tensor_.split(-3, params_.threads);
  }

  /// As many rows as a vector has lanes make a whole number of vectors, whatever their length. A
  /// thread meets the same columns in each such group of rows.
  void cutPeriods() const {
    Scalar period = params_.vectorWidth;
    for (int axis = params_.breakPoint; axis < problem_.rank(); ++axis) {
      period = period * tensor_.axis(base_ + axis).extent();
    }
    mergeAxes(tensor_, base_, problem_.rank());
    tensor_.split(-1, period).split(-1, params_.vectorWidth);
  }

  const Problem& problem_;
  const PointwiseParams& params_;
  const std::vector<int>& order_;
  TensorView tensor_;
  int base_;
};

/// Binding the lone axis keeps out the other threads of a launch that it shares.
SINTER_DECL void scheduleOneElement(Fusion& fusion, const Problem& problem) {
  for (const TensorId id : problem.references) {
    if (!problem.sharesLaunch) break;
    parallelizeAllLike(handleOf(fusion, id).parallelize(0, ParallelType::TIDx));
  }
  inlineMost(fusion);
}

SINTER_DECL void apply(Fusion& fusion, const Problem& problem, const PointwiseParams& params,
                       Location where = {}) {
  requireLegal(checkParams(params, problem.rank()), "pointwise", where);
  const std::vector<int> order = memoryOrder(problem);
  Movers cached = cacheInputsAndOutputs(fusion, problem);
  if (problem.rank() == 0) return scheduleOneElement(fusion, problem);

  std::vector<int> positions;
  for (const TensorId id : problem.references) {
    const TensorView reference = handleOf(fusion, id);
    positions.push_back(Shaper(problem, params, order, reference, problem.axesOf(id)).run());
    MaxRootDomainInfoSpanningTree(reference).traverse(TransformPropagator(reference));
    parallelizeAllLike(reference);
  }
  std::vector<TensorId> movers;
  cached.loads.insert(cached.loads.end(), cached.stores.begin(), cached.stores.end());
  for (const Mover& mover : cached.loads) {
    const TensorView tensor = handleOf(fusion, mover.tensor);
    const int width =
        pointwiseWidth(problem, mover.access, order, params.vectorAxes, params.vectorWidth);
    vectorizeAxis(tensor, lastRealAxis(tensor), width);
    movers.push_back(mover.tensor);
  }
  for (int k = 0; k < length(positions); ++k) {
    inlineAroundMovers(fusion, handleOf(fusion, problem.references[k]), positions[k], movers);
  }
}

SINTER_DECL std::string schedule(Fusion& fusion, const Problem& problem) {
  const PointwiseParams params =
      finalParams(problem, &ParamsEdits::pointwise, choosePointwise(problem),
                  [&] { return listPointwise(problem); });
  apply(fusion, problem, params);
  return toString(params);
}

}  // namespace pointwise_schedule

SINTER_DECL Scheduler pointwiseScheduler() {
  const auto withAnyOther = [](const Problem&) { return std::optional(Sharing{}); };
  return {"pointwise", pointwiseRefusal, pointwise_schedule::schedule, withAnyOther};
}

}  // namespace detail

SINTER_DECL std::string toString(const PointwiseParams& params) {
  return detail::describeParams(params);
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const PointwiseParams& params) {
  return out << toString(params);
}

SINTER_DECL std::vector<PointwiseParams> pointwiseCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where) {
  std::vector<PointwiseParams> candidates;
  detail::inspectFusion(
      fusion, arguments, target, detail::pointwiseScheduler(), where,
      [&](const detail::Problem& problem) { candidates = detail::listPointwise(problem); });
  return candidates;
}

SINTER_DECL PointwiseParams pointwiseParams(const Fusion& fusion,
                                            const std::vector<ArgumentSpec>& arguments,
                                            const Target& target, Location where) {
  return pointwiseCandidates(fusion, arguments, target, where).front();
}

SINTER_DECL void schedulePointwise(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                   const Target& target, Location where) {
  detail::scheduleInPlace(fusion, arguments, target, detail::pointwiseScheduler(), where,
                          [&](const detail::Problem& problem) {
                            detail::pointwise_schedule::schedule(fusion, problem);
                          });
}

SINTER_DECL void schedulePointwise(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                   const Target& target, const PointwiseParams& params,
                                   Location where) {
  detail::scheduleInPlace(fusion, arguments, target, detail::pointwiseScheduler(), where,
                          [&](const detail::Problem& problem) {
                            detail::pointwise_schedule::apply(fusion, problem, params, where);
                          });
}

}  // namespace sinter
