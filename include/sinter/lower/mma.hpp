// A sum of products whose innermost loops are one tensor-core instruction.
//
// Loops, indices and barriers are found as if each lane summed its own four results from operands
// in memory. The instruction gives the same sums if the first operand is the same all along a row
// of the tile and the second all along a column, and that is read off their index expressions.
#pragma once

#include "sinter/lower/part.hpp"

namespace sinter::detail {

/// The symbols for a place in the instruction's tile, in an Mma statement that is not yet expanded.
struct MmaTile {
  static constexpr int rows = 16, columns = 8, steps = 16, lanes = 32, results = 4;

  /// A lane's results are in the rows `rowLow + 8 * rowHigh` and the columns
  /// `2 * columnHigh + columnLow`, where the lane is `4 * rowLow + columnHigh`.
  Expr rowLow = variable(SymbolKind::Index, 0, 8), rowHigh = variable(SymbolKind::Index, 1, 2);
  Expr columnHigh = variable(SymbolKind::Index, 2, 4);
  Expr columnLow = variable(SymbolKind::Index, 3, 2);
  Expr stepLow = variable(SymbolKind::Index, 4, 8), stepHigh = variable(SymbolKind::Index, 5, 2);

  Expr row() const { return rowLow + 8 * rowHigh; }
  Expr column() const { return 2 * columnHigh + columnLow; }
  Expr step() const { return stepLow + 8 * stepHigh; }
  bool variesByRow(const Expr& expr) const {
    return dependsOn(expr, rowLow->symbol) || dependsOn(expr, rowHigh->symbol);
  }
  bool variesByColumn(const Expr& expr) const {
    return dependsOn(expr, columnHigh->symbol) || dependsOn(expr, columnLow->symbol);
  }
  static Expr at(const Expr& expr, const Expr& row, const Expr& column, const Expr& step) {
    return substitute(expr, SymbolKind::Index,
                      {floorMod(row, 8), floorDiv(row, 8), floorDiv(column, 2), floorMod(column, 2),
                       floorMod(step, 8), floorDiv(step, 8)});
  }
};

/// Whether the tensor has a reduction axis of the type Mma.
bool usesTensorCores(const Graph& graph, TensorId tensor);

/// Makes each such reduction read its two factors where they are stored, past the product and any
/// Local copies, broadcasts and permutes. It then has two operands for its one result.
void foldMmaOperands(Graph& graph);

/// The Mma statement that does `accumulate` for all of the tensor's Mma loops. Its `bounds` are
/// false only for results that do not exist, and its `predicate` for terms that must not be added.
Statement mmaStatement(const KernelPart& part, const Kernel& kernel, const LoopFrame& frame,
                       const Statement& accumulate);

}  // namespace sinter::detail
