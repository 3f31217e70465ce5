// How the inner and outer scheduler chooses its parameters.
#pragma once

#include <algorithm>

#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/inner_outer_rules.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/support/integers.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace inner_outer_rules {

using Params = InnerOuterParams;

inline constexpr int mostThreads = 1024;
inline constexpr int mostRowsPerBlock = 64;  // the limit of TIDz
/// A block this size has an SM to itself, and 128 registers for each thread.
inline constexpr int blockThreads = 512;
inline constexpr int mostSumBytes = 256;  // in one thread
inline constexpr int usualColumns = 16;   // for one thread
inline constexpr int mostStages = 8;
/// What an SM should have on its way from memory.
inline constexpr int bytesInFlight = 64 << 10;
/// Shared memory that the driver keeps for each block, and that the small exchanges use.
inline constexpr int reservedBytes = 8 << 10;

SINTER_DECL int sumBytes(const RowPasses& rows) {
  const Graph& graph = rows.problem.graph;
  int bytes = 0;
  for (const OpId op : rows.outer.reductions) {
    for (const TensorId result : graph[op].results)
      bytes += std::max(sizeOf(graph[result].dtype), 4);
  }
  return bytes;
}

/// What a block loads in one step.
SINTER_DECL std::int64_t stageBytes(const RowPasses& rows, const Params& params) {
  const std::int64_t row =
      std::int64_t{params.threads} * params.vectorWidth * innerOuterSteps(rows, params);
  std::int64_t bytes = 0;
  for (const MemoryAccess& load : rows.problem.loads) {
    const auto varies = [&](int axis) { return load.variesAlong(axis); };
    if (std::ranges::none_of(rows.rowAxes, varies)) continue;
    bytes += load.elementBytes * (std::ranges::any_of(rows.columnAxes, varies) ? row : 1);
  }
  return std::max<std::int64_t>(bytes, 1) * params.rowsPerBlock * params.rowsPerThread;
}

SINTER_DECL bool fitsShared(const RowPasses& rows, const Params& params) {
  const Target& target = rows.problem.target;
  const int threads = params.threads * params.rowsPerBlock;
  const int values = params.rowsPerBlock > 1 ? params.vectorWidth + 1 : 1;
  const std::int64_t bytes = (params.stages > 1 ? params.stages * stageBytes(rows, params) : 0) +
                             std::int64_t{threads} * values * sumBytes(rows) + reservedBytes;
  return bytes * dividedUp(params.blocks, target.smCount) <= target.sharedBytesPerBlock;
}

/// An asynchronous copy moves at least 4 bytes.
SINTER_DECL bool canLoadAhead(const RowPasses& rows) {
  return std::ranges::all_of(rows.problem.loads, [&](const MemoryAccess& load) {
    return !rows.problem.isFullSize(load) || load.elementBytes * rows.vectorWidth() >= 4;
  });
}

/// `columnsEach` for each thread, and `perSm` blocks on each SM.
SINTER_DECL Params paramsFor(const RowPasses& rows, int columnsEach, int perSm, int rowsPerThread) {
  const Problem& problem = rows.problem;
  Params params = {.vectorWidth = rows.vectorWidth(), .rowsPerThread = rowsPerThread};
  const std::int64_t vectors = dividedUp(rows.longestRow(), params.vectorWidth);
  const std::int64_t spread =
      std::max(dividedUp(rows.longestRow(), columnsEach), std::min<std::int64_t>(vectors, warp));
  const std::int64_t wanted = std::min<std::int64_t>(spread, blockThreads);
  const bool inWarps = wanted > warp && rows.hasFixedLength;
  params.threads = static_cast<int>(inWarps ? dividedUp(wanted, warp) * warp : ceilPower(wanted));
  params.rowsPerBlock = std::clamp(blockThreads / perSm / params.threads, 1, mostRowsPerBlock);
  // More columns need more registers, and fewer leave some to spare.
  if (columnsEach > usualColumns && params.rowsPerBlock > 2)
    params.rowsPerBlock -= params.rowsPerBlock / 4;
  if (!canLoadAhead(rows) && columnsEach < usualColumns && params.threads * perSm <= blockThreads) {
    params.rowsPerBlock = std::min(2 * params.rowsPerBlock, mostRowsPerBlock);
  }

  const int most = problem.target.smCount * perSm;
  const Expr steps = ceilDiv(rows.rows, params.rowsPerBlock * rowsPerThread);
  const std::int64_t cap = ceilPower(most);
  params.blocks = static_cast<int>(std::min<std::int64_t>(
      problem.facts.powerOfTwoAbove(steps, std::min<std::int64_t>(8, cap), cap), most));
  if (params.blocks < most || !canLoadAhead(rows)) return params;
  const std::int64_t ahead = dividedUp(bytesInFlight / perSm, stageBytes(rows, params));
  params.stages = static_cast<int>(std::min<std::int64_t>(ahead + 1, mostStages));
  while (params.stages > 1 && !fitsShared(rows, params)) --params.stages;
  return params;
}

}  // namespace inner_outer_rules

