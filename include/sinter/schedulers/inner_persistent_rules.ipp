// How the inner persistent scheduler chooses its parameters.
#pragma once

#include <algorithm>
#include <bit>

#include "sinter/schedulers/inner_persistent_rules.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace inner_persistent_rules {

using Params = InnerPersistentParams;

inline constexpr int warp = 32;
inline constexpr int mostThreads = 1024;
inline constexpr int mostCluster = 8;
inline constexpr int mostElementsPerThread = 512;
/// Shared memory left for the reductions' exchanges.
inline constexpr int exchangeBytes = 4096;
/// With a slice no larger, three blocks fit on an SM, and one loads while the others compute.
inline constexpr int sliceBytes = 72 << 10;
/// Rows up to this size are faster in registers.
inline constexpr int registerRowBytes = 32 << 10;
/// Odd rows up to this length have one thread each, and are staged.
inline constexpr int longestStagedRow = 48;

SINTER_DECL int ceilPower(std::int64_t count) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1))));
}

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
    if (isStageable() && length_ <= longestStagedRow) return staged(128, 1);
    if (hasFewRows()) return forLatency();
    if (rows_.columns.constant() && rowBytes_ <= registerRowBytes &&
        vectors_ <= mostThreads / 2 * stepsInRegisters()) {
      return inRegisters(stepsInRegisters(), 1);
    }
    return inShared(clusterFor(sliceBytes), 16);
  }

  std::vector<Params> list() const {
    std::vector<Params> all = {choose()};
    const auto add = [&](const Params& params) {
      if (!checkInnerPersistent(rows_, params) && fitsShared(rows_, params))
        addCandidate(all, params);
    };
    if (isStageable() && length_ <= 4 * longestStagedRow) {
      for (const int threads : {64, 128, 256}) add(staged(threads, 1));
    }
    const int steps = stepsInRegisters();
    for (const int count : {steps / 2, steps, 2 * steps}) {
      Params params = inRegisters(std::max(count, 1), 1);
      if (stepsOf(rows_, params) > 2 * steps) continue;
      add(params);
      params.preload = problem_.loads.size() > rows_.held.size();
      add(params);
    }
    for (const int bytes : {sliceBytes / 2, sliceBytes, 3 * sliceBytes / 2}) {
      for (const int count : {8, 16}) add(inShared(clusterFor(bytes), count));
    }
    return all;
  }

  /// The last resort, which rounds the row up least.
  Params tightest() const {
    return {.inShared = true,
            .vectorWidth = width_,
            .threads = 512,
            .clusterSize = hasClusters(problem_.target) ? mostCluster : 1};
  }

 private:
  bool isNarrow() const { return width_ * bytesPerElement(rows_) < 8; }

  bool isStageable() const {
    const auto suits = [&](const MemoryAccess& access) {
      return !problem_.isFullSize(access) || rows_.isDense(access);
    };
    return isNarrow() && !rows_.rowAxes.empty() && std::ranges::all_of(problem_.loads, suits) &&
           std::ranges::all_of(problem_.stores, suits) && fitsShared(rows_, staged(128, 1));
  }

  bool hasFewRows() const {
    return length_ >= 1024 && problem_.facts.holds(lessEqual(rows_.rows, problem_.target.smCount));
  }

  /// Each thread has about 64 bytes on their way, and at most 32 elements.
  int stepsInRegisters() const {
    return std::max(
        std::min(32, 128 / bytesPerElement(rows_)) / width_ / (rows_.held.size() > 1 ? 2 : 1), 1);
  }

  int clusterFor(std::int64_t bytes) const {
    if (!hasClusters(problem_.target)) return 1;
    return std::min(ceilPower(dividedUp(rowBytes_, bytes)), mostCluster);
  }

  /// Enough for `steps` each: part of a warp, though no fewer than fill a line of memory, or warps.
  int threadsFor(std::int64_t vectors, int steps) const {
    const std::int64_t threads = dividedUp(vectors, steps);
    if (threads > warp)
      return static_cast<int>(std::min<std::int64_t>(dividedUp(threads, warp) * warp, mostThreads));
    const int line = std::clamp(128 / (width_ * bytesPerElement(rows_)), 4, warp);
    return std::min(ceilPower(vectors), std::max(ceilPower(threads), line));
  }

  /// Puts short rows side by side, and gives a thread several of the shortest.
  Params packed(Params params, int steps) const {
    if (params.threads > warp || params.clusterSize > 1 || rows_.rowAxes.empty()) return params;
    params.rowsPerBlock = 128 / params.threads;
    const auto taken = static_cast<int>(stepsOf(rows_, params));
    const int count = std::clamp(steps / taken, 1, 4);
    const int enough = problem_.target.smCount * 8 * params.rowsPerBlock * count;
    if (count > 1 && problem_.facts.holds(lessEqual(enough, rows_.rows)))
      params.rowsPerThread = count;
    return params;
  }

  Params inRegisters(int steps, int cluster) const {
    return packed({.vectorWidth = width_,
                   .threads = threadsFor(dividedUp(vectors_, cluster), steps),
                   .clusterSize = cluster},
                  steps);
  }

  Params inShared(int cluster, int vectorsEach) const {
    const std::int64_t vectors = dividedUp(vectors_, cluster);
    const bool isLong = rowBytes_ > registerRowBytes / 2;
    const int steps = isLong ? vectorsEach * std::max(16 / (width_ * bytesPerElement(rows_)), 1)
                             : stepsInRegisters();
    Params params = packed({.inShared = true,
                            .vectorWidth = width_,
                            .threads = ceilPower(threadsFor(vectors, steps)),
                            .clusterSize = cluster,
                            .bulk = hasClusters(problem_.target) && (isLong || isNarrow())},
                           steps);
    const std::int64_t taken = stepsOf(rows_, params);
    params.unroll = taken < 8 ? 1 : width_ < 4 ? 8 : 2;
    return fitsShared(rows_, params) ? params : tightest();
  }

  Params staged(int threads, int factor) const {
    const auto count = static_cast<int>(std::clamp<std::int64_t>(64 * factor / rowBytes_, 1, 4));
    const bool fitsRegisters =
        rows_.columns.constant() && length_ * static_cast<int>(rows_.held.size()) <= 64;
    return {.inShared = !fitsRegisters,
            .threads = 1,
            .rowsPerBlock = threads,
            .rowsPerThread = count,
            .staged = true};
  }

  /// With SMs to spare, each thread takes as little as it can.
  Params forLatency() const {
    const bool known = rows_.columns.constant().has_value();
    int cluster = clusterFor(sliceBytes);
    const auto idles = [&] {
      return problem_.facts.holds(lessEqual(rows_.rows * 2 * cluster, problem_.target.smCount));
    };
    while (hasClusters(problem_.target) && cluster < mostCluster && length_ / cluster > 8192 &&
           idles())
      cluster *= 2;
    Params params = inRegisters(std::max(8 / width_, 1), cluster);
    params.preload = known && stepsOf(rows_, params) * width_ <= 16;
    params.inShared = !known || stepsOf(rows_, params) > stepsInRegisters();
    params.bulk = params.inShared && hasClusters(problem_.target) && isNarrow();
    return fitsShared(rows_, params) ? params : tightest();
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
  if (!rows.columns.constant()) return "registers can only hold rows of constant length";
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
