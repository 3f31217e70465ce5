#pragma once

#include <algorithm>
#include <map>
#include <tuple>

#include "sinter/dsl/template_calls.hpp"
#include "sinter/ir/attention_call.hpp"
#include "sinter/ir/identity.hpp"
#include "sinter/segment/last_writer.hpp"
#include "sinter/segment/working_graph.hpp"

namespace sinter::detail {
namespace working_graph {

SINTER_DECL bool isEmpty(const Graph& graph, TensorId tensor) {
  return contains(graph.shape(tensor), Expr(0));
}

/// What a slot of an empty reduction gives. A count, a sum or an index beside the value is 0.
SINTER_DECL Expr emptyResult(Reducer reducer, int slot, DataType type) {
  const Number value = slot == 0 ? identityOf(reducer, slot, type) : Number(0);
  return value.floating ? realConstant(value.real) : Expr(value.integer);
}

/// Everything that decides the values of an operation's results.
using Key = std::tuple<std::vector<int>, std::vector<Expr>, std::string>;

SINTER_DECL Key keyOf(const Graph& graph, const Operation& operation) {
  std::vector<int> numbers = {static_cast<int>(operation.kind), static_cast<int>(operation.op),
                              operation.axis, length(operation.operands)};
  std::vector<Expr> exprs;
  for (const Reducer reducer : operation.reducers) numbers.push_back(static_cast<int>(reducer));
  for (const Operand& operand : operation.operands) {
    numbers.insert(numbers.end(), {operand.tensor.value, static_cast<int>(operand.type)});
    exprs.insert(exprs.end(), {operand.scalar, operand.condition});
    for (const AxisSource& source : operand.axes) {
      numbers.push_back(source.root);
      exprs.push_back(source.index);
    }
  }
  for (const TensorId result : operation.results) {
    numbers.push_back(static_cast<int>(graph[result].dtype));
  }
  const TensorNode& first = graph[operation.results[0]];
  numbers.push_back(length(first.root));
  for (const std::vector<AxisId>* domain : {&first.root, &first.logical}) {
    for (const AxisId axis : *domain) {
      numbers.insert(numbers.end(),
                     {static_cast<int>(graph[axis].kind), indexOf(first.root, axis)});
      exprs.push_back(graph[axis].size());
    }
  }
  if (!operation.call) return {std::move(numbers), std::move(exprs), operation.name};
  exprs.insert(exprs.end(), operation.call->settings.begin(), operation.call->settings.end());
  return {std::move(numbers), std::move(exprs), operation.call->family};
}

class Simplifier {
 public:
  Simplifier(WorkingGraph& working, Facts& facts)
      : graph_(working.graph), standIns_(working.standIns), facts_(facts) {}

  void run() {
    for (const TensorId tensor : graph_.liveTensors()) {
      if (graph_.isInput(tensor)) {
        specializeAxes(tensor);
      } else if (const OpId id = graph_[tensor].definition; !done(id)) {
        simplify(id);
      }
    }
  }

 private:
  bool done(OpId id) const { return id.value >= originalOperations_ || id == last_; }

  void simplify(OpId id) {
    last_ = id;
    const std::vector<TensorId> results = graph_[id].results;
    for (const TensorId result : results) specializeAxes(result);
    if (graph_[id].custom) return simplifyCustom(id);
    if (graph_[id].call && graph_[id].call->user) return simplifyUserTemplate(id);
    if (isEmpty(graph_, results[0])) return;
    if (graph_[id].kind == OpKind::HookArgument) graph_[id].operands.clear();
    specializeOperands(graph_[id]);
    const auto [known, isNew] = distinct_.emplace(keyOf(graph_, graph_[id]), results);
    if (!isNew) {
      for (int k = 0; k < length(results); ++k) standIns_[results[k].value] = known->second[k];
    } else if (graph_[id].kind == OpKind::Reduction) {
      simplifyReduction(id);
    } else if (graph_[id].call) {
      const auto lacksTerms = [&](const Operand& o) {
        return o.tensor && isEmpty(graph_, o.tensor);
      };
      if (std::ranges::any_of(graph_[id].operands, lacksTerms)) makeEmptySums(id);
    } else if (graph_[id].kind == OpKind::IndexCopy) {
      simplifyIndexCopy(id);
    } else if (isCat(graph_[id])) {
      for (int place = 0; place < length(graph_[id].operands); ++place) castOperand(id, place);
    } else if (graph_[id].kind == OpKind::View && graph_[id].operands.back().isIndex) {
      simplifyLookUp(id);
    }
  }

