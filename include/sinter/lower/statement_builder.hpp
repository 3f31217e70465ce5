#pragma once

#include "sinter/lower/accesses.hpp"

namespace sinter::detail {

/// Turns the operands of one operation into the values that its statement reads.
class OperandReader {
 public:
  OperandReader(KernelPart& part, const LoopFrame& frame);

  /// `expr`, with the statement's indices in place of the Index symbols.
  Expr atIndices(const Expr& expr) const;
  Source value(const Operand& operand) const;
  /// What gives the Data symbols their values.
  std::vector<Let> lets() const;

 private:
  Let search(int place) const;

  KernelPart& part_;
  const LoopFrame& frame_;
  const Operation& operation_;
  std::vector<Expr> root_;
};

/// `body` inside loops of these classes, the first outermost.
Block insideLoops(const Loops& loops, const std::vector<int>& classes, Block body);
/// The classes of a tensor's Vectorize, Group, Bulk and Mma axes.
std::vector<int> laneLoops(const KernelPart& part, TensorId tensor);
/// False in the blocks that do not hold what a tensor is computed from.
Expr lastBlockPredicate(const KernelPart& part, TensorId tensor);

/// Decides which grid reductions can leave their result in one block, so that no block waits.
void chooseLastBlocks(KernelPart& part);
/// Fills in the statements of the reduction whose first result is `tensor`.
void buildReduction(KernelPart& part, Kernel& kernel, TensorId tensor, bool approximate,
                    Placement& placement);

}  // namespace sinter::detail
