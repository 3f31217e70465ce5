// What the schedulers of normalizations share. They see the space as rows and columns, and visit
// each row in *passes*: a pass ends in reductions along the row, whose results later passes need.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/schedulers/routines.hpp"
#include "sinter/schedulers/scheduler.hpp"
#include "sinter/support/integers.hpp"

namespace sinter::detail {

class RowPasses {
 public:
  explicit RowPasses(const Problem& problem);

  struct Pass {
    std::vector<OpId> reductions = {};
    std::vector<int> stores = {};  // places among the problem's
  };

  const Problem& problem;
  /// Why the problem has no such shape. The rest then means nothing.
  Refusal misfit;
  std::vector<int> rowAxes, columnAxes;  // outermost first
  Expr rows = 1, columns = 1;
  bool hasFixedLength = true;  // whether every tensor has its rows' length as a constant
  std::vector<Pass> passes;
  /// The reductions down the columns, the pass that feeds them, and the stores that they lead to.
  Pass outer;
  int outerPass = 0;
  /// What is kept on chip from pass to pass: inputs and Views that load, or one computed tensor.
  std::vector<TensorId> held;
  int heldBytes = 0;  // for each element

  /// The row's length, or the top of its class if it is not a constant.
  std::int64_t longestRow() const;
  /// The neighbouring elements that a thread should take together.
  int vectorWidth() const;
  /// Whether `access` takes all the rows as one contiguous run.
  bool isDense(const MemoryAccess& access) const;
  /// Whether it takes each row as one.
  bool hasDenseRows(const MemoryAccess& access) const;
  bool isHeld(const MemoryAccess& load) const;
  bool holdsLoads() const;
  /// Whether a tensor of the problem varies along every column axis.
  bool spansRow(TensorId tensor) const;

 private:
  Refusal findAxes();
  Refusal findPasses();
  Refusal placeStores(const std::unordered_map<TensorId, int>& levels);
  void chooseHeld(const std::unordered_map<TensorId, int>& levels);
  bool isRun(const MemoryAccess& access, const std::vector<int>& axes) const;
};

/// The tensor that has a load's axes: the input, or the View that reads it.
inline TensorId loadedTensor(const MemoryAccess& load) {
  return load.view ? load.view : load.tensor;
}
bool isReduced(const Graph& graph, TensorId tensor);
/// How many of `axes` the tensor varies along.
int countAxes(const Problem& problem, TensorId tensor, const std::vector<int>& axes);

/// The problem again, with the tensors that have been added since. Throws ScheduleError if that
/// numbers the axes otherwise.
Problem restage(const RowPasses& rows);

/// Gives what follows the columns' reductions its own copy of the loads and arithmetic that it
/// shares with the rows. `movers` are the problem's.
void separateLastStage(Fusion& fusion, const RowPasses& rows, const Movers& movers);

/// Gives each pass its own copy of all that varies along a row, back to `kept`, and then groups the
/// reductions of each pass. Returns the copies, which have their originals' loops.
std::vector<TensorView> separatePasses(Fusion& fusion, const RowPasses& rows, const Problem& staged,
                                       const Movers& movers, const std::vector<TensorView>& kept);

/// The loop domain of a tensor, once its row axes are merged and so are its column axes.
struct RowLoops {
  bool hasRows = false;     // as axis 0, if only as a broadcast
  bool hasColumns = false;  // as the next axis; a tensor that is constant along rows has none
};
RowLoops mergeRowsAndColumns(const TensorView& tensor, const Problem& staged,
                             const RowPasses& rows);

/// The access of `staged` that `tensor` carries out, if it copies to or from an argument.
const MemoryAccess* accessOf(const Problem& staged, TensorId tensor);

/// The places of the tensor's reduction axes that are bound to neither threads nor blocks.
Axes serialReductionAxes(const TensorView& tensor);

}  // namespace sinter::detail
