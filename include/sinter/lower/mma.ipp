#pragma once

#include <array>
#include <map>

#include "sinter/lower/mma.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace tensor_cores {

inline constexpr std::string_view layoutFix =
    "end its loops with 16 of an M axis, 8 of an N axis and 16 of a K axis, and call "
    "scheduleMmaTile on it";

[[noreturn]] SINTER_DECL void refuse(const Graph& graph, TensorId tensor, std::string_view cause,
                                     std::string_view fix) {
  refuseLowering(graph, tensor, concat("the MMA ", quoted(graph, tensor), " ", cause), fix);
}

/// Whether the tensor is in registers, and has an operation's results as they are or reordered.
SINTER_DECL bool canSkip(const Graph& graph, TensorId tensor) {
  if (!tensor || graph.isInput(tensor) || graph[tensor].memory != MemoryType::Local) return false;
  const TensorNode& node = graph[tensor];
  const Operation& operation = graph[node.definition];
  const auto isPlain = [](const Operand& operand) {
    return operand.tensor && std::ranges::all_of(operand.axes, [](const AxisSource& source) {
             return source.isPaired() || source.index.constant();
           });
  };
  return operation.kind == OpKind::Pointwise && std::ranges::all_of(operation.operands, isPlain) &&
         std::ranges::is_permutation(node.root, node.logical);
}

/// Operand `place` of the definition of what `reader` reads, over the axes that `reader` is over.
SINTER_DECL Operand through(const Graph& graph, const Operand& reader, int place) {
  const TensorNode& node = graph[reader.tensor];
  Operand operand = graph[node.definition].operands[place];
  for (AxisSource& source : operand.axes) {
    if (source.isPaired()) source = reader.axes[indexOf(node.logical, node.root[source.root])];
  }
  return operand;
}

SINTER_DECL bool keepsValues(const Graph& graph, TensorId tensor) {
  const Operation& operation = graph[graph[tensor].definition];
  if (operation.op != Op::Copy && operation.op != Op::Cast) return false;
  const DataType from = graph[operation.operands[0].tensor].dtype;
  const auto holds = [&](DataType type) { return type == from || type == computeType(from); };
  return holds(operation.operands[0].type) && holds(graph[tensor].dtype);
}

/// Whether the operand has elements of its own along a root axis of its reader.
SINTER_DECL bool hasAxis(const Graph& graph, const Operand& operand, int root) {
  const std::vector<AxisId> axes = graph.visibleAxes(operand.tensor);
  for (int k = 0; k < length(axes); ++k) {
    if (operand.axes[k].root == root && !graph[axes[k]].isBroadcast()) return true;
  }
  return false;
}

SINTER_DECL void checkFactors(const Graph& graph, TensorId tensor,
                              const std::vector<Operand>& factors) {
  const DataType type = graph[factors[0].tensor].dtype;
  for (const Operand& factor : factors) {
    const std::string name = quoted(graph, factor.tensor);
    const DataType own = graph[factor.tensor].dtype;
    if (own != type || (type != DataType::Float16 && type != DataType::BFloat16)) {
      refuse(graph, tensor, concat("multiplies ", name, ", which is ", toString(own)),
             "cast both operands to Float16, or both to BFloat16");
    }
    if (graph[factor.tensor].memory == MemoryType::Local) {
      refuseLowering(graph, factor.tensor,
                     concat(name, " is Local, but the lanes of the MMA ", quoted(graph, tensor),
                            " share its elements"),
                     "call setMemoryType(MemoryType::Shared) on it");
    }
    const std::vector<AxisId>& root = graph[tensor].root;
    for (int place = 0; place < length(root); ++place) {
      const auto reduces = [&](AxisId axis) {
        return graph[axis].isReduction() && !graph.sourcesIn({root[place]}, {axis}).empty();
      };
      if (std::ranges::none_of(graph[tensor].loop, reduces) || hasAxis(graph, factor, place))
        continue;
      refuse(graph, tensor, concat("sums over its root axis ", place, ", which ", name, " lacks"),
             "give both operands every K axis, and sum over any other axis before the MMA");
    }
  }
}

