// How the inner persistent scheduler chooses its parameters.
#pragma once

#include <algorithm>

#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/inner_persistent_rules.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/support/integers.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace inner_persistent_rules {

using Params = InnerPersistentParams;

inline constexpr int mostThreads = 1024;
inline constexpr int mostCluster = 8;
inline constexpr int mostElementsPerThread = 512;
/// Shared memory left for the reductions' exchanges.
inline constexpr int exchangeBytes = 4096;
/// Rows up to this size are faster in registers, and so are odd rows of twice the size.
inline constexpr int registerRowBytes = 16 << 10;
/// With a row no larger, three blocks fit on an SM, and one loads while the others compute.
inline constexpr int blockRowBytes = 72 << 10;
inline constexpr int sliceBytes = 32 << 10;  // of a longer row, where the cluster's size allows
inline constexpr int shortSliceBytes = 24 << 10;  // of one that is read element by element
/// Blocks that move about this much keep memory busiest.
inline constexpr int smallBlockBytes = 4096;
/// Odd rows up to this length have one thread each, and are staged.
inline constexpr int longestStagedRow = 144;
/// Odd rows from this length on gain from a bulk copy, as it replaces many narrow loads.
inline constexpr int shortestBulkRow = 144;

SINTER_DECL bool hasClusters(const Target& target) { return target.computeCapability >= 90; }

/// A pass that holds nothing takes as long as one that does, so it has the same limit.
SINTER_DECL int bytesPerElement(const RowPasses& rows) { return std::max(rows.heldBytes, 2); }

SINTER_DECL std::int64_t stepsOf(const RowPasses& rows, const Params& params) {
  const std::int64_t vectors =
      dividedUp(dividedUp(rows.longestRow(), params.vectorWidth), params.clusterSize);
  return dividedUp(dividedUp(vectors, params.threads), params.unroll) * params.unroll;
}

/// At least what a block needs for its tiles.
SINTER_DECL std::int64_t tileBytes(const RowPasses& rows, const Params& params) {
  int bytes = params.inShared || params.staged || params.bulk ? rows.heldBytes : 0;
  for (const MemoryAccess& store : rows.problem.stores) {
    if (params.staged && rows.problem.isFullSize(store)) bytes += store.elementBytes;
  }
  const std::int64_t threads = std::int64_t{params.threads} * params.rowsPerBlock;
  const std::int64_t elements = stepsOf(rows, params) * params.vectorWidth * params.rowsPerThread;
  return threads * (elements + (params.staged ? 16 : 0)) * bytes;
}

SINTER_DECL bool fitsShared(const RowPasses& rows, const Params& params) {
  return tileBytes(rows, params) + exchangeBytes <= rows.problem.target.sharedBytesPerBlock;
}

class Chooser {
 public:
  explicit Chooser(const RowPasses& rows)
      : rows_(rows),
        problem_(rows.problem),
        length_(rows.longestRow()),
        width_(rows.vectorWidth()),
        vectors_(dividedUp(length_, width_)),
        rowBytes_(length_ * bytesPerElement(rows)) {}

  Params choose() const {
    const Params inOneThread = staged(2 * length_ > longestStagedRow ? warp : 2 * warp);
    if (length_ * (inOneThread.inShared ? 2 : 1) <= longestStagedRow && isStageable())
      return inOneThread;
    if (hasFewRows()) return forLatency();
    if (isKnown() && rowBytes_ <= registerRowBytes * (isNarrow() ? 2 : 1)) {
      return inRegisters(stepsInRegisters(), 1);
    }
    if (wantsShortSlices()) return inShortSlices(1);
    const int slice = isNarrow() && !hasWeights() ? 3 * sliceBytes / 2 : sliceBytes;
    return inShared(rowBytes_ <= blockRowBytes ? 1 : clusterFor(slice), 1);
  }

  std::vector<Params> list() const {
    std::vector<Params> all = {choose()};
    const auto add = [&](const Params& params) {
      if (!checkInnerPersistent(rows_, params) && fitsShared(rows_, params))
        addCandidate(all, params);
    };
    if (length_ <= 2 * longestStagedRow && isStageable()) {
      for (const int threads : {warp, 2 * warp, 4 * warp}) add(staged(threads));
    }
    const int steps = stepsInRegisters();
    for (const int count : {std::max(steps / 2, 1), steps, 2 * steps}) {
      Params params = inRegisters(count, 1);
      if (stepsOf(rows_, params) > 2 * steps) continue;
      add(params);
      params.preload = !params.preload && hasWeights();
      add(params);
    }
    for (const int bytes : {sliceBytes / 2, sliceBytes, 2 * sliceBytes}) {
      for (const int effort : {1, 2}) add(inShared(clusterFor(bytes), effort));
    }
    if (wantsBulk() && rowBytes_ > sliceBytes) {
      for (const int spread : {1, 2}) add(inShortSlices(spread));
    }
    return all;
  }

