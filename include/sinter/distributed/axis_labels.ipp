#pragma once

#include <algorithm>
#include <numeric>

#include "sinter/distributed/axis_labels.hpp"
#include "sinter/ir/attention_call.hpp"

namespace sinter::detail::sharded {
namespace labelling {

/// An axis becomes the one before which as many elements lie.
SINTER_DECL void labelReshape(const Shape& from, const Shape& to, AxisLabels& labels) {
  labels.grains.assign(from.size(), 1);
  std::int64_t before = 1;
  for (int axis = 0; axis < length(from) && elementCount(from) > 0; before *= from[axis++]) {
    std::int64_t passed = 1;
    for (int made = 0; made < length(to); passed *= to[made++]) {
      if (passed != before || from[axis] == 1 || to[made] == 1) continue;
      labels.operands[0][axis] = labels.results[0][made] = axis;
      labels.grains[axis] = std::gcd(from[axis], to[made]);
    }
  }
}

SINTER_DECL void labelAttention(const std::vector<Shape>& operands,
                                const std::vector<Shape>& results, AxisLabels& labels) {
  // Batches and heads. Query heads that share a key head are neighbours, so they stay together.
  for (int axis = 0; axis < 2; ++axis) {
    std::int64_t& grain = labels.grains[axis];
    for (int place = 0; place < length(results); ++place) {
      labels.results[place][axis] = axis;
      grain = std::gcd(grain, results[place][axis]);
    }
    for (int place = 0; place < length(operands); ++place) {
      if (operands[place].empty() || operands[place][axis] == 1) continue;
      labels.operands[place][axis] = axis;
      grain = std::gcd(grain, operands[place][axis]);
    }
  }
}

SINTER_DECL void labelTemplate(const std::string& family, const std::vector<Shape>& operands,
                               const std::vector<Shape>& results, AxisLabels& labels) {
  const int rank = length(results[0]);
  if (family == "matmul") {
    std::iota(labels.results[0].begin(), labels.results[0].end(), 0);
    for (int side = 0; side < 2; ++side) {
      const int batchAxes = length(operands[side]) - 2;
      for (int axis = 0; axis < batchAxes; ++axis) {
        if (operands[side][axis] == results[0][axis]) labels.operands[side][axis] = axis;
      }
      labels.operands[side][batchAxes] = rank - 2 + side;
      labels.operands[side][batchAxes + 1] = rank;
    }
    labels.grains.push_back(operands[0].back());
  } else if (family == "conv2d") {
    labels.operands = {{0, rank, -1, -1}, {1, rank, -1, -1}};
    labels.results = {{0, 1, -1, -1}};
    labels.grains.push_back(operands[0][1]);
  } else if (family == attention_call::forward || family == attention_call::queryGradient ||
             family == attention_call::keyGradients || family == attention_call::blockBounds) {
    labelAttention(operands, results, labels);
  }
}

/// The root axis whose index it takes, or -1. Axes of dynamic sizes may do so without being paired.
SINTER_DECL int rootBeside(const AxisSource& source) {
  const bool follows =
      source.index.kind() == ExprKind::Symbol && source.index.uses(SymbolKind::Index);
  return source.isPaired() || !follows ? source.root : source.index->symbol.number;
}

SINTER_DECL void labelPairs(const Graph& graph, const Operation& operation,
                            const std::vector<Shape>& operands, AxisLabels& labels) {
  for (int place = 0; place < length(operation.results); ++place) {
    const TensorId result = operation.results[place];
    labels.results[place].clear();
    for (const AxisId axis : graph.visibleAxes(result)) {
      labels.results[place].push_back(indexOf(graph[result].root, axis));
    }
  }
  for (int place = 0; place < length(operands); ++place) {
    for (int axis = 0; axis < length(operands[place]); ++axis) {
      const AxisSource& source = operation.operands[place].axes[axis];
      if (const int root = rootBeside(source); root >= 0) {
        if (operands[place][axis] == labels.grains[root]) labels.operands[place][axis] = root;
      } else if (operation.kind == OpKind::View && place == 0 && operands.size() == 2 &&
                 source.index.kind() == ExprKind::Symbol && source.index.uses(SymbolKind::Data) &&
                 operation.operands[0].condition == lessEqual(0, source.index)) {
        labels.lookUp = labels.operands[0][axis] = length(labels.grains);
        labels.grains.push_back(operands[0][axis]);
      }
    }
  }
  if (operation.kind == OpKind::IndexCopy || operation.name == "cat") {
    labels.grains[operation.axis] = 1;
  }
}

}  // namespace labelling

SINTER_DECL Shape SizedGraph::shape(TensorId tensor) const {
  Shape sizes;
  for (const Expr& size : graph.shape(tensor)) sizes.push_back(value(size));
  return sizes;
}

SINTER_DECL bool regroups(const Graph& graph, const Operation& operation) {
  return std::ranges::any_of(graph[operation.results[0]].logical,
                             [&](AxisId axis) { return bool(graph[axis].definition); });
}

SINTER_DECL AxisLabels labelAxes(const SizedGraph& sized, const Operation& operation) {
  const Graph& graph = sized.graph;
  AxisLabels labels;
  std::vector<Shape> operands;
  std::vector<Shape> results;
  for (const Operand& operand : operation.operands) {
    operands.push_back(operand.tensor ? sized.shape(operand.tensor) : Shape());
    labels.operands.emplace_back(operands.back().size(), -1);
  }
  for (const TensorId result : operation.results) {
    results.push_back(sized.shape(result));
    labels.results.emplace_back(results.back().size(), -1);
  }
  for (const AxisId axis : graph[operation.results[0]].root) {
    labels.grains.push_back(sized.value(graph[axis].size()));
  }
  if (operation.call) {
    labelling::labelTemplate(operation.call->family, operands, results, labels);
  } else if (regroups(graph, operation)) {
    labelling::labelReshape(operands[0], results[0], labels);
  } else {
    labelling::labelPairs(graph, operation, operands, labels);
  }
  std::ranges::replace(labels.grains, 0, 1);
  return labels;
}

}  // namespace sinter::detail::sharded
