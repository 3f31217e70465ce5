#pragma once

#include <bit>

#include "sinter/kernel/collective.hpp"
#include "sinter/kernel/hardware.hpp"

namespace sinter::detail::collective {

/// The product of the dimensions whose mark is `wanted`.
SINTER_DECL Expr extentOf(const std::array<Expr, 3>& dimensions, const std::array<bool, 3>& marks,
                          bool wanted) {
  Expr extent = 1;
  for (int dimension = 0; dimension < 3; ++dimension) {
    if (marks[dimension] == wanted) extent = extent * dimensions[dimension];
  }
  return extent;
}

SINTER_DECL Expr threadGroups(const Collective& collective) {
  return extentOf(collective.blockDim, collective.threads, false);
}

/// The distance between a group's threads in the block's linear order, or 0 if it is uneven or not
/// a constant.
SINTER_DECL std::int64_t strideOf(const Collective& collective) {
  std::int64_t stride = 1;
  bool begun = false;
  bool ended = false;
  for (int dimension = 0; dimension < 3; ++dimension) {
    const std::int64_t extent = collective.blockDim[dimension].constant().value_or(0);
    if (extent == 1) continue;
    if (collective.threads[dimension]) {
      if (ended) return 0;
      begun = true;
    } else if (begun) {
      ended = true;
    } else {
      stride *= extent;
    }
  }
  return stride;
}

SINTER_DECL bool isPowerOfTwo(std::int64_t value) {
  return std::has_single_bit(static_cast<std::uint64_t>(value));
}

SINTER_DECL bool usesWorkspace(const Collective& collective) {
  return collective.form == CollectiveForm::LastBlock || collective.form == CollectiveForm::GridAll;
}

}  // namespace sinter::detail::collective

namespace sinter::detail {

SINTER_DECL BlockStep blockStepOf(const Collective& collective) {
  using namespace collective;
  using Kind = BlockStep::Kind;
  constexpr int fewSlots = 4;  // so few that every thread may as well read them all
  const Expr members = extentOf(collective.blockDim, collective.threads, true);
  const Expr groups = threadGroups(collective);
  const std::int64_t size = members.constant().value_or(0);
  const std::int64_t stride = strideOf(collective);
  if (size == 1) return {};
  if (isPowerOfTwo(stride * size) && stride * size <= warp) {
    return {.kind = Kind::Warp, .stride = static_cast<int>(stride), .size = static_cast<int>(size)};
  }
  if (stride == 1) {
    return {.kind = Kind::Row, .slots = ceilDiv(members * groups, warp) + groups, .barriers = 1};
  }
  const bool folds = isPowerOfTwo(stride) && stride < warp && size > 0 && stride * size % warp == 0;
  const int fold = folds ? warp / static_cast<int>(stride) : 1;
  const bool twoSteps = size == 0 || size / fold > fewSlots;
  constexpr int widePartial = 32;  // bytes
  if (twoSteps && collective.items > 1 && collective.partialBytes >= widePartial) {
    return {.kind = Kind::Cells,
            .fold = fold,
            .slots = floorDiv(members, fold) * groups,
            .barriers = 3};
  }
  return {.kind = Kind::Column,
          .fold = fold,
          .twoSteps = twoSteps,
          .slots = floorDiv(members, fold) * groups,
          .barriers = twoSteps ? 2 : 1};
}

SINTER_DECL Expr sharedBytes(const Collective& collective) {
  constexpr int mbarrierBytes = 8;
  Expr own = blockStepOf(collective).slots * collective.partialBytes;
  if (collective.form != CollectiveForm::Cluster) return own;
  const Expr received = collective.gridDim[0] * collective::threadGroups(collective);
  return own + received * collective.partialBytes + mbarrierBytes;
}

SINTER_DECL Expr workspaceBytes(const Collective& collective) {
  if (!collective::usesWorkspace(collective)) return 0;
  const auto& grid = collective.gridDim;
  return grid[0] * grid[1] * grid[2] * collective::threadGroups(collective) *
         collective.partialBytes;
}

SINTER_DECL Expr counterCount(const Collective& collective) {
  if (!collective::usesWorkspace(collective)) return 0;
  return collective::extentOf(collective.gridDim, collective.blocks, false);
}

SINTER_DECL bool needsEntries(const Collective& collective) {
  return collective.form == CollectiveForm::LastBlock;
}

SINTER_DECL int barrierCount(const Collective& collective) {
  const int step = blockStepOf(collective).barriers;
  const int closing = collective.repeated ? 1 : 0;
  switch (collective.form) {
    case CollectiveForm::Block:
      return step == 0 ? 0 : step + closing;
    case CollectiveForm::LastBlock:
      return step + 2;
    case CollectiveForm::GridAll:
      // Cells are collected from the workspace without passing through the threads' partials.
      return 2 * step + (blockStepOf(collective).kind == BlockStep::Kind::Cells ? 1 : 2) + closing;
    case CollectiveForm::Cluster:
      break;
  }
  return step + closing;
}

}  // namespace sinter::detail