SINTER_DECL void fold(Graph& graph, TensorId tensor) {
  const OpId id = graph[tensor].definition;
  Operation sum = graph[id];
  Operand product = sum.operands[0];
  while (canSkip(graph, product.tensor) && keepsValues(graph, product.tensor)) {
    product = through(graph, product, 0);
  }
  const auto isWide = [](const Operand& operand) { return operand.type == DataType::Float32; };
  const auto multiplies = [&](const Operation& operation) {
    return operation.op == Op::Mul && std::ranges::all_of(operation.operands, isWide);
  };
  if (sum.reducers != std::vector{Reducer::Sum} || !isWide(sum.operands[0]) ||
      !canSkip(graph, product.tensor) || graph[product.tensor].dtype != DataType::Float32 ||
      !multiplies(graph[graph[product.tensor].definition])) {
    const auto isStep = [&](AxisId axis) {
      return graph[axis].isReduction() && graph[axis].parallel == ParallelType::Mma;
    };
    refuseLowering(
        graph, tensor,
        concat(axisName(graph, tensor, *std::ranges::find_if(graph[tensor].loop, isStep)),
               " is Mma, but the tensor is not one sum of a Local Float32 product"),
        "define it with mma(), leave the product Local, and name this axis in any rFactor");
  }
  sum.operands = {through(graph, product, 0), through(graph, product, 1)};
  for (Operand& factor : sum.operands) {
    while (canSkip(graph, factor.tensor) && keepsValues(graph, factor.tensor)) {
      factor = through(graph, factor, 0);
    }
    factor.type = graph[factor.tensor].dtype;
  }
  checkFactors(graph, tensor, sum.operands);
  graph.replaceOperation(id, std::move(sum));
}

class StatementBuilder {
 public:
  StatementBuilder(const KernelPart& part, const Kernel& kernel, const LoopFrame& frame)
      : part_(part), graph_(part.graph), kernel_(kernel), frame_(frame), tensor_(frame.tensor()) {}

  Statement build(const Statement& accumulate) {
    checkLane();
    Statement made{.kind = StatementKind::Mma,
                   .operands = accumulate.operands,
                   .dtype = accumulate.operands[0].dtype};
    bindLoops(AxisKind::Iteration, MmaTile::results, 2 * tile_.rowHigh + tile_.columnLow);
    for (int result = 0; result < MmaTile::results; ++result) {
      const Element& sum = accumulate.results[0];
      made.results.push_back(
          {sum.buffer, MmaTile::at(inTile(sum.index), result / 2 * 8, result % 2, 0)});
    }
    bindLoops(AxisKind::Reduction, MmaTile::steps, tile_.step());
    values_[{SymbolKind::Thread, 0}] = 4 * tile_.rowLow + tile_.columnHigh;

    for (int k = 0; k < 2; ++k) placeOperand(made.operands[k], factor(k).tensor);
    const int first = rowOperand();
    if (first == 1) std::swap(made.operands[0], made.operands[1]);
    if (tile_.variesByColumn(made.operands[0].element.index)) refuseStorage(first);
    if (tile_.variesByRow(made.operands[1].element.index)) refuseStorage(1 - first);

    const std::vector<Expr> exists = conjuncts(part_.frames.at(tensor_).bounds());
    for (const Expr& bound : conjuncts(allOf({accumulate.bounds, accumulate.predicate}))) {
      Expr& guard = contains(exists, bound) ? made.bounds : made.predicate;
      guard = allOf({guard, inTile(bound)});
    }
    return made;
  }

 private:
  const Operand& factor(int place) const { return part_.definitionOf(tensor_).operands[place]; }

  void checkLane() const {
    const Loops& loops = *part_.loops;
    const auto isLane = [&](AxisId axis) {
      return graph_[axis].kind == AxisKind::Iteration && loops[axis].type == ParallelType::TIDx &&
             loops[axis].extent == MmaTile::lanes;
    };
    if (std::ranges::none_of(graph_[tensor_].loop, isLane)) {
      refuse(graph_, tensor_, "has no iteration axis of 32 that is TIDx, for the warp's lanes",
             layoutFix);
    }
    for (const LoopClass& loop : loops.classes) {
      if (loop.idle || loop.type != ParallelType::TIDx) continue;
      if (loop.extent->bounds.high <= MmaTile::lanes) continue;
      refuse(graph_, tensor_,
             concat("needs TIDx to be one warp, but ", axisName(graph_, loop.tensor, loop.axis),
                    " is TIDx and may be longer than 32"),
             "split that axis by 32, and bind its outer part to TIDy or TIDz");
    }
  }

  /// Makes the Mma loops of one kind the digits of `place`, which runs over `count`.
  void bindLoops(AxisKind kind, int count, const Expr& place) {
    std::int64_t stride = 1;
    const std::vector<AxisId>& axes = graph_[tensor_].loop;
    for (auto axis = axes.rbegin(); axis != axes.rend() && stride <= count; ++axis) {
      const LoopClass& loop = (*part_.loops)[*axis];
      if (graph_[*axis].kind != kind || !loop.isLanes()) continue;
      const std::int64_t extent = loop.extent.constant().value_or(0);
      if (loop.type != ParallelType::Mma || extent < 1 || extent > count) {
        refuse(graph_, tensor_,
               concat("has no place in its tile for its axis ", indexOf(axes, *axis), ", which is ",
                      toString(loop.type)),
               layoutFix);
      }
      values_[{SymbolKind::Loop, loop.number}] = floorMod(floorDiv(place, stride), extent);
      stride *= extent;
    }
    if (stride == count) return;
    refuse(graph_, tensor_,
           concat("has ", kind == AxisKind::Reduction ? "reduction" : "iteration",
                  " axes of the type Mma whose extents do not multiply to ", count),
           layoutFix);
  }

