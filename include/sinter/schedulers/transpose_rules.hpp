#pragma once

#include <optional>
#include <vector>

#include "sinter/schedulers/scheduler.hpp"
#include "sinter/schedulers/transpose.hpp"

namespace sinter::detail {

Scheduler transposeScheduler();

/// The two axes of a tile.
struct TileAxes {
  int direct;   // innermost in most bytes; the arithmetic runs along it
  int crossed;  // innermost in the operands that pass through shared memory

  bool isCrossed(const MemoryAccess& access) const;
};

/// Nothing unless operands differ in their innermost axis.
std::optional<TileAxes> findTileAxes(const Problem& problem);
Refusal transposeRefusal(const Problem& problem);

/// The shared memory that the tiles take.
std::int64_t tileBytes(const Problem& problem, const TileAxes& axes, int tile);
std::vector<TransposeParams> listTranspose(const Problem& problem, const TileAxes& axes);

}  // namespace sinter::detail