  void specializeAxes(TensorId tensor) {
    const TensorNode& node = graph_[tensor];
    std::vector<AxisId> axes = node.root;
    for (const TransformId id : graph_.transformsBetween(node.root, node.logical)) {
      axes.insert(axes.end(), graph_[id].outputs.begin(), graph_[id].outputs.end());
    }
    for (const AxisId id : axes) {
      Axis& axis = graph_[id];
      axis.extent = extentOf(axis.extent);
      if (axis.expanded) axis.expanded = extentOf(*axis.expanded);
    }
  }

  Expr extentOf(const Expr& extent) {
    const auto found = extents_.find(extent);
    if (found != extents_.end()) return found->second;
    return extents_[extent] = specializedExtent(facts_, extent);
  }

  void specializeOperands(Operation& operation) {
    const bool isView = operation.kind == OpKind::View;
    for (Operand& operand : operation.operands) {
      if (operand.tensor) operand.tensor = standIns_[operand.tensor.value];
      if (isView && operand.tensor && isEmpty(graph_, operand.tensor)) {
        operand = {.type = operand.type, .condition = 0};
      }
      operand.scalar = facts_.specialize(operand.scalar);
      operand.condition = facts_.specialize(operand.condition);
      for (AxisSource& source : operand.axes) source.index = facts_.specialize(source.index);
    }
  }

  void simplifyReduction(OpId id) {
    const Operation reduction = graph_[id];
    const std::vector<AxisId> root = graph_[reduction.results[0]].root;
    std::vector<Expr> reduced, keptIndex;
    int kept = 0;
    for (const AxisId axis : root) {
      const bool reduces = graph_[axis].isReduction();
      if (reduces) reduced.push_back(graph_[axis].size());
      keptIndex.push_back(reduces ? Expr(0)
                                  : variable(SymbolKind::Index, kept++, graph_[axis].size()));
    }
    const Expr count = productOf(reduced);
    if (count != 0 && count != 1) return;
    int place = 0;
    for (const Reducer reducer : reduction.reducers) {
      for (int slot = 0; slot < slotCount(reducer); ++slot, ++place) {
        const TensorId result = reduction.results[place];
        Operand operand = reduction.operands[place];
        if (count == 0) {
          operand = {.scalar = emptyResult(reducer, slot, operand.type), .type = operand.type};
        }
        operand.scalar = substitute(operand.scalar, SymbolKind::Index, keptIndex);
        for (AxisSource& source : operand.axes) {
          if (source.isPaired()) source = {.index = keptIndex[source.root]};
        }
        const std::vector<AxisId> visible = graph_.visibleAxes(result);
        graph_[result].root = graph_[result].logical = graph_[result].loop = visible;
        Operation single{.name = reduction.name, .operands = {operand}, .results = {result}};
        if (count == 1 && reducer == Reducer::Welford && slot == 1) {
          // The deviation of an infinity or a NaN from itself is NaN.
          const Operand mean = graph_.pairedOperand(reduction.results[place - 1]);
          single.op = Op::Sub;
          single.operands = {mean, mean};
        }
        graph_.addOperation(std::move(single));
      }
    }
  }

  /// A template with no terms gives zeros, and attention gives their logarithm too.
  void makeEmptySums(OpId id) {
    const Operation call = graph_[id];
    makeZero(call.results);
    if (call.call->family != attention_call::forward) return;
    graph_[graph_[call.results[1]].definition].operands[0].scalar =
        emptyResult(Reducer::Max, 0, DataType::Float32);
  }

  void makeZero(const std::vector<TensorId>& results) {
    for (const TensorId result : results) {
      graph_.addOperation(
          {.name = "full", .operands = {{.type = graph_[result].dtype}}, .results = {result}});
    }
  }

  /// Its hooks find 0 in an empty operand, and with no blocks it leaves zeros.
  void simplifyUserTemplate(OpId id) {
    specializeOperands(graph_[id]);
    for (int place = 0; place < length(graph_[id].operands); ++place) {
      const TensorId operand = graph_[id].operands[place].tensor;
      if (!operand || !isEmpty(graph_, operand)) continue;
      const TensorId nothing = graph_.addTensorLike(operand, Graph::DomainCopy::Visible);
      makeZero({nothing});
      graph_[id].operands[place].tensor = nothing;
    }
    if (!hasBlocks(graph_[id].call->user->grid)) makeZero(std::vector(graph_[id].results));
  }

