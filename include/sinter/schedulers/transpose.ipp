// The transpose scheduler. Each block takes a square tile, and every tensor gets the loops
//
//     [BIDx, Unswitch, unrolled steps, TIDx, vector]
//
// with its vector along its own innermost axis. A crossed operand is copied between memory and a
// shared tile that way, and between the tile and registers in the other. The tile is stored as
// chunks of one vector, whose column is XORed with their group of rows: a warp then meets each bank
// once in either direction.
#pragma once

#include <bit>
#include <boost/hana/adapt_struct.hpp>
#include <ostream>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/final_params.hpp"
#include "sinter/schedulers/reflection.ipp"
#include "sinter/schedulers/routines.hpp"
#include "sinter/schedulers/transpose_rules.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

BOOST_HANA_ADAPT_STRUCT(sinter::TransposeParams, tile, threads, vectorWidth);

namespace sinter {
namespace detail {
namespace transpose_schedule {

inline constexpr int mostThreads = 1024;
inline constexpr int largestTile = 256;
inline constexpr int vectorsInLine = 8;

SINTER_DECL Refusal checkParams(const Problem& problem, const TileAxes& axes,
                                const TransposeParams& params) {
  for (const int value : {params.tile, params.threads, params.vectorWidth}) {
    if (value < 1 || !std::has_single_bit(static_cast<unsigned>(value))) {
      return "each must be a power of two";
    }
  }
  if (params.tile > largestTile || params.vectorWidth >= params.tile) {
    return "`tile` must be more than `vectorWidth`, and at most 256";
  }
  if (params.threads > std::min(mostThreads, params.tile * params.tile / params.vectorWidth)) {
    return "`threads` must be at most 1024, and at most the vectors of a tile";
  }
  if (tileBytes(problem, axes, params.tile) > problem.target.sharedBytesPerBlock) {
    return "the tiles do not fit in shared memory";
  }
  return std::nullopt;
}

class Tiler {
 public:
  Tiler(Fusion& fusion, const Problem& problem, const TileAxes& axes, const TransposeParams& params)
      : fusion_(fusion), problem_(problem), axes_(axes), params_(params) {}

  void run() {
    const Movers movers = cacheInputsAndOutputs(fusion_, problem_);
    reference_ = handleOf(fusion_, problem_.references[0]);
    std::vector<int> referenceAxes = problem_.axesOf(problem_.references[0]);
    for (const Mover& load : movers.loads) addLoad(load);
    for (const Mover& store : movers.stores) addStore(store);
    cutTiles(referenceAxes);

    std::vector<TensorView> followers = fusion_.tensors();
    for (const Apart& apart : apart_) {
      std::erase_if(followers, [&](const TensorView& t) { return t.sameAs(apart.tensor); });
      cutTile(apart.tensor, apart.crossed, apart.tensor.memoryType() == MemoryType::Shared);
    }
    cutTile(reference_, false, false);
    MaxRootDomainInfoSpanningTree(reference_, SetSelector(followers))
        .traverse(TransformPropagator(reference_));
    parallelizeAllLike(reference_, followers);
    for (const auto& [tensor, width] : vectors_) vectorizeAxis(tensor, lastRealAxis(tensor), width);
    inlineAroundMovers(fusion_, reference_, position_, outer_);
  }

 private:
  /// A tensor that does not follow the reference within the tile.
  struct Apart {
    TensorView tensor;
    bool crossed;
  };

  void addMover(const TensorView& tensor, const MemoryAccess& access) {
    const int inner = axes_.isCrossed(access) ? axes_.crossed : axes_.direct;
    vectors_.emplace_back(tensor, problem_.alignedWidth(access, {inner}, params_.vectorWidth));
    // What lacks an axis of the tile learns its thread's place in it only by being inlined.
    if (access.variesAlong(axes_.direct) && access.variesAlong(axes_.crossed)) {
      outer_.push_back(Access::id(tensor));
    }
  }

  void addLoad(const Mover& load) {
    const TensorView mover = handleOf(fusion_, load.tensor);
    addMover(mover, load.access);
    if (!axes_.isCrossed(load.access)) return;
    mover.cacheAfter();
    apart_.push_back({mover.setMemoryType(MemoryType::Shared), true});
  }

  void addStore(const Mover& store) {
    const TensorView output = handleOf(fusion_, store.tensor);
    addMover(output, store.access);
    if (!axes_.isCrossed(store.access)) return;
    const TensorView gathered = output.cacheBefore();
    const TensorView tile = gathered.cacheBefore().setMemoryType(MemoryType::Shared);
    apart_.insert(apart_.end(), {{output, true}, {gathered, true}, {tile, false}});
    vectors_.emplace_back(tile,
                          std::min(params_.vectorWidth, vectorBytes / store.access.elementBytes));
    // The arithmetic keeps loops of its own, since those of the tile are swizzled.
    const TensorView value = tile.cacheBefore();
    outer_.insert(outer_.end(), {Access::id(tile), Access::id(value)});
    if (reference_.sameAs(output)) reference_ = value;
  }

