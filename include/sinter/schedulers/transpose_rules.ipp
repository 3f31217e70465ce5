// What the transpose scheduler accepts, and how it chooses its parameters.
#pragma once

#include <algorithm>

#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/pointwise_rules.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/schedulers/transpose_rules.hpp"

namespace sinter::detail {
namespace transpose_rules {

inline constexpr int lineBytes = 128;
inline constexpr int smallestTile = 32;
/// Along a shorter axis most of a tile would be empty, and the caches already gather the pieces.
inline constexpr int shortestAxis = 12;
/// Leaves room for several blocks on an SM.
inline constexpr int mostSharedBytes = 48 * 1024;
inline constexpr int mostTensors = 256;

SINTER_DECL std::vector<const MemoryAccess*> accessesOf(const Problem& problem) {
  std::vector<const MemoryAccess*> all;
  for (const MemoryAccess& store : problem.stores) all.push_back(&store);
  for (const MemoryAccess& load : problem.loads) all.push_back(&load);
  return all;
}

SINTER_DECL bool runsAlong(const MemoryAccess& access, int inner, int other) {
  return access.strides[inner] == Expr(1) && access.variesAlong(other) &&
         access.strides[other] != Expr(1);
}

SINTER_DECL int widthOf(const Problem& problem, const TileAxes& axes) {
  int width = vectorBytes;
  for (const MemoryAccess* access : accessesOf(problem)) {
    if (axes.isCrossed(*access)) {
      width = problem.alignedWidth(*access, {axes.crossed}, width);
    } else if (runsAlong(*access, axes.direct, axes.crossed)) {
      width = problem.alignedWidth(*access, {axes.direct}, width);
    }
  }
  return width;
}

}  // namespace transpose_rules

SINTER_DECL bool TileAxes::isCrossed(const MemoryAccess& access) const {
  return transpose_rules::runsAlong(access, crossed, direct) && access.dataAxes == 0;
}

SINTER_DECL std::optional<TileAxes> findTileAxes(const Problem& problem) {
  const std::vector<const MemoryAccess*> accesses = transpose_rules::accessesOf(problem);
  std::optional<TileAxes> best;
  std::pair<int, int> mostBytes = {0, 0};
  for (int direct = problem.rank() - 1; direct >= 0; --direct) {
    for (int crossed = problem.rank() - 1; crossed >= 0; --crossed) {
      const TileAxes axes{direct, crossed};
      std::pair<int, int> bytes = {0, 0};
      for (const MemoryAccess* access : accesses) {
        if (transpose_rules::runsAlong(*access, direct, crossed))
          bytes.first += access->elementBytes;
        if (axes.isCrossed(*access)) bytes.second += access->elementBytes;
      }
      if (bytes.first == 0 || bytes.second == 0 || bytes <= mostBytes) continue;
      best = axes;
      mostBytes = bytes;
    }
  }
  return best;
}

SINTER_DECL std::int64_t tileBytes(const Problem& problem, const TileAxes& axes, int tile) {
  std::int64_t bytes = 0;
  for (const MemoryAccess* access : transpose_rules::accessesOf(problem)) {
    if (axes.isCrossed(*access)) bytes += std::int64_t{access->elementBytes} * tile * tile;
  }
  return bytes;
}

SINTER_DECL Refusal transposeRefusal(const Problem& problem) {
  using namespace transpose_rules;
  if (Refusal refusal = pointwiseRefusal(problem)) return refusal;
  const std::optional<TileAxes> axes = findTileAxes(problem);
  if (!axes) return "its operands do not differ in their innermost axis";
  const auto scatters = [](const MemoryAccess& store) {
    return store.offset.uses(SymbolKind::Data);
  };
  if (std::ranges::any_of(problem.stores, scatters)) return "it scatters rows";
  if (problem.references.size() > 1) return "it has unconnected parts";
  if (length(problem.tensors) > mostTensors) return "it is limited by arithmetic";
  if (tileBytes(problem, *axes, smallestTile) > mostSharedBytes) {
    return "its tiles would not fit in shared memory";
  }
  if (!problem.isUsersOwn &&
      !problem.facts.holds(allOf({lessEqual(shortestAxis, problem.extents[axes->direct]),
                                  lessEqual(shortestAxis, problem.extents[axes->crossed])}))) {
    return "an innermost axis is too short for a tile";
  }
  return std::nullopt;
}

SINTER_DECL std::vector<TransposeParams> listTranspose(const Problem& problem,
                                                       const TileAxes& axes) {
  using namespace transpose_rules;
  int narrowest = vectorBytes;
  for (const MemoryAccess* access : accessesOf(problem)) {
    narrowest = std::min(narrowest, access->elementBytes);
  }
  const int width = widthOf(problem, axes);
  const auto fitted = [&](int tile, int threads) {
    return TransposeParams{tile, std::min(threads, tile * tile / width), width};
  };
  const auto fits = [&](int tile) { return tileBytes(problem, axes, tile) <= mostSharedBytes; };
  // A tile's rows should be whole cache lines, unless that leaves SMs idle or threads overloaded.
  const bool large =
      narrowest * smallestTile < lineBytes && fits(2 * smallestTile) && width > 2 &&
      problem.facts.holds(
          lessEqual(problem.target.smCount * 16 * smallestTile * smallestTile, problem.elements()));
  constexpr int threads = 128;
  std::vector<TransposeParams> candidates = {
      fitted(large ? 2 * smallestTile : smallestTile, large ? 2 * threads : threads)};
  // Rows of two lines are a few percent faster still, where many such tiles are full.
  const int twoLines = std::clamp(2 * lineBytes / narrowest, smallestTile, 4 * smallestTile);
  if (width * narrowest >= vectorBytes / 2 && fits(twoLines) &&
      problem.facts.holds(allOf(
          {lessEqual(4 * twoLines, problem.extents[axes.direct]),
           lessEqual(4 * twoLines, problem.extents[axes.crossed]),
           lessEqual(problem.target.smCount * 8 * twoLines * twoLines, problem.elements())}))) {
    candidates[0] = fitted(twoLines, 4 * threads);
  }
  for (int tile = smallestTile; tile <= 4 * smallestTile && fits(tile); tile *= 2) {
    for (const int count : {threads, 2 * threads, 4 * threads}) {
      if (tile * tile <= count * 64) addCandidate(candidates, fitted(tile, count));
    }
  }
  return candidates;
}

}  // namespace sinter::detail
