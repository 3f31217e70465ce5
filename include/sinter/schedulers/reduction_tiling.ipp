// The loops of a reduction, outermost first, are
//
//     [kept BIDx, reduced BIDy, reduced steps, march, Unswitch, kept unroll, reduced unroll,
//      TIDy, TIDx, vector]
//
// It runs in three stages: over what a thread loads in one step, over the steps, and over threads
// and blocks. The first keeps the chains of rounding short.
#pragma once

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/schedulers/reduction_tiling.hpp"

namespace sinter::detail {
namespace reduction_tiling {

inline constexpr int mostThreads = 1024;
inline constexpr int mostBlocks = 65535;
inline constexpr int mostElementsPerStep = 256;
inline constexpr int mostResultsPerThread = 32;

/// What a loop is for, in the order of the nest.
// clang-format off
enum class Role : std::uint8_t {
  Foreign, Tile, Slab, Step, March, Switch, KeptUnroll, ReducedUnroll, ThreadY, ThreadX, Lane,
};
// clang-format on

class Shaper {
 public:
  /// `axes` says where each axis of `reduction` lies in the space.
  Shaper(const ReductionSpace& space, const ReductionParams& params, TensorView reduction,
         const std::vector<int>& axes)
      : params_(params), inner_(space.inner), tensor_(std::move(reduction)) {
    const int foreign = length(axes) - space.problem.rank();
    std::vector<std::pair<int, int>> moves;
    for (const std::vector<int>* part : {&space.kept, &space.reduced}) {
      for (const int axis : *part) moves.emplace_back(indexOf(axes, axis), foreign + length(moves));
    }
    tensor_.reorder(moves);
    roles_.assign(foreign, Role::Foreign);
    if (!space.kept.empty()) cutKept(length(space.kept));
    if (params.march > 1) {
      cutMarching(length(space.reduced));
    } else {
      cutReduced(length(space.reduced));
    }
    sortAndBind();
  }

  /// Leaves the reduction only its threads and blocks.
  void factor() const {
    std::vector<Role> roles = roles_;
    const auto takeOut = [&](const std::vector<Role>& wanted) {
      Axes places;
      for (int place = 0; place < length(roles); ++place) {
        if (contains(wanted, roles[place]) && tensor_.axis(place).isReduction()) {
          places.push_back(place);
        }
      }
      if (places.empty()) return;
      tensor_.rFactor(places);
      for (int k = length(places) - 1; k >= 0; --k) roles.erase(roles.begin() + places[k]);
    };
    takeOut({Role::ReducedUnroll, Role::Lane});
    takeOut({Role::Step, Role::March, Role::Switch});
  }

 private:
  void start(Role role, int count) {
    mergeAxes(tensor_, length(roles_), count);
    roles_.push_back(role);
  }

  /// Cuts a loop off the inner end of the one that is `from`.
  void cut(Role from, Role role, int extent) {
    const int place = indexOf(roles_, from);
    tensor_.split(place, extent);
    roles_.insert(roles_.begin() + place + 1, role);
  }
  void cutUnlessOne(Role from, Role role, int extent) {
    if (extent > 1) cut(from, role, extent);
  }

  void cutKept(int count) {
    start(Role::Tile, count);
    if (!inner_) cutUnlessOne(Role::Tile, Role::Lane, params_.vectorWidth);
    cutUnlessOne(Role::Tile, inner_ ? Role::ThreadY : Role::ThreadX, params_.keptThreads);
    cutUnlessOne(Role::Tile, Role::KeptUnroll, params_.keptUnroll);
  }

  /// Blocks take turns along the axis, so that at any time they read one stretch of memory.
  void cutReduced(int count) {
    start(Role::Step, count);
    if (inner_) cutUnlessOne(Role::Step, Role::Lane, params_.vectorWidth);
    cut(Role::Step, inner_ ? Role::ThreadX : Role::ThreadY, params_.reducedThreads);
    cutUnlessOne(Role::Step, Role::ReducedUnroll, params_.reducedUnroll);
    cutUnlessOne(Role::Step, Role::Slab, params_.blocks);
    cut(Role::Step, Role::Switch, 1);
  }

  /// A step takes a tile of one plane, or of `reducedUnroll` planes, and the next step the same
  /// tile of the next ones.
  void cutMarching(int count) {
    const int first = length(roles_);
    tensor_.reorder({{first, first + count - 1}});
    start(Role::Step, count - 1);
    cutUnlessOne(Role::Step, Role::Lane, params_.vectorWidth);
    cut(Role::Step, Role::ThreadX, params_.reducedThreads);
    const int planes = length(roles_);
    tensor_.split(planes, params_.march * params_.reducedUnroll).reorder({{planes, first}});
    tensor_.merge(first);
    roles_.push_back(Role::March);
    cutUnlessOne(Role::March, Role::ReducedUnroll, params_.reducedUnroll);
    cutUnlessOne(Role::Step, Role::Slab, params_.blocks);
    cut(Role::March, Role::Switch, 1);
  }

