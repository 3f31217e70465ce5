#pragma once

#include <array>
#include <cstdint>

#include "sinter/scalar/expr.hpp"
#include "sinter/support/config.hpp"

namespace sinter::detail {

enum class CollectiveForm : std::uint8_t {
  Block,      // every thread gets its group's result
  LastBlock,  // every thread of the last block to arrive does; no block waits
  GridAll,    // every block does; the launch must be cooperative
  Cluster,    // every block of a cluster along x does
};

/// A reduction of one partial a thread. Every thread of every block takes part, unguarded.
/// Partials merge in the order of their indices, x fastest and threads before blocks, and all
/// receivers get the same bits.
struct Collective {
  CollectiveForm form = CollectiveForm::Block;
  /// The dimensions that are reduced. No thread dimension need be. A cluster is the whole grid
  /// along x, and reduces only that.
  std::array<bool, 3> threads = {}, blocks = {};
  int partialBytes = 4;  // a multiple of 4
  /// Whether the call runs again, or anything else uses its shared memory afterwards. The memory
  /// is then free when the call returns, for the price of a barrier.
  bool repeated = false;
  /// The launch's. Constants give faster code.
  std::array<Expr, 3> blockDim = {1, 1, 1}, gridDim = {1, 1, 1};
  /// The equal parts of a partial, each of whole words, that can be merged apart.
  int items = 1;
  /// Whether `gridDim` is that of one part of a kernel, in which each group is a run of gridDim[1]
  /// blocks along x. The entry then tells the groups apart too. Only for LastBlock.
  bool inRuns = false;
};

/// Scratch in shared memory, aligned to 16 bytes. May be 0.
Expr sharedBytes(const Collective& collective);
/// Scratch in global memory for each entry, with any content.
Expr workspaceBytes(const Collective& collective);
/// 32-bit counters for each entry, which are zero before and after the kernel. Two collectives of
/// one kernel never share counters or a workspace.
Expr counterCount(const Collective& collective);
/// Whether each time that a block makes the call needs an entry of its own. Otherwise one serves.
bool needsEntries(const Collective& collective);
/// The block barriers that every thread passes in the call, whichever block comes last.
int barrierCount(const Collective& collective);

/// The counters that gridBarrier(counters) takes, however often it is called.
inline constexpr int gridBarrierCounters = 1;

/// How the threads of a block combine their partials: one of the device library's reducers.
struct BlockStep {
  enum class Kind : std::uint8_t { Lone, Warp, Row, Column, Cells };
  Kind kind = Kind::Lone;
  int stride = 1, size = 1;  // Warp
  int fold = 1;              // Column and Cells
  bool twoSteps = false;     // Column
  Expr slots = 0;            // partials in shared memory
  int barriers = 0;
};

BlockStep blockStepOf(const Collective& collective);

}  // namespace sinter::detail