  bool hasBlocks(const std::array<Expr, 3>& grid) {
    return std::ranges::all_of(
        grid, [&](const Expr& n) { return facts_.holds(less(0, facts_.specialize(n))); });
  }

  void simplifyCustom(OpId id) {
    specializeOperands(graph_[id]);
    for (Operand& operand : graph_[id].operands) {
      if (operand.tensor && isEmpty(graph_, operand.tensor)) operand = {.type = operand.type};
    }
    const Operation call = graph_[id];
    if (hasBlocks(call.custom->grid)) return;
    for (int place = 0; place < length(call.results); ++place) {
      const TensorId old = call.operands[call.custom->reads + place].tensor;
      const TensorId result = call.results[place];
      if (!old) continue;
      if (storedExtents(graph_, old) == storedExtents(graph_, result)) {
        standIns_[result.value] = old;
      } else {
        graph_.addOperation(
            {.name = "copy", .operands = {graph_.pairedOperand(old)}, .results = {result}});
      }
    }
  }

  void simplifyIndexCopy(OpId id) {
    if (isEmpty(graph_, graph_[id].operands[2].tensor)) {
      graph_[id].kind = OpKind::Pointwise;
      graph_[id].op = Op::Copy;
      graph_[id].operands.resize(1);
      return;
    }
    castOperand(id, 0);
    castOperand(id, 1);
    const Expr extent = graph_.shape(graph_[id].results[0])[graph_[id].axis];
    const TensorId rows = addLastWriters(graph_, graph_[id].operands[2].tensor, extent, facts_);
    graph_[id].operands[2].tensor = rows;
  }

  /// In an empty table every index is out of range. Its check gives -1, and the zeros of the result
  /// are made from that, so that the check still runs.
  void simplifyLookUp(OpId id) {
    if (graph_[id].operands[0].tensor) return;
    Operand checked = graph_[id].operands.back();
    const TensorId zeros = graph_.addTensorLike(checked.tensor, Graph::DomainCopy::Visible);
    graph_.addOperation(
        {.op = Op::Add,
         .name = "add",
         .operands = {graph_.pairedOperand(checked.tensor), {.scalar = 1, .type = checked.type}},
         .results = {zeros}});
    checked.tensor = zeros;
    checked.isIndex = false;
    graph_[id].operands = {checked};
    castOperand(id, 0);
  }

  void castOperand(OpId id, int place) {
    const TensorId tensor = graph_[id].operands[place].tensor;
    const DataType type = graph_[graph_[id].results[0]].dtype;
    if (!tensor || graph_[tensor].dtype == type) return;
    const TensorId cast = graph_.addTensorLike(tensor, Graph::DomainCopy::Visible);
    graph_[cast].dtype = type;
    graph_.addOperation({.op = Op::Cast,
                         .name = "cast",
                         .operands = {graph_.pairedOperand(tensor)},
                         .results = {cast}});
    graph_[id].operands[place].tensor = cast;
    graph_[id].operands[place].type = type;
  }

  Graph& graph_;
  std::vector<TensorId>& standIns_;
  Facts& facts_;
  int originalOperations_ = graph_.operations.size();
  OpId last_;
  std::unordered_map<Expr, Expr> extents_;
  std::map<Key, std::vector<TensorId>> distinct_;
};

}  // namespace working_graph

SINTER_DECL WorkingGraph::WorkingGraph(const Graph& original, Facts& facts) : graph(original) {
  for (int tensor = 0; tensor < graph.tensors.size(); ++tensor) standIns.push_back({tensor});
  working_graph::Simplifier(*this, facts).run();
}

SINTER_DECL Expr specializedExtent(Facts& facts, const Expr& extent) {
  const Expr simple = facts.specialize(extent);
  return facts.holds(lessEqual(2, simple)) ? simple : Expr(facts.value(simple));
}

SINTER_DECL bool isPacking(const Graph& graph, TensorId tensor) {
  const OpId id = graph[tensor].definition;
  return id && graph[id].op == Op::Cast && graph[id].name == packingName;
}

SINTER_DECL bool isCat(const Operation& operation) {
  return operation.kind == OpKind::View && operation.name == "cat";
}

}  // namespace sinter::detail
