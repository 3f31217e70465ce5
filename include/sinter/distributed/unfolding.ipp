#pragma once

#include <algorithm>
#include <utility>

#include "sinter/distributed/local_graph.hpp"
#include "sinter/distributed/unfolding.hpp"

namespace sinter::detail::sharded {
namespace unfolding {

SINTER_DECL bool isMarked(const Marks& marks, TensorId tensor) {
  const auto first = marks.axes.lower_bound({tensor.value, 0});
  return first != marks.axes.end() && first->first.first == tensor.value;
}

SINTER_DECL bool addsBias(const Graph& graph, const Operation& operation, TensorId sums) {
  if (operation.kind != OpKind::Pointwise || operation.op != Op::Add) return false;
  const TensorId bias = operation.operands[1].tensor;
  if (operation.operands[0].tensor != sums || !bias) return false;
  const std::vector<Expr> shape = graph.shape(bias);
  return shape.size() == 1 || (shape.size() == 2 && shape[0] == 1);
}

/// A product's sums, those with a bias if there is one, and their reshape. Nothing if anything else
/// can see the folded rows.
SINTER_DECL std::vector<TensorId> chainFrom(const Graph& graph, const Marks& marks, TensorId sums) {
  for (std::vector<TensorId> chain = {sums};;) {
    const TensorId last = chain.back();
    if (graph[last].uses.size() != 1 || graph.isOutput(last) || isMarked(marks, last)) return {};
    const Operation& user = graph[graph[last].uses[0]];
    chain.push_back(user.results[0]);
    if (regroups(graph, user)) return chain;
    if (!addsBias(graph, user, last)) return {};
  }
}

SINTER_DECL void giveSizes(Graph& graph, TensorId tensor, const Shape& sizes) {
  std::vector<AxisId> root;
  for (const std::int64_t size : sizes) root.push_back(graph.axes.add(axisOfSize(size)));
  graph[tensor].root = graph[tensor].logical = graph[tensor].loop = root;
}

SINTER_DECL void unfold(const SizedGraph& sized, const Marks& marks, Graph& graph, OpId product) {
  const TensorId rows = graph[product].operands[0].tensor;
  if (graph.isInput(rows) || isMarked(marks, rows)) return;
  const Operation& fold = graph[graph[rows].definition];
  if (!regroups(graph, fold) || graph.shape(rows).size() != 2) return;
  const TensorId x = fold.operands[0].tensor;
  const std::vector<TensorId> chain = chainFrom(graph, marks, graph[product].results[0]);
  Shape sizes = sized.shape(x);
  if (chain.empty() || sizes.size() <= 2 || elementCount(sizes) == 0) return;
  const int last = length(sizes) - 1;
  sizes[last] = sized.shape(chain[0]).back();
  if (sized.shape(chain.back()) != sizes || elementCount(sizes) == 0) return;

  Operation unfolded = graph[product];
  unfolded.operands[0].tensor = x;
  unfolded.operands[0].axes.resize(sizes.size());
  graph.replaceOperation(product, std::move(unfolded));
  for (const TensorId tensor : chain) giveSizes(graph, tensor, sizes);
  for (int link = 1; link < length(chain); ++link) {
    std::vector<Operand>& operands = graph[graph[chain[link]].definition].operands;
    operands[0].axes = graph.pairedOperand(chain[link - 1]).axes;
    if (operands.size() > 1) operands[1].axes.back() = {.root = last};
  }
}

}  // namespace unfolding

SINTER_DECL Graph withRowsUnfolded(const SizedGraph& sized, const Marks& marks) {
  Graph graph = sized.graph;
  graph.dropDeadUses();
  for (const TensorId tensor : graph.liveTensors()) {
    const OpId id = graph[tensor].definition;
    if (id && graph[id].call && graph[id].call->family == "matmul") {
      unfolding::unfold(sized, marks, graph, id);
    }
  }
  return graph;
}

SINTER_DECL bool hasUnfoldedRows(const Operation& operation) {
  return operation.call && operation.call->family == "matmul" &&
         operation.operands[0].axes.size() > operation.operands[1].axes.size();
}

SINTER_DECL TensorView defineFolded(Definer& definer, Operation product, DataType type) {
  Operand& left = product.operands[0];
  Shape sizes = sizesOf(definer.graph(), left.tensor);
  const std::int64_t rows = elementCount(sizes) / sizes.back();
  const std::int64_t columns = sizesOf(definer.graph(), product.operands[1].tensor).front();
  left.tensor = Access::id(reshapedTo(definer.handle(left.tensor), {rows, sizes.back()}));
  left.axes.resize(2);
  sizes[sizes.size() - 1] = columns;
  return reshapedTo(
      definer.define(std::move(product), type, {axisOfSize(rows), axisOfSize(columns)}), sizes);
}

}  // namespace sinter::detail::sharded
