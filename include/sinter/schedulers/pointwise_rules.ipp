// How the pointwise scheduler chooses its parameters.
#pragma once

#include <algorithm>
#include <bit>

#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/pointwise_rules.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/schedulers/routines.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace pointwise_rules {

/// What a thread with narrow loads should have on its way from memory. One whole vector is enough:
/// more steps spread a wave of blocks over more pages of memory, and measure slower.
inline constexpr int bytesInFlight = 32;
inline constexpr int unrollForReuse = 2;
inline constexpr int mostBytesHeld = 512;
inline constexpr int mostUnroll = 8;
/// Past these numbers of tensors arithmetic is the limit, and copies of it only slow the compiler.
inline constexpr int mostUnrolledTensors = 128;
inline constexpr int mostVectorizedTensors = 384;
/// Unroll only if that leaves each SM this many blocks.
inline constexpr int blocksPerSm = 8;
/// Rows of fewer vectors than this lose too many lanes to a ragged end, and too much coalescing to
/// a break point.
inline constexpr int longRowVectors = 8;

SINTER_DECL bool continues(const Problem& problem, const MemoryAccess& access, int outer,
                           int inner) {
  const std::optional<Expr>& step = access.strides[inner];
  const std::optional<Expr>& jump = access.strides[outer];
  if (problem.extents[outer] == 1) return true;
  const AxisSet tested = axesIn(access.condition);
  return step && jump && !hasAxis(tested, outer) && !hasAxis(tested, inner) &&
         sameValue(problem.facts, *jump, *step * problem.extents[inner]);
}

class Chooser {
 public:
  explicit Chooser(const Problem& problem) : problem_(problem), order_(memoryOrder(problem)) {}

  PointwiseParams run() {
    const int rank = problem_.rank();
    if (rank == 0) return params_;
    params_.vectorAxes = rank - startOfRun(problem_, order_, rank - 1);
    chooseVector();
    if (length(problem_.tensors) > mostUnrolledTensors) return params_;
    const int unroll = unrollForLatency();
    const int reused = findBreakPoint();
    const int wanted = reused == 0 ? unroll : std::max(unroll, unrollForReuse);
    if (wanted == 1 || !fillsDevice(wanted)) return params_;
    const bool reuses = reused > 0 && hasRowsToUnroll(reused, wanted);
    params_.unroll = reuses ? wanted : unroll;
    params_.breakPoint = reuses ? reused : 0;
    params_.unswitch = params_.unroll > 1;
    return params_;
  }

 private:
  Expr countOf(int first, int end) const {
    Expr count = 1;
    for (int place = first; place < end; ++place) count = count * problem_.extents[order_[place]];
    return count;
  }

  /// So that no store needs two accesses for a step, and no load more than two.
  int widestUseful() const {
    int width = length(problem_.tensors) > mostVectorizedTensors ? 1 : vectorBytes;
    int loaded = 0;
    for (const MemoryAccess& store : problem_.stores) {
      width = std::min(width, vectorBytes / store.elementBytes);
    }
    for (const MemoryAccess& load : problem_.loads) {
      if (!load.variesAlong(order_.back())) continue;
      width = std::min(width, 2 * vectorBytes / load.elementBytes);
      loaded += load.elementBytes;
    }
    while (width > 1 && width * loaded > mostBytesHeld) width /= 2;
    return width;
  }

  /// A store in pieces costs far more than a load in pieces, so the stores decide.
  int storeWidth(int axes, int limit) const {
    for (const MemoryAccess& store : problem_.stores) {
      if (problem_.isFullSize(store)) limit = pointwiseWidth(problem_, store, order_, axes, limit);
    }
    return limit;
  }

  /// Rows of odd length have aligned vectors only if these may run on from one row into the next.
  void chooseVector() {
    const int widest = widestUseful();
    params_.vectorWidth = storeWidth(params_.vectorAxes, widest);
    if (params_.vectorWidth == widest) return;
    int first = problem_.rank() - params_.vectorAxes;
    const auto joins = [&](const MemoryAccess& store) {
      return continues(problem_, store, order_[first - 1], order_[first]);
    };
    while (first > 0 && std::ranges::all_of(problem_.stores, joins)) --first;
    const int flatWidth = storeWidth(problem_.rank() - first, widest);
    if (flatWidth <= params_.vectorWidth) return;
    params_.vectorWidth = flatWidth;
    params_.vectorAxes = problem_.rank() - first;
  }

  /// Of the large loads in one step. Loads under conditions take turns, so they count half.
  int bytesPerStep() const {
    int halves = 0;
    for (const MemoryAccess& load : problem_.loads) {
      const bool masked = load.condition.uses(SymbolKind::Index);
      if (problem_.isFullSize(load)) halves += load.elementBytes * (masked ? 1 : 2);
    }
    return std::max(halves * params_.vectorWidth / 2, 1);
  }

  int unrollForLatency() const {
    if (bytesPerStep() >= vectorBytes) return 1;
    const int most = params_.vectorWidth == 1 ? mostUnroll : mostUnroll / 2;
    const auto steps = static_cast<unsigned>(std::clamp(bytesInFlight / bytesPerStep(), 1, most));
    return static_cast<int>(std::bit_floor(steps));
  }

