#pragma once

#include <algorithm>

#include "sinter/analysis/trace_writer.hpp"
#include "sinter/analysis/visible_axes.hpp"
#include "sinter/schedule/push_views.hpp"

namespace sinter::detail {
namespace push_views {

/// Recomputation may multiply the size of a graph by this much.
inline constexpr int growth = 16;

SINTER_DECL int stepBudget(const Graph& graph) { return 1024 + growth * graph.tensors.size(); }

/// The root axis whose symbol `index` is, if that axis is as long as `axis`; else -1.
SINTER_DECL int pairedRoot(const Expr& index, const Axis& axis) {
  const bool bare = index.kind() == ExprKind::Symbol && index->symbol.kind == SymbolKind::Index;
  return bare && index.operand(0) == axis.extent ? index->symbol.number : -1;
}

/// Sources that pair whatever they can, each root axis once.
SINTER_DECL std::vector<AxisSource> sourcesFor(const Graph& graph, TensorId tensor,
                                               const std::vector<Expr>& index) {
  const std::vector<AxisId> axes = graph.visibleAxes(tensor);
  std::vector<AxisSource> sources;
  std::vector<int> taken;
  for (int axis = 0; axis < length(axes); ++axis) {
    const int root = pairedRoot(index[axis], graph[axes[axis]]);
    if (root < 0 || contains(taken, root)) {
      sources.push_back({.index = index[axis]});
    } else {
      sources.push_back({.root = root});
      taken.push_back(root);
    }
  }
  return sources;
}

SINTER_DECL bool isInMemory(const Graph& graph, TensorId tensor) {
  return graph.isInput(tensor) || graph[tensor].memory != MemoryType::Local;
}

/// Every index into an empty table is a fault, whose check a trace would drop.
SINTER_DECL bool looksUpNothing(const Graph& graph, TensorId tensor) {
  const Operation& operation = graph[graph[tensor].definition];
  return operation.kind == OpKind::View && operation.operands.back().isIndex &&
         operation.operands[0].condition == 0;
}

SINTER_DECL bool needsRecomputing(const Graph& graph, const Operand& operand) {
  return operand.tensor && !isInMemory(graph, operand.tensor) &&
         !isPaired(graph, operand.tensor, operand.axes);
}

/// A tensor with the domain of `view`, inlined into it as far as its vector.
SINTER_DECL TensorId addHelper(Graph& graph, TensorId view, DataType dtype) {
  const TensorId helper = graph.addTensorLike(view, Graph::DomainCopy::Whole);
  const std::vector<AxisId> loop = graph[helper].loop;
  graph[helper].dtype = dtype;
  graph[helper].computeAt = length(loop);
  for (int place = length(loop) - 1; place >= 0; --place) {
    if (graph[loop[place]].parallel != ParallelType::Vectorize) continue;
    graph[loop[place]].parallel = ParallelType::Serial;
    graph[helper].computeAt = place;
  }
  return helper;
}

SINTER_DECL void recompute(Graph& graph, TensorId view, int budget) {
  std::vector<Expr> extents;
  for (const AxisId axis : graph[view].root) extents.push_back(graph[axis].extent);
  if (graph[view].root != graph[view].logical || looksUpNothing(graph, view)) return;
  const auto isLoaded = [&](TensorId tensor, const std::vector<Expr>& index) {
    return tensor != view && (isInMemory(graph, tensor) || looksUpNothing(graph, tensor) ||
                              isPaired(graph, tensor, sourcesFor(graph, tensor, index)));
  };
  Tracer tracer(graph, extents, nullptr, {.isLoaded = isLoaded, .mostSteps = budget});
  const std::optional<int> result = tracer.trace(view, indicesOf(extents));
  if (!result) return;

  const Trace& trace = tracer.nodes();
  const std::vector<bool> live = liveNodes(trace, {*result});
  TraceWriter writer(graph, graph, trace);
  graph.replaceOperation(graph[view].definition, {});
  for (int place = 0; place <= *result; ++place) {
    if (!live[place]) continue;
    const TraceNode& node = trace[place];
    const TensorId tensor = place == *result ? view : addHelper(graph, view, node.dtype);
    writer.bind(place, tensor);
    if (node.kind != TraceNode::Kind::Load) {
      writer.define({tensor}, writer.operationOf(node));
      continue;
    }
    Operation load = writer.viewOf(node.source, node.index, node.condition);
    load.operands[0].axes = sourcesFor(graph, node.source, node.index);
    writer.define({tensor}, std::move(load));
  }
}

SINTER_DECL std::vector<TensorId> resultsOf(const Graph& graph) {
  std::vector<TensorId> results;
  const auto add = [&](TensorId tensor) {
    if (!graph.isInput(tensor) && !contains(results, tensor)) results.push_back(tensor);
  };
  for (const TensorId output : graph.outputs) add(output);
  for (const Update& update : graph.updates) add(update.value);
  return results;
}

/// Makes `result` a copy of `value`, with its visible axes as its root.
SINTER_DECL void redefine(Graph& graph, TensorId result, TensorId value) {
  std::vector<AxisId> root;
  for (const AxisId old : graph.visibleAxes(result)) {
    Axis axis = graph[old];
    axis.definition = {};
    root.push_back(graph.axes.add(std::move(axis)));
  }
  graph[result].root = graph[result].logical = graph[result].loop = root;
  graph.replaceOperation(
      graph[result].definition,
      {.name = "copy", .operands = {graph.pairedOperand(value)}, .results = {result}});
}

}  // namespace push_views

SINTER_DECL void recomputeViewOperands(Graph& graph) {
  const int budget = push_views::stepBudget(graph);
  const std::vector<TensorId> order = graph.liveTensors();
  std::vector<bool> needed(graph.tensors.size());
  bool changed = false;
  // Consumers first, so that a View that only feeds another is never rewritten.
  for (int place = length(order) - 1; place >= 0; --place) {
    const TensorId tensor = order[place];
    if (graph.isInput(tensor) || (changed && !needed[tensor.value] && !graph.isOutput(tensor))) {
      continue;
    }
    const int firstNew = graph.tensors.size();
    const Operation& operation = graph[graph[tensor].definition];
    const auto reachesOut = [&](const Operand& operand) {
      return push_views::needsRecomputing(graph, operand);
    };
    if (operation.kind == OpKind::View && std::ranges::any_of(operation.operands, reachesOut)) {
      push_views::recompute(graph, tensor, budget);
      changed = true;
    }
    needed.resize(graph.tensors.size());
    for (const TensorId producer : graph.producers(tensor)) needed[producer.value] = true;
    for (int added = firstNew; added < graph.tensors.size(); ++added) {
      for (const TensorId producer : graph.producers({added})) needed[producer.value] = true;
    }
  }
  if (changed) graph.dropDeadUses();
}

SINTER_DECL bool pushViewsToLoads(Graph& graph) {
  const std::vector<TensorId> results = push_views::resultsOf(graph);
  if (results.empty()) return false;
  const std::vector<Expr> extents = storedExtents(graph, results[0]);
  const auto never = [](TensorId, const std::vector<Expr>&) { return false; };
  Tracer tracer(graph, extents, nullptr,
                {.isLoaded = never, .mostSteps = push_views::stepBudget(graph)});
  std::vector<int> wanted;
  for (const TensorId result : results) {
    if (storedExtents(graph, result) != extents) return false;
    const std::optional<int> node = tracer.trace(result, indicesOf(extents));
    if (!node) return false;
    wanted.push_back(*node);
  }

  const Trace& trace = tracer.nodes();
  const std::vector<bool> live = liveNodes(trace, wanted);
  const std::vector<AxisSet> axes = axesOfNodes(trace);
  TraceWriter writer(graph, graph, trace);
  for (int place = 0; place < length(trace); ++place) {
    if (!live[place]) continue;
    const TraceNode& node = trace[place];
    const TensorId tensor = graph.addTensor(node.dtype, addRootAxes(graph, extents, axes[place]));
    writer.bind(place, tensor);
    writer.define({tensor}, node.kind == TraceNode::Kind::Load
                                ? writer.viewOf(node.source, node.index, node.condition)
                                : writer.operationOf(node));
  }
  for (int place = 0; place < length(results); ++place) {
    push_views::redefine(graph, results[place], writer.tensorOf(wanted[place]));
  }
  graph.dropDeadUses();
  return true;
}

}  // namespace sinter::detail
