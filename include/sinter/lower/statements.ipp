#pragma once

#include "sinter/analysis/accuracy.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/lower/statement_builder.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace statements {

/// By tensor: whether its value is only ever copied on into memory of its own narrow type, which
/// rounds it. A cast to such a tensor need not round as well.
SINTER_DECL std::vector<bool> roundedWhenStored(const KernelPart& part, const Kernel& kernel) {
  std::vector<bool> rounded(part.graph.tensors.size());
  for (auto tensor = part.tensors.rbegin(); tensor != part.tensors.rend(); ++tensor) {
    const TensorNode& node = part.graph[*tensor];
    if (!isNarrowFloat(node.dtype) || !part.isNeeded(*tensor)) continue;
    const auto passesOn = [&](TensorId consumer) {
      const Operation& use = part.definitionOf(consumer);
      return (use.isCopy() || use.kind == OpKind::View || use.kind == OpKind::Scatter) &&
             part.graph[consumer].dtype == node.dtype && rounded[consumer.value];
    };
    rounded[tensor->value] =
        kernel.buffers[part.storage[tensor->value].buffer].type == node.dtype ||
        std::ranges::all_of(part.graph.consumers(*tensor), passesOn);
  }
  return rounded;
}

/// By tensor: a narrow float type that has every value that the tensor holds, if one is known.
using ExactTypes = std::vector<std::optional<DataType>>;

/// Whether the operation is a cast between floating types that would change no value.
SINTER_DECL bool castsExactly(const Graph& graph, const Operation& operation,
                              const ExactTypes& exact) {
  if (operation.kind != OpKind::Pointwise || operation.op != Op::Cast) return false;
  const TensorId source = operation.operands[0].tensor;
  const DataType type = graph[operation.results[0]].dtype;
  if (!source || !exact[source.value] || operation.operands[0].type != graph[source].dtype)
    return false;
  const DataTypeInfo& from = info(*exact[source.value]);
  return from.exponentBits <= info(type).exponentBits &&
         from.fractionBits <= info(type).fractionBits;
}

SINTER_DECL ExactTypes exactTypes(const KernelPart& part, const Kernel& kernel) {
  ExactTypes exact(part.graph.tensors.size());
  for (const TensorId tensor : part.tensors) {
    const DataType type = part.graph[tensor].dtype;
    const BufferId buffer = part.storage[tensor.value].buffer;
    const bool isNarrow = isNarrowFloat(type);
    if (isNarrow && buffer && kernel.buffers[buffer].type == type) exact[tensor.value] = type;
    if (part.graph.isInput(tensor)) continue;
    const Operation& operation = part.definitionOf(tensor);
    if (operation.kind != OpKind::Pointwise) continue;
    const Operand& first = operation.operands[0];
    const bool copies = operation.isCopy() && first.tensor && first.type == type &&
                        part.graph[first.tensor].dtype == type && exact[first.tensor.value];
    if (copies || castsExactly(part.graph, operation, exact)) {
      exact[tensor.value] = exact[first.tensor.value];
    } else if (isNarrow && operation.op == Op::Cast) {
      // One that roundedWhenStored spares has no reader before it is stored.
      exact[tensor.value] = type;
    }
  }
  return exact;
}

SINTER_DECL Source zeroOf(DataType dtype) {
  Source zero;
  zero.dtype = zero.as = dtype;
  return zero;
}

SINTER_DECL Statement copyInto(const Element& result, DataType dtype, Source value) {
  return {.results = {result}, .operands = {std::move(value)}, .dtype = dtype};
}

/// The statement of any operation but a reduction, with no guards.
SINTER_DECL Statement unguarded(KernelPart& part, TensorId tensor) {
  const Operation& operation = part.definitionOf(tensor);
  const OperandReader reader(part, part.frames.at(tensor));
  const Element result = resultAccess(part, tensor);
  const DataType dtype = part.graph[tensor].dtype;
  Statement statement = conditional({});
  const auto choose = [&](const Expr& condition, Source value) {
    statement.branches.push_back({condition, {copyInto(result, dtype, std::move(value))}});
  };
  switch (operation.kind) {
    case OpKind::Custom:
    case OpKind::Template:
    case OpKind::HookArgument:
      internalError("a custom kernel or a template is launched, never lowered");
    case OpKind::View:
      for (const Operand& operand : operation.operands) {
        if (!operand.isIndex) choose(reader.atIndices(operand.condition), reader.value(operand));
      }
      choose(1, zeroOf(dtype));
      break;
    case OpKind::IndexCopy: {
      const Operand& rows = operation.operands[1];
      choose(lessEqual(0, variable(SymbolKind::Data, 2,
                                   part.graph.shape(rows.tensor)[operation.axis], -1)),
             reader.value(rows));
      choose(1, reader.value(operation.operands[0]));
      break;
    }
    case OpKind::Scatter:
      choose(lessEqual(0, scatterIndex(operation)), reader.value(operation.operands[0]));
      break;
    default:
      statement = {.results = {result}, .op = operation.op, .dtype = dtype};
      for (const Operand& operand : operation.operands) {
        if (!operand.isIndex) statement.operands.push_back(reader.value(operand));
      }
  }
  statement.lets = reader.lets();
  return statement;
}

}  // namespace statements

SINTER_DECL OperandReader::OperandReader(KernelPart& part, const LoopFrame& frame)
    : part_(part), frame_(frame), operation_(part.definitionOf(frame.tensor())) {
  for (const AxisId axis : part.graph[frame.tensor()].root) root_.push_back(frame.index(axis));
}

