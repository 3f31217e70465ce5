#pragma once

#include "sinter/analysis/trace_writer.hpp"

namespace sinter::detail {

SINTER_DECL std::vector<bool> liveNodes(const Trace& trace, const std::vector<int>& wanted) {
  std::vector<bool> live(trace.size());
  for (const int node : wanted) live[node] = true;
  for (int node = length(trace) - 1; node >= 0; --node) {
    if (!live[node]) continue;
    for (const int read : nodesReadBy(trace[node])) live[read] = true;
  }
  return live;
}

SINTER_DECL std::vector<AxisSet> axesOfNodes(const Trace& trace) {
  std::vector<AxisSet> all;
  for (const TraceNode& node : trace) {
    AxisSet axes = axesIn(node.condition);
    for (const Expr& index : node.index) axes |= axesIn(index);
    for (const TraceOperand& operand : node.operands) {
      axes |= axesIn(operand.scalar) | axesIn(operand.condition);
    }
    for (const int read : nodesReadBy(node)) axes |= all[read];
    all.push_back(node.kind == TraceNode::Kind::Reduction ? ~node.reduced : axes);
  }
  return all;
}

SINTER_DECL std::vector<AxisId> addRootAxes(Graph& graph, const std::vector<Expr>& extents,
                                            AxisSet varying, AxisSet reduced) {
  std::vector<AxisId> root;
  for (int place = 0; place < length(extents); ++place) {
    Axis axis{.extent = extents[place]};
    if (hasAxis(reduced, place)) {
      axis.kind = AxisKind::Reduction;
    } else if (!hasAxis(varying, place)) {
      axis = {.extent = 1, .kind = AxisKind::Broadcast};
    }
    root.push_back(graph.axes.add(std::move(axis)));
  }
  return root;
}

SINTER_DECL TraceWriter::TraceWriter(Graph& graph, const Graph& traced, const Trace& trace)
    : graph_(graph), traced_(traced), tensors_(trace.size()) {}

SINTER_DECL Operation TraceWriter::operationOf(const TraceNode& node) const {
  Operation operation{.op = node.op, .name = std::string(info(node.op).name)};
  if (node.kind == TraceNode::Kind::Select) {
    operation.kind = OpKind::View;
    operation.name = "select";
  } else if (node.kind == TraceNode::Kind::Reduction) {
    const Operation& original = traced_[traced_[node.source].definition];
    operation = {.kind = OpKind::Reduction, .name = original.name, .reducers = original.reducers};
  }
  for (const TraceOperand& traced : node.operands) {
    Operand operand = traced.node < 0 ? Operand{.scalar = traced.scalar}
                                      : graph_.pairedOperand(tensors_[traced.node]);
    operand.type = traced.type;
    operand.condition = traced.condition;
    operation.operands.push_back(std::move(operand));
  }
  return operation;
}

SINTER_DECL Operation TraceWriter::viewOf(TensorId source, const std::vector<Expr>& index,
                                          const Expr& condition) const {
  Operand operand{.tensor = source, .type = graph_[source].dtype, .condition = condition};
  for (const Expr& place : index) operand.axes.push_back({.index = place});
  return {.kind = OpKind::View, .name = "load", .operands = {std::move(operand)}};
}

SINTER_DECL void TraceWriter::define(const std::vector<TensorId>& results, Operation operation) {
  const int first = length(operation.operands);
  std::vector<int> nodes;
  const auto renumber = [&](Expr& expr) {
    const std::vector<Expr> used = dataIn(expr);
    if (used.empty()) return;
    expr = Rewriter::ofSymbols([&](const Symbol& symbol) -> std::optional<Expr> {
      if (symbol.kind != SymbolKind::Data) return std::nullopt;
      if (!contains(nodes, symbol.number)) nodes.push_back(symbol.number);
      const Expr& old = *std::ranges::find(used, symbol, [](const Expr& e) { return e->symbol; });
      return variable(SymbolKind::Data, first + indexOf(nodes, symbol.number), old.operand(0),
                      old->bounds.low);
    })(expr);
  };
  for (Operand& operand : operation.operands) {
    for (AxisSource& source : operand.axes) renumber(source.index);
    renumber(operand.scalar);
    renumber(operand.condition);
  }
  for (const int node : nodes) {
    operation.operands.push_back(graph_.pairedOperand(tensors_[node]));
    operation.operands.back().isIndex = true;
  }
  operation.results = results;
  graph_.addOperation(std::move(operation));
}

}  // namespace sinter::detail