  /// The last resort, which rounds the row up least.
  Params tightest() const {
    return {.inShared = true,
            .vectorWidth = width_,
            .threads = mostThreads / 2,
            .clusterSize = hasClusters(problem_.target) ? mostCluster : 1};
  }

 private:
  bool isKnown() const { return rows_.hasFixedLength; }
  bool isNarrow() const {
    return width_ * bytesPerElement(rows_) < 8 * std::max(length(rows_.held), 1);
  }
  bool wantsBulk() const {
    return hasClusters(problem_.target) && isNarrow() && length_ >= shortestBulkRow;
  }

  bool wantsShortSlices() const {
    // Light work on a row just over one slice is faster in one block.
    const bool isSliced = isLight() ? clusterFor(sliceBytes) > 1 : rowBytes_ > sliceBytes;
    // Without weights to wait for, only the narrowest loads gain, and only in slices that are full.
    const std::int64_t sixteenths =
        16 * rowBytes_ / (clusterFor(shortSliceBytes) * shortSliceBytes);
    const bool gains = hasWeights() || (width_ * bytesPerElement(rows_) == 2 && sixteenths >= 15 &&
                                        sixteenths < 18);
    return wantsBulk() && isSliced && gains;
  }

  bool hasWeights() const {
    return std::ranges::any_of(problem_.loads, [&](const MemoryAccess& load) {
      const auto varies = [&](int axis) { return load.variesAlong(axis); };
      return !rows_.isHeld(load) && std::ranges::any_of(rows_.columnAxes, varies);
    });
  }

  /// Whether 40 registers are sure to be enough, even with more loads in flight.
  bool isLight() const {
    const auto isVector = [&](const MemoryAccess& load) {
      return load.variesAlong(rows_.columnAxes.back());
    };
    const auto isWide = [](const MemoryAccess& load) { return load.elementBytes > 4; };
    return std::ranges::count_if(problem_.loads, isVector) <= (isNarrow() ? 2 : 1) &&
           problem_.loads.size() <= 3 && std::ranges::none_of(problem_.loads, isWide) &&
           problem_.tensors.size() <= 32;
  }

  bool isStageable() const {
    std::vector<int> axes = rows_.rowAxes;
    axes.insert(axes.end(), rows_.columnAxes.begin(), rows_.columnAxes.end());
    const auto suits = [&](const MemoryAccess& access) {
      return !problem_.isFullSize(access) ||
             (rows_.isDense(access) &&
              problem_.alignedWidth(access, axes, 16) * access.elementBytes == 16);
    };
    return isNarrow() && !rows_.rowAxes.empty() && std::ranges::all_of(problem_.loads, suits) &&
           std::ranges::all_of(problem_.stores, suits) && fitsShared(rows_, staged(2 * warp));
  }

  bool hasFewRows() const {
    return length_ >= mostThreads &&
           problem_.facts.holds(lessEqual(rows_.rows, problem_.target.smCount));
  }

  /// At most 32 elements for a thread, in at most 128 bytes.
  int stepsInRegisters() const {
    return std::max(std::min(32, 128 / bytesPerElement(rows_)) / width_, 1);
  }

  int clusterFor(std::int64_t bytes) const {
    if (!hasClusters(problem_.target)) return 1;
    const std::int64_t blocks = dividedUp(rowBytes_, bytes + bytes / 8);
    return static_cast<int>(std::min<std::int64_t>(ceilPower(blocks), mostCluster));
  }

  /// Enough for about `steps` each: whole warps, or a part of one that leaves few lanes idle.
  int threadsFor(std::int64_t vectors, int steps) const {
    const std::int64_t threads = dividedUp(vectors, steps + steps / 8);
    if (threads > warp) {
      return static_cast<int>(std::min<std::int64_t>(dividedUp(threads, warp) * warp, mostThreads));
    }
    // Fewer lanes would touch too little of each line of memory.
    const int fewest = isNarrow() ? warp : isKnown() ? warp / 2 : warp / 4;
    return static_cast<int>(
        std::min(ceilPower(vectors), std::max<std::int64_t>(ceilPower(threads), fewest)));
  }