  /// Gives every tensor the loops [BIDx, Unswitch, tile along crossed, tile along direct].
  void cutTiles(const std::vector<int>& referenceAxes) {
    std::vector<int> order = memoryOrder(problem_);
    std::erase_if(order, [&](int axis) { return axis == axes_.direct || axis == axes_.crossed; });
    order.insert(order.end(), {axes_.crossed, axes_.direct});
    const int base = length(referenceAxes) - length(order);
    std::vector<std::pair<int, int>> moves;
    for (const int axis : order)
      moves.emplace_back(indexOf(referenceAxes, axis), base + length(moves));
    reference_.reorder(moves).split(-2, params_.tile).split(-1, params_.tile).reorder({{-3, -2}});
    mergeAxes(reference_, base, length(order));
    reference_.split(base, 1).parallelize(base, ParallelType::BIDx);
    reference_.parallelize(base + 1, ParallelType::Unswitch);
    position_ = base + 2;
    MaxRootDomainInfoSpanningTree(reference_).traverse(TransformPropagator(reference_));
    parallelizeAllLike(reference_);
  }

  void cutTile(const TensorView& tensor, bool crossed, bool swizzled) const {
    const int rows = lastRealAxis(tensor) - 1;
    if (crossed) tensor.reorder({{rows, rows + 1}, {rows + 1, rows}});
    tensor.split(rows + 1, params_.vectorWidth).split(rows, params_.vectorWidth);
    if (swizzled) tensor.swizzle(SwizzleType::XOR, rows, rows + 2);
    // A warp that took more than one line of a row would meet each bank twice.
    const bool isWide = params_.tile / params_.vectorWidth > vectorsInLine;
    if (isWide) tensor.split(rows + 2, vectorsInLine).reorder({{rows + 2, rows + 1}});
    mergeAxes(tensor, rows, isWide ? 4 : 3);
    tensor.split(rows, params_.threads).parallelize(rows + 1, ParallelType::TIDx);
    if (swizzled && crossed) tensor.parallelize(rows, ParallelType::Unroll);
  }

  Fusion& fusion_;
  const Problem& problem_;
  const TileAxes& axes_;
  const TransposeParams& params_;
  TensorView reference_;
  int position_ = 0;
  std::vector<Apart> apart_;
  std::vector<std::pair<TensorView, int>> vectors_;
  std::vector<TensorId> outer_;
};

/// For a problem that the scheduler has accepted.
SINTER_DECL TileAxes axesOf(const Problem& problem) {
  const std::optional<TileAxes> axes = findTileAxes(problem);
  if (!axes) internalError("the transpose scheduler was given no transpose");
  return *axes;
}

SINTER_DECL void apply(Fusion& fusion, const Problem& problem, const TransposeParams& params,
                       Location where = {}) {
  const TileAxes axes = axesOf(problem);
  requireLegal(checkParams(problem, axes, params), "transpose", where);
  Tiler(fusion, problem, axes, params).run();
}

SINTER_DECL std::string schedule(Fusion& fusion, const Problem& problem) {
  const TransposeParams params =
      finalParams(problem, &ParamsEdits::transpose, listTranspose(problem, axesOf(problem)).front(),
                  [&] { return listTranspose(problem, axesOf(problem)); });
  apply(fusion, problem, params);
  return toString(params);
}

}  // namespace transpose_schedule

SINTER_DECL Scheduler transposeScheduler() {
  return {"transpose", transposeRefusal, transpose_schedule::schedule};
}

}  // namespace detail

SINTER_DECL std::string toString(const TransposeParams& params) {
  return detail::describeParams(params);
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const TransposeParams& params) {
  return out << toString(params);
}

SINTER_DECL std::vector<TransposeParams> transposeCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where) {
  std::vector<TransposeParams> candidates;
  detail::inspectFusion(fusion, arguments, target, detail::transposeScheduler(), where,
                        [&](const detail::Problem& problem) {
                          candidates = detail::listTranspose(
                              problem, detail::transpose_schedule::axesOf(problem));
                        });
  return candidates;
}

SINTER_DECL TransposeParams transposeParams(const Fusion& fusion,
                                            const std::vector<ArgumentSpec>& arguments,
                                            const Target& target, Location where) {
  return transposeCandidates(fusion, arguments, target, where).front();
}

SINTER_DECL void scheduleTranspose(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                   const Target& target, Location where) {
  detail::scheduleInPlace(fusion, arguments, target, detail::transposeScheduler(), where,
                          [&](const detail::Problem& problem) {
                            detail::transpose_schedule::schedule(fusion, problem);
                          });
}

SINTER_DECL void scheduleTranspose(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                   const Target& target, const TransposeParams& params,
                                   Location where) {
  detail::scheduleInPlace(fusion, arguments, target, detail::transposeScheduler(), where,
                          [&](const detail::Problem& problem) {
                            detail::transpose_schedule::apply(fusion, problem, params, where);
                          });
}

}  // namespace sinter