  void sortAndBind() {
    std::vector<Role> sorted = roles_;
    std::ranges::sort(sorted);
    std::vector<std::pair<int, int>> moves;
    for (int place = 0; place < length(roles_); ++place) {
      if (roles_[place] != Role::Foreign) moves.emplace_back(place, indexOf(sorted, roles_[place]));
    }
    tensor_.reorder(moves);
    roles_ = std::move(sorted);
    const auto bind = [&](Role role, ParallelType type) {
      if (contains(roles_, role)) tensor_.parallelize(indexOf(roles_, role), type);
    };
    bind(Role::Tile, ParallelType::BIDx);
    bind(Role::Slab, ParallelType::BIDy);
    bind(Role::Switch, ParallelType::Unswitch);
    bind(Role::ThreadY, ParallelType::TIDy);
    bind(Role::ThreadX, ParallelType::TIDx);
  }

  const ReductionParams& params_;
  bool inner_;
  TensorView tensor_;
  std::vector<Role> roles_;
};

/// The position just inside the loop of that type; 0 if there is none, or only a broadcast.
SINTER_DECL int positionInside(const TensorView& tensor, ParallelType type) {
  for (int place = 0; place < tensor.nDims(); ++place) {
    const IterDomain axis = tensor.axis(place);
    if (axis.parallelType() == type && !axis.isBroadcast()) return place + 1;
  }
  return 0;
}

/// What does not change from step to step is computed outside the steps. Within one, the loads
/// come first.
SINTER_DECL void inlineAll(const Fusion& fusion, const std::vector<Mover>& loads) {
  std::unordered_set<TensorId> isLoad;
  for (const Mover& load : loads) isLoad.insert(load.tensor);
  std::vector<TensorView> deep;
  for (const TensorView& tensor : fusion.tensors()) {
    const int step = positionInside(tensor, ParallelType::Unswitch);
    if (step == 0) {
      tensor.inlineAt(positionInside(tensor, ParallelType::BIDx), true);
    } else if (isLoad.contains(Access::id(tensor))) {
      tensor.inlineAt(step, true);
    } else {
      deep.push_back(tensor);
    }
  }
  if (!deep.empty()) inlineMost(deep);
}

}  // namespace reduction_tiling

SINTER_DECL Refusal checkTiling(const ReductionParams& params, const ReductionSpace& space) {
  using namespace reduction_tiling;
  if (params.vectorWidth < 1 || !std::has_single_bit(static_cast<unsigned>(params.vectorWidth))) {
    return "`vectorWidth` must be a power of two";
  }
  if (params.reducedThreads < 1 || params.keptThreads < 1 ||
      params.reducedThreads > mostThreads / params.keptThreads) {
    return "`reducedThreads` and `keptThreads` must be positive, with a product of at most 1024";
  }
  if (params.reducedUnroll < 1 || params.keptUnroll < 1 ||
      params.reducedUnroll > mostElementsPerStep / params.vectorWidth / params.keptUnroll) {
    return "a step must take from 1 to 256 elements for each thread";
  }
  if (params.keptUnroll * (space.inner ? 1 : params.vectorWidth) > mostResultsPerThread) {
    return "a thread can work on at most 32 results";
  }
  if (params.blocks < 1 || params.blocks > mostBlocks) return "`blocks` must be from 1 to 65535";
  if (params.march < 1 || params.march > mostBlocks) return "`march` must be from 1 to 65535";
  if (params.march > 1 && !space.canMarch()) {
    return "`march` needs two reduced axes that cannot be joined, one of them innermost in memory";
  }
  return std::nullopt;
}

SINTER_DECL void tileReductions(Fusion& fusion, const ReductionSpace& space,
                                const ReductionParams& params, const Movers& movers) {
  using namespace reduction_tiling;
  const Problem& problem = space.problem;
  std::vector<TensorView> reductions;
  for (const OpId id : problem.reductions) {
    reductions.push_back(handleOf(fusion, problem.graph[id].results[0]));
  }
  if (reductions.size() > 1) groupReductions(reductions);
  const Shaper shaper(space, params, reductions[0], space.resultAxes);
  propagateTransforms(reductions[0]);
  using enum ParallelType;
  parallelizeAllLike(reductions[0], {}, {BIDx, BIDy, TIDx, TIDy, Unswitch});
  shaper.factor();

  const std::vector<int> vectorAxes(space.vectorAxes().begin() + (params.march > 1 ? 1 : 0),
                                    space.vectorAxes().end());
  for (const std::vector<Mover>* list : {&movers.loads, &movers.stores}) {
    for (const Mover& mover : *list) {
      const TensorView tensor = handleOf(fusion, mover.tensor);
      const int width = problem.alignedWidth(mover.access, vectorAxes, params.vectorWidth);
      const int lanes = lastRealAxis(tensor);
      if (lanes >= 0 && Access::expr(tensor.axis(lanes).extent()) == params.vectorWidth) {
        vectorizeAxis(tensor, lanes, width);
      }
    }
  }
  inlineAll(fusion, movers.loads);
  if (params.residentBlocks != 0) fusion.setResidentBlocks(params.residentBlocks);
}

}  // namespace sinter::detail