  /// Puts short rows side by side, and gives a thread several of the shortest.
  Params packed(Params params) const {
    if (params.threads > warp || params.clusterSize > 1 || rows_.rowAxes.empty()) return params;
    const int bytesEach = isNarrow() ? 64 : 32;
    const auto count =
        static_cast<int>(std::clamp<std::int64_t>(bytesEach * params.threads / rowBytes_, 1, 4));
    const bool isSmall =
        isNarrow() || rowBytes_ * count * 4 * warp / params.threads <= 3 * smallBlockBytes / 2;
    params.rowsPerBlock = (isSmall ? 4 : 2) * warp / params.threads;
    const int enough = problem_.target.smCount * 8 * params.rowsPerBlock * count;
    if (count > 1 && problem_.facts.holds(lessEqual(enough, rows_.rows)))
      params.rowsPerThread = count;
    return params;
  }

  Params inRegisters(int steps, int cluster) const {
    Params params = packed({.vectorWidth = width_,
                            .threads = threadsFor(dividedUp(vectors_, cluster), steps),
                            .clusterSize = cluster,
                            .bulk = wantsBulk()});
    params.preload = isKnown() && (!isNarrow() || params.rowsPerThread > 1) && hasWeights() &&
                     problem_.loads.size() <= 4 && stepsOf(rows_, params) <= stepsInRegisters() &&
                     params.threads <= 8 * warp;
    return params;
  }

  /// The blocks that an SM's shared memory holds, up to so many threads in all. The compiler keeps
  /// many loads in flight only if it knows that it may use the registers that they leave.
  int blocksWithin(const Params& params, int threads) const {
    const std::int64_t blocks =
        problem_.target.sharedBytesPerSm / (tileBytes(rows_, params) + exchangeBytes);
    return static_cast<int>(std::clamp<std::int64_t>(blocks, 1, threads / params.threads));
  }

  /// Each thread takes about `effort` times 128 bytes of a long row.
  Params inShared(int cluster, int effort) const {
    const bool isLong = rowBytes_ > registerRowBytes;
    const int steps =
        isLong ? effort * std::max(128 / (width_ * bytesPerElement(rows_)), 1) : stepsInRegisters();
    // Element by element, more threads only pay where they have weights to wait for.
    const bool waits = isNarrow() && hasWeights() && cluster == 1;
    const int most = isNarrow() && !waits ? mostThreads / 4 : mostThreads / 2;
    const int threads = std::min(
        ceilPower(threadsFor(dividedUp(vectors_, cluster), waits && isLong ? steps / 2 : steps)),
        most);
    Params params =
        packed({.inShared = true,
                .vectorWidth = width_,
                .threads = threads,
                .clusterSize = cluster,
                .bulk = wantsBulk() || (hasClusters(problem_.target) && rowBytes_ > sliceBytes)});
    params.unroll = stepsOf(rows_, params) < 8 ? 1 : isNarrow() ? 8 : 2;
    if (isLong && hasWeights() && params.unroll > 1 && isLight()) {
      params.unroll *= 2;
      params.residentBlocks = blocksWithin(params, 3 * mostThreads / 2);
    }
    return fitsShared(rows_, params) ? params : tightest();
  }

  /// Element by element, a few threads with many loads in flight beat many with few, which spend
  /// more of their time on meeting. With `spread` times the threads, each has fewer.
  Params inShortSlices(int spread) const {
    constexpr int mostBytesPerThread = 448;
    const int cluster = clusterFor(shortSliceBytes);
    const std::int64_t needed = ceilPower(dividedUp(rowBytes_, cluster * mostBytesPerThread));
    const auto threads = static_cast<int>(std::clamp<std::int64_t>(needed, 2 * warp, 16 * warp));
    Params params = {.inShared = true,
                     .vectorWidth = width_,
                     .threads = threads * spread,
                     .clusterSize = cluster,
                     .unroll = std::max((hasWeights() ? 32 : 16) / (width_ * spread), 1),
                     .bulk = true};
    if (params.threads < 8 * warp) params.residentBlocks = blocksWithin(params, mostThreads / 2);
    return fitsShared(rows_, params) ? params : tightest();
  }

  Params staged(int threads) const {
    const auto count = static_cast<int>(std::clamp<std::int64_t>(72 / rowBytes_, 1, 4));
    return {.inShared = !isKnown() || length_ * length(rows_.held) > longestStagedRow ||
                        rowBytes_ > 4 * longestStagedRow,
            .threads = 1,
            .rowsPerBlock = threads,
            .rowsPerThread = count,
            .staged = true};
  }