  Expr inTile(const Expr& expr) const {
    return Rewriter::ofSymbols([&](const Symbol& symbol) {
      const auto found = values_.find(symbol);
      return found == values_.end() ? std::nullopt : std::optional(found->second);
    })(expr);
  }

  void placeOperand(Source& operand, TensorId tensor) const {
    if (kernel_.buffers[operand.element.buffer].type != operand.dtype) {
      refuse(graph_, tensor_,
             concat("reads ", quoted(graph_, tensor), ", which as a reduction is kept in Float32"),
             "reduce in Float32, and give the MMA a cast of the result");
    }
    operand.element.index = inTile(operand.element.index);
    // A lane loads for the whole warp.
    if (!graph_.isInput(tensor))
      operand.element.reach = std::max(operand.element.reach, Reach::Block);
  }

  /// The operand that the tile's rows belong to. Its columns must belong to the other.
  int rowOperand() const {
    const std::vector<AxisId>& root = graph_[tensor_].root;
    std::array<int, 2> alongRows = {-1, -1};  // by operand: a root axis
    std::array<int, 2> alongColumns = {-1, -1};
    for (int place = 0; place < length(root); ++place) {
      const Expr index = inTile(frame_.index(root[place]));
      const bool byRow = tile_.variesByRow(index);
      const bool byColumn = tile_.variesByColumn(index);
      const std::array has = {hasAxis(graph_, factor(0), place), hasAxis(graph_, factor(1), place)};
      if (has[0] == has[1] && (byRow || byColumn)) {
        refuse(graph_, tensor_,
               concat("cuts its tile's ", byRow ? "rows" : "columns", " from its root axis ", place,
                      ", which ", has[0] ? "both operands have" : "neither operand has"),
               "cut the rows from an axis that only one operand has, and the columns from one that "
               "only the other has");
      }
      if (byRow) alongRows[has[0] ? 0 : 1] = place;
      if (byColumn) alongColumns[has[0] ? 0 : 1] = place;
    }
    if (alongColumns[0] < 0 && alongRows[1] < 0) return 0;
    if (alongColumns[1] < 0 && alongRows[0] < 0) return 1;
    const int culprit = alongRows[0] >= 0 && alongColumns[0] >= 0 ? 0 : 1;
    if (alongRows[culprit] < 0 || alongColumns[culprit] < 0) {
      const std::array<int, 2>& mixed = alongRows[0] >= 0 ? alongRows : alongColumns;
      refuse(graph_, tensor_,
             concat("cuts one side of its tile from both operands, along its root axes ", mixed[0],
                    " and ", mixed[1]),
             layoutFix);
    }
    refuse(graph_, tensor_,
           concat("has ", quoted(graph_, factor(culprit).tensor),
                  " vary both by the tile's row, along root axis ", alongRows[culprit],
                  ", and by its column, along root axis ", alongColumns[culprit]),
           layoutFix);
  }

  [[noreturn]] void refuseStorage(int place) const {
    refuse(graph_, tensor_,
           concat("finds a copy of ", quoted(graph_, factor(place).tensor),
                  " for each lane, as inlining merges an axis that it lacks into its loops"),
           "inline it left of the axes that the tile is cut from");
  }

  const KernelPart& part_;
  const Graph& graph_;
  const Kernel& kernel_;
  const LoopFrame& frame_;
  TensorId tensor_;
  MmaTile tile_;
  std::map<Symbol, Expr> values_;
};

}  // namespace tensor_cores

SINTER_DECL bool usesTensorCores(const Graph& graph, TensorId tensor) {
  return std::ranges::any_of(graph[tensor].loop, [&](AxisId axis) {
    return graph[axis].isReduction() && graph[axis].parallel == ParallelType::Mma;
  });
}

SINTER_DECL void foldMmaOperands(Graph& graph) {
  for (const TensorId tensor : graph.liveTensors()) {
    if (usesTensorCores(graph, tensor)) tensor_cores::fold(graph, tensor);
  }
}

SINTER_DECL Statement mmaStatement(const KernelPart& part, const Kernel& kernel,
                                   const LoopFrame& frame, const Statement& accumulate) {
  return tensor_cores::StatementBuilder(part, kernel, frame).build(accumulate);
}

}  // namespace sinter::detail