SINTER_DECL int innerOuterSteps(const RowPasses& rows, const InnerOuterParams& params) {
  return static_cast<int>(
      dividedUp(rows.longestRow(), std::int64_t{params.vectorWidth} * params.threads));
}

SINTER_DECL Refusal innerOuterRefusal(const Problem& problem) {
  using namespace inner_outer_rules;
  const RowPasses rows(problem);
  if (rows.misfit) return rows.misfit;
  if (rows.outer.reductions.empty()) return "it does not reduce down the columns";
  if (rows.longestRow() > std::int64_t{blockThreads} * mostSumBytes / std::max(sumBytes(rows), 8)) {
    return "the sums of a row's columns do not fit in the registers of a block";
  }
  return checkInnerOuter(rows, chooseInnerOuter(rows));
}

SINTER_DECL Refusal checkInnerOuter(const RowPasses& rows, const InnerOuterParams& params) {
  using namespace inner_outer_rules;
  const Target& target = rows.problem.target;
  const auto within = [](int value, int most) { return value >= 1 && value <= most; };
  const auto isPower = [](int value) { return std::has_single_bit(static_cast<unsigned>(value)); };
  if (!within(params.vectorWidth, 16) || !isPower(params.vectorWidth)) {
    return "`vectorWidth` must be a power of two, up to 16";
  }
  if (!within(params.threads, mostThreads) ||
      (!isPower(params.threads) && params.threads % warp != 0)) {
    return "`threads` must be a power of two or a multiple of 32, up to 1024";
  }
  if (!within(params.rowsPerBlock, std::min(mostRowsPerBlock, mostThreads / params.threads))) {
    return "`rowsPerBlock` must be from 1 to 64, and a block can have 1024 threads";
  }
  if (!within(params.rowsPerThread, 8) || !within(params.stages, mostStages)) {
    return "`rowsPerThread` and `stages` must be from 1 to 8";
  }
  const int resident =
      std::min(target.threadsPerSm / std::max(params.threads * params.rowsPerBlock, warp), 16);
  if (!within(params.blocks, resident * target.smCount)) {
    return concat("`blocks` must be from 1 to ", resident * target.smCount, ", to be resident");
  }
  if (innerOuterSteps(rows, params) * params.vectorWidth > 256) {
    return "a thread would keep the sums of more than 256 columns";
  }
  if (!fitsShared(rows, params)) return "the blocks need more shared memory than there is";
  return std::nullopt;
}

SINTER_DECL InnerOuterParams chooseInnerOuter(const RowPasses& rows) {
  using namespace inner_outer_rules;
  // Without loading ahead, only many small blocks keep memory busy.
  if (!canLoadAhead(rows) && rows.longestRow() <= 2 * blockThreads) {
    const Params many = paramsFor(rows, usualColumns / 2, 4, 1);
    if (!checkInnerOuter(rows, many)) return many;
  }
  const Params usual = paramsFor(rows, usualColumns, 1, 1);
  const bool idles =
      rows.longestRow() * usual.rowsPerBlock <= std::int64_t{blockThreads} * usualColumns * 3 / 4;
  const bool isWide = rows.hasFixedLength && usual.threads > warp && sumBytes(rows) <= 8;
  // A block that a row fills passes its barriers half as often if it takes two at a time.
  if (isWide && !idles && usual.rowsPerBlock == 1 && rows.heldBytes <= 4 &&
      rows.longestRow() <= std::int64_t{blockThreads} * usualColumns) {
    const Params paired = paramsFor(rows, usualColumns, 1, 2);
    if (paired.stages > 1 && !checkInnerOuter(rows, paired)) return paired;
  }
  const Params wider = idles && isWide ? paramsFor(rows, usualColumns * 3 / 2, 1, 1) : usual;
  return checkInnerOuter(rows, wider) ? usual : wider;
}

SINTER_DECL std::vector<InnerOuterParams> listInnerOuter(const RowPasses& rows) {
  std::vector<InnerOuterParams> all = {chooseInnerOuter(rows)};
  for (const int columns : {8, 16, 32}) {
    for (const int perSm : {1, 2}) {
      for (const int count : {1, 2}) {
        const InnerOuterParams params = inner_outer_rules::paramsFor(rows, columns, perSm, count);
        if (columns * count <= 32 && !checkInnerOuter(rows, params)) addCandidate(all, params);
      }
    }
  }
  return all;
}

}  // namespace sinter::detail