  /// With SMs to spare, a row is spread thinly, and all its loads start at once.
  Params forLatency() const {
    const int cluster = rowBytes_ <= registerRowBytes ? 1 : clusterFor(registerRowBytes / 2);
    // On a row of this size, four warps meet sooner than eight by more than they lose on loads.
    const bool isShort =
        width_ >= 8 && !isNarrow() && 2 * rowBytes_ <= registerRowBytes && length_ > 2048;
    Params params = inRegisters(isShort ? stepsInRegisters() : std::max(16 / width_, 1), cluster);
    if (!isKnown() || stepsOf(rows_, params) > stepsInRegisters() ||
        params.threads > mostThreads / 2) {
      params = inShared(cluster, 1);
      if (isKnown() || rowBytes_ > cluster * registerRowBytes) return params;
      params.threads = std::min(threadsFor(dividedUp(vectors_, cluster), std::max(16 / width_, 1)),
                                mostThreads / 2);
      params.rowsPerBlock = params.unroll = 1;
      params.residentBlocks = 0;
      params.bulk = wantsBulk();
    }
    params.preload = !params.inShared && hasWeights() && problem_.loads.size() <= 4;
    params.bulk = params.bulk && params.inShared;
    return params;
  }

  const RowPasses& rows_;
  const Problem& problem_;
  std::int64_t length_;
  int width_;
  std::int64_t vectors_, rowBytes_;
};

}  // namespace inner_persistent_rules

SINTER_DECL Refusal innerPersistentRefusal(const Problem& problem) {
  using namespace inner_persistent_rules;
  const RowPasses rows(problem);
  if (rows.misfit) return rows.misfit;
  if (!rows.outer.reductions.empty()) return "it also reduces down the columns";
  if (rows.passes.size() < 2) return "nothing along a row waits for a reduction";
  const Params last = Chooser(rows).tightest();
  const std::int64_t room = std::int64_t{problem.target.sharedBytesPerBlock} * last.clusterSize;
  if (!fitsShared(rows, last) || rows.longestRow() * bytesPerElement(rows) > room) {
    return concat("a row does not fit in the shared memory of a ",
                  last.clusterSize > 1 ? "cluster" : "block");
  }
  return std::nullopt;
}

SINTER_DECL Refusal checkInnerPersistent(const RowPasses& rows,
                                         const InnerPersistentParams& params) {
  using namespace inner_persistent_rules;
  const auto within = [](int value, int most) { return value >= 1 && value <= most; };
  if (!within(params.vectorWidth, 16) || ceilPower(params.vectorWidth) != params.vectorWidth) {
    return "`vectorWidth` must be a power of two, up to 16";
  }
  if (!within(params.threads, mostThreads) ||
      !within(params.rowsPerBlock, mostThreads / params.threads)) {
    return "`threads` and `rowsPerBlock` must be positive, and their product at most 1024";
  }
  if (!within(params.rowsPerThread, 32) || !within(params.unroll, 32)) {
    return "`rowsPerThread` and `unroll` must be from 1 to 32";
  }
  if (params.residentBlocks < 0 || params.residentBlocks > 32)
    return "`residentBlocks` must be from 0 to 32";
  if (!within(params.clusterSize, mostCluster)) return "`clusterSize` must be from 1 to 8";
  if ((params.clusterSize > 1 || params.bulk) && !hasClusters(rows.problem.target)) {
    return "clusters and bulk copies need sm_90";
  }
  if (params.clusterSize > 1 && (params.rowsPerBlock * params.rowsPerThread > 1 || params.staged)) {
    return "a cluster takes one row, and does not stage it";
  }
  if (params.inShared && !params.preload) return std::nullopt;
  if (!rows.hasFixedLength) return "registers can only hold rows of constant length";
  if (stepsOf(rows, params) * params.vectorWidth * params.rowsPerThread > mostElementsPerThread) {
    return "a thread would hold more than 512 elements in registers";
  }
  return std::nullopt;
}

SINTER_DECL InnerPersistentParams chooseInnerPersistent(const RowPasses& rows) {
  return inner_persistent_rules::Chooser(rows).choose();
}

SINTER_DECL std::vector<InnerPersistentParams> listInnerPersistent(const RowPasses& rows) {
  return inner_persistent_rules::Chooser(rows).list();
}

}  // namespace sinter::detail
