#pragma once

#include "sinter/analysis/trace_writer.hpp"
#include "sinter/segment/last_writer.hpp"

namespace sinter::detail {
namespace last_writer {

/// Up to so many indices, looking ahead in the scatter itself is cheaper than another launch.
inline constexpr int mostComparedInline = 16;

SINTER_DECL Operand tensorAt(TensorId tensor, DataType type, const Expr& index,
                             const Expr& condition = 1) {
  return {.tensor = tensor, .axes = {{.index = index}}, .type = type, .condition = condition};
}

SINTER_DECL TensorId add(Graph& graph, DataType type, const std::vector<Expr>& extents,
                         Operation operation, AxisSet reduced = 0) {
  const TensorId result = graph.addTensor(type, addRootAxes(graph, extents, ~AxisSet{0}, reduced));
  operation.results = {result};
  graph.addOperation(std::move(operation));
  return result;
}

/// Whether the index at `later` exists, lies after the one at `place`, and equals it.
SINTER_DECL TensorId addRepeats(Graph& graph, TensorId indices, const std::vector<Expr>& extents,
                                const Expr& place, const Expr& later) {
  constexpr DataType wide = DataType::Int64;
  // Any of these tensors may be stored whole, so the read has a condition of its own.
  const Expr exists = less(later, extents[0]);
  const TensorId ahead =
      add(graph, wide, extents,
          {.kind = OpKind::View, .operands = {tensorAt(indices, wide, later, exists)}});
  const TensorId equals = add(
      graph, DataType::Bool, extents,
      {.op = Op::Equal, .operands = {tensorAt(indices, wide, place), graph.pairedOperand(ahead)}});
  Operand masked = graph.pairedOperand(equals);
  masked.condition = allOf({less(place, later), exists});
  return add(graph, DataType::Bool, extents, {.kind = OpKind::View, .operands = {masked}});
}

SINTER_DECL TensorId addSuperseded(Graph& graph, TensorId indices, const Expr& count,
                                   Facts& facts) {
  const std::vector<Expr> index = indicesOf({count, count});
  if (!facts.holds(lessEqual(count, mostComparedInline))) {
    const TensorId repeats = addRepeats(graph, indices, {count, count}, index[0], index[1]);
    return add(graph, DataType::Bool, {count, count},
               {.kind = OpKind::Reduction,
                .name = "any",
                .operands = {graph.pairedOperand(repeats)},
                .reducers = {Reducer::Any}},
               axisBit(1));
  }
  TensorId any = addRepeats(graph, indices, {count}, index[0], index[0] + 1);
  for (int step = 2; step < count.constant().value_or(mostComparedInline); ++step) {
    const TensorId repeats = addRepeats(graph, indices, {count}, index[0], index[0] + step);
    any = add(graph, DataType::Bool, {count},
              {.op = Op::LogicalOr,
               .operands = {graph.pairedOperand(any), graph.pairedOperand(repeats)}});
  }
  return any;
}

}  // namespace last_writer

SINTER_DECL TensorId addLastWriters(Graph& graph, TensorId indices, const Expr& extent,
                                    Facts& facts) {
  constexpr DataType wide = DataType::Int64;
  const Expr count = graph.shape(indices)[0];
  const TensorId checked =
      last_writer::add(graph, wide, {count},
                       {.op = Op::CheckIndex,
                        .operands = {last_writer::tensorAt(indices, wide, indicesOf({count})[0]),
                                     {.scalar = extent, .type = wide},
                                     {.scalar = 1, .type = DataType::Bool}}});
  if (count == 1) return checked;
  const TensorId superseded = last_writer::addSuperseded(graph, indices, count, facts);
  return last_writer::add(graph, wide, {count},
                          {.op = Op::Where,
                           .operands = {graph.pairedOperand(superseded),
                                        {.scalar = -1, .type = wide},
                                        graph.pairedOperand(checked)}});
}

}  // namespace sinter::detail