SINTER_DECL Expr OperandReader::atIndices(const Expr& expr) const {
  return substitute(expr, SymbolKind::Index, root_);
}

SINTER_DECL Source OperandReader::value(const Operand& operand) const {
  if (!operand.tensor) {
    return {.scalar = atIndices(operand.scalar), .dtype = operand.type, .as = operand.type};
  }
  std::vector<Expr> indices;
  for (const AxisSource& source : operand.axes) {
    indices.push_back(source.isPaired() ? root_[source.root] : atIndices(source.index));
  }
  return {.element = operandAccess(part_, frame_, operand.tensor, indices),
          .dtype = part_.graph[operand.tensor].dtype,
          .as = operand.type};
}

SINTER_DECL std::vector<Let> OperandReader::lets() const {
  std::vector<Let> all;
  for (int place = 0; place < length(operation_.operands); ++place) {
    const Operand& operand = operation_.operands[place];
    if (!operand.isIndex) continue;
    // Only the variable's name matters here; each use carries its own bounds.
    all.push_back(operation_.kind == OpKind::IndexCopy
                      ? search(place)
                      : Let{variable(SymbolKind::Data, place, 2), value(operand)});
  }
  return all;
}

SINTER_DECL Let OperandReader::search(int place) const {
  const Graph& graph = part_.graph;
  const TensorId indices = operation_.operands[place].tensor;
  if (!graph.isInput(indices)) {
    refuseLowering(graph, frame_.tensor(),
                   concat("every thread of ", quoted(graph, frame_.tensor()), " searches all of ",
                          quoted(graph, indices), ", which must therefore be an input"),
                   "pass the indices as they are, with no cache, or leave the fusion unscheduled");
  }
  const Layout& layout = part_.storage[indices.value].layout;
  const DataType dtype = graph[indices].dtype;
  const bool repeats = graph[graph.visibleAxes(indices)[0]].isBroadcast();
  return {variable(SymbolKind::Data, place, 2),
          {.element = {part_.storage[indices.value].buffer, layout.offset},
           .dtype = dtype,
           .as = dtype},
          Let::Search{.count = graph.shape(indices)[0],
                      .stride = repeats ? 0 : layout.strides[0],
                      .wanted = root_[operation_.axis],
                      .extent = graph[graph[frame_.tensor()].root[operation_.axis]].size()}};
}

SINTER_DECL Block insideLoops(const Loops& loops, const std::vector<int>& classes, Block body) {
  for (auto place = classes.rbegin(); place != classes.rend(); ++place) {
    const LoopClass& loop = loops.classes[*place];
    Statement around =
        loopOver(loop.number, loop.variable, loop.extent, loop.type, std::move(body));
    body = {};
    body.push_back(std::move(around));
  }
  return body;
}

SINTER_DECL std::vector<int> laneLoops(const KernelPart& part, TensorId tensor) {
  std::vector<int> lanes;
  for (const AxisId axis : part.graph[tensor].loop) {
    if ((*part.loops)[axis].isLanes() && !part.graph[axis].isBroadcast()) {
      lanes.push_back(part.loops->classOf(axis));
    }
  }
  return lanes;
}

SINTER_DECL Expr lastBlockPredicate(const KernelPart& part, TensorId tensor) {
  const auto found = part.lastBlocks.find(tensor);
  return found == part.lastBlocks.end() ? 1 : negation(equal(found->second.flag, 0));
}

SINTER_DECL void buildStatements(KernelPart& part, Kernel& kernel) {
  chooseLastBlocks(part);
  const std::vector<bool> approximate = mayApproximate(part.graph);
  const std::vector<bool> rounded = statements::roundedWhenStored(part, kernel);
  const statements::ExactTypes exact = statements::exactTypes(part, kernel);
  for (const TensorId tensor : part.tensors) {
    if (!part.leads(tensor)) continue;
    const Operation& operation = part.definitionOf(tensor);
    Placement placement{.operation = part.graph[tensor].definition,
                        .nest = part.loops->nestOf(tensor)};
    for (const TensorId result : operation.results) {
      const Allocation& storage = part.storage[result.value];
      if (part.graph[result].memory != MemoryType::Local || !storage.buffer) continue;
      placement.surrounds.push_back(
          {storage.depth, {{.kind = StatementKind::Declare, .results = {{storage.buffer}}}}});
    }
    if (operation.kind == OpKind::Reduction) {
      buildReduction(part, kernel, tensor, approximate[tensor.value], placement);
    } else {
      const LoopFrame& frame = part.frames.at(tensor);
      Statement statement = statements::unguarded(part, tensor);
      statement.bounds = frame.bounds();
      statement.predicate = allOf(
          {frame.withinLaunch(), writerPredicate(part, tensor), lastBlockPredicate(part, tensor)});
      statement.approximate = approximate[tensor.value];
      if ((statement.op == Op::Cast && rounded[tensor.value]) ||
          statements::castsExactly(part.graph, operation, exact)) {
        statement.dtype = computeType(statement.dtype);
      }
      const std::vector<int> lanes = laneLoops(part, tensor);
      for (const int place : lanes) {
        if (part.loops->classes[place].type != ParallelType::Group) continue;
        refuseLowering(part.graph, tensor,
                       concat(quoted(part.graph, tensor), " has a Group axis, but is no reduction"),
                       "use Unroll here, and Group on the grid reduction alone");
      }
      placement.statements = insideLoops(*part.loops, lanes, {std::move(statement)});
      placement.statements[0].vectorMode = part.graph[tensor].vectorMode;
    }
    part.placements.push_back(std::move(placement));
  }
}

}  // namespace sinter::detail