  /// The break point whose last row axis is ignored by the most bytes of vector loads; else 0.
  int findBreakPoint() const {
    const int rank = problem_.rank();
    const int vectorStart = rank - params_.vectorAxes;
    int best = 0;
    int mostSaved = 0;
    for (int point = 1; point < rank; ++point) {
      if (problem_.extents[order_[point - 1]] == 1) continue;
      const bool periodic = point > vectorStart;
      int saved = 0;
      for (const MemoryAccess& load : problem_.loads) {
        const auto varies = [&](int axis) { return load.variesAlong(axis); };
        const auto rows = order_.begin() + (periodic ? 0 : point - 1);
        if (varies(order_.back()) && std::none_of(rows, order_.begin() + point, varies)) {
          saved += load.elementBytes;
        }
      }
      if (saved == 0 || saved < mostSaved || (periodic && vectorStart > 0)) continue;
      if (!problem_.facts.holds(
              lessEqual(longRowVectors * params_.vectorWidth, countOf(point, rank)))) {
        continue;
      }
      // Whole vectors that stay in the L2 cache are cheaper to load again than to keep.
      const Expr cached = countOf(point, rank) * saved;
      if (!periodic && problem_.facts.holds(lessEqual(cached, problem_.target.l2Bytes / 4)))
        continue;
      best = point;
      mostSaved = saved;
    }
    return best;
  }

  bool fillsDevice(int unroll) const {
    const std::int64_t perBlock = std::int64_t{params_.threads} * params_.vectorWidth * unroll;
    return problem_.facts.holds(
        lessEqual(perBlock * blocksPerSm * problem_.target.smCount, problem_.elements()));
  }

  bool isPeriodic(int point) const { return point > problem_.rank() - params_.vectorAxes; }

  /// Whether few of the unrolled steps would fall past the last row.
  bool hasRowsToUnroll(int point, int unroll) const {
    const bool periodic = isPeriodic(point);
    const Expr rows = countOf(periodic ? 0 : startOfRun(problem_, order_, point - 1), point);
    const int step = unroll * (periodic ? params_.vectorWidth : 1);
    return problem_.facts.holds(anyOf({lessEqual(4 * step, rows), equal(floorMod(rows, step), 0)}));
  }

  const Problem& problem_;
  std::vector<int> order_;
  PointwiseParams params_;
};

}  // namespace pointwise_rules

SINTER_DECL Refusal pointwiseRefusal(const Problem& problem) {
  const Graph& graph = problem.graph;
  if (!problem.reductions.empty()) {
    return concat("it has the reduction `", graph[problem.reductions[0]].name, "`");
  }
  for (const TensorId reference : problem.references) {
    int covered = 0;
    for (int place = 0; place < length(graph[reference].logical); ++place) {
      const bool real = !graph[graph[reference].logical[place]].isBroadcast();
      if (real && problem.axesOf(reference)[place] >= 0) ++covered;
    }
    if (covered < problem.rank()) return "no one tensor has the axes of all the others";
  }
  return std::nullopt;
}

SINTER_DECL int startOfRun(const Problem& problem, const std::vector<int>& order, int last) {
  const auto joins = [&](const MemoryAccess& access) {
    return pointwise_rules::continues(problem, access, order[last - 1], order[last]);
  };
  while (last > 0 && std::ranges::all_of(problem.stores, joins) &&
         std::ranges::all_of(problem.loads, joins)) {
    --last;
  }
  return last;
}

SINTER_DECL int pointwiseWidth(const Problem& problem, const MemoryAccess& access,
                               const std::vector<int>& order, int count, int limit) {
  const std::vector<int> axes(order.end() - count, order.end());
  const int width = problem.alignedWidth(access, axes, limit);
  if (width == 1 || count == problem.rank()) return width;
  Expr row = 1;
  for (const int axis : axes) row = row * problem.extents[axis];
  if (problem.facts.divides(width, row)) return width;
  const bool isLong = problem.facts.holds(lessEqual(pointwise_rules::longRowVectors * width, row));
  return isLong ? width : static_cast<int>(problem.facts.powerOfTwoDividing(row, width));
}

SINTER_DECL PointwiseParams choosePointwise(const Problem& problem) {
  return pointwise_rules::Chooser(problem).run();
}

SINTER_DECL std::vector<PointwiseParams> listPointwise(const Problem& problem) {
  const PointwiseParams chosen = choosePointwise(problem);
  std::vector<PointwiseParams> candidates = {chosen};
  for (const int threads : {chosen.threads, 2 * chosen.threads}) {
    for (int unroll = 1; unroll <= pointwise_rules::mostUnroll; unroll *= 2) {
      PointwiseParams params = chosen;
      params.threads = threads;
      params.unroll = unroll;
      params.unswitch = unroll > 1;
      if (unroll == 1) params.breakPoint = 0;
      addCandidate(candidates, params);
    }
  }
  return candidates;
}

}  // namespace sinter::detail
