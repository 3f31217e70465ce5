#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "sinter/analysis/accuracy.hpp"
#include "sinter/analysis/trace_writer.hpp"
#include "sinter/segment/axis_runs.hpp"
#include "sinter/segment/template_groups.hpp"
#include "sinter/segment/template_problem.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace template_problems {

inline constexpr int mostNamedOperations = 4;

/// A tracer that computes the kept tensors among `computed`, and loads all others.
SINTER_DECL Tracer tracerOver(const Segmentation& all, std::vector<Expr> extents,
                              std::vector<TensorId> computed = {}) {
  Tracer::Rules rules;
  rules.isLoaded = [&all, computed = std::move(computed)](TensorId tensor,
                                                          const std::vector<Expr>&) {
    const OpKind kind = all.graph[all.graph[tensor].definition].kind;
    return kind == OpKind::Template || kind == OpKind::HookArgument ||
           (all.plan.kept.contains(tensor) && !contains(computed, tensor));
  };
  rules.mostSteps = std::numeric_limits<int>::max();
  return {all.graph, std::move(extents), &all.facts, std::move(rules)};
}

SINTER_DECL int traced(Tracer& tracer, TensorId tensor, const std::vector<Expr>& index) {
  const std::optional<int> node = tracer.trace(tensor, index);
  invariant(node.has_value(), "the value of a hook cannot be traced");
  return node.value_or(0);
}

/// Drops the nodes that `wanted` do not need, and renumbers the rest.
SINTER_DECL Trace prune(const Trace& trace, std::vector<int>& wanted) {
  const std::vector<bool> live = liveNodes(trace, wanted);
  std::vector<int> numbers(trace.size());
  Rewriter renumber([&](const Expr& node) {
    if (node.kind() != ExprKind::Symbol || node->symbol.kind != SymbolKind::Data) return node;
    return variable(SymbolKind::Data, numbers[node->symbol.number], node.operand(0),
                    node->bounds.low);
  });
  Trace pruned;
  for (int place = 0; place < length(trace); ++place) {
    if (!live[place]) continue;
    numbers[place] = length(pruned);
    TraceNode& node = pruned.emplace_back(trace[place]);
    for (Expr* expr : expressionsOf(node)) *expr = renumber(*expr);
    for (TraceOperand& operand : node.operands) {
      if (operand.node >= 0) operand.node = numbers[operand.node];
    }
  }
  for (int& node : wanted) node = numbers[node];
  return pruned;
}

/// Asks the question of a graph with the same operations. An operand whose error is `hidden` counts
/// as going into a narrow float.
SINTER_DECL void findApproximations(const Graph& traced, HookCode& code, bool hidden) {
  Graph graph;
  TraceWriter writer(graph, traced, code.trace);
  for (int place = 0; place < length(code.trace); ++place) {
    const TraceNode& node = code.trace[place];
    writer.bind(place, graph.addTensor(node.dtype, {}));
    if (node.kind == TraceNode::Kind::Load) continue;
    writer.define({writer.tensorOf(place)}, writer.operationOf(node));
  }
  for (const HookCode::Result& result : code.results) {
    TensorId output = writer.tensorOf(result.node);
    if (hidden && graph[output].dtype == DataType::Float32) {
      const Operand wide = graph.pairedOperand(output);
      output = graph.addTensor(DataType::BFloat16, {});
      graph.addOperation({.op = Op::Cast, .operands = {wide}, .results = {output}});
    }
    graph.outputs.push_back(output);
  }
  const std::vector<bool> may = mayApproximate(graph);
  for (int place = 0; place < length(code.trace); ++place) {
    code.mayApproximate.push_back(may[writer.tensorOf(place).value]);
  }
}

class Builder {
 public:
  Builder(const Segmentation& all, const Group& group)
      : all_(all), graph_(all.graph), group_(group), members_(templatesIn(all, group)) {}

  TemplateProblem run() const {
    const Operation& first = operationOf(*members_[0]);
    TemplateProblem problem{all_.facts, all_.target, *first.call};
    problem.operationCount = length(members_);
    for (const Member* member : members_) {
      const std::vector<Operand>& operands = operationOf(*member).operands;
      for (int place = member == members_[0] ? 0 : 1; place < length(operands); ++place) {
        problem.operands.push_back(operandOf(operands[place], familyOf(first).hidesErrors));
      }
    }
    for (const TensorId result : first.results) {
      problem.results.push_back({graph_[result].dtype, graph_.shape(result),
                                 result == first.results[0] ? epilogue() : plainStores(result)});
    }
    problem.entry = entryOf(first, problem.results[0].code);
    return problem;
  }

 private:
  const Operation& operationOf(const Member& member) const {
    return graph_[graph_[all_.plan.tasks[member.task].tensor].definition];
  }

  std::string entryOf(const Operation& operation, const HookCode& code) const {
    std::vector<std::string> words = {operation.name};
    for (const TraceNode& node : code.trace) {
      const std::string word(info(node.op).name);
      if (node.op == Op::Copy || node.op == Op::Cast || contains(words, word)) continue;
      if (length(words) <= mostNamedOperations) words.push_back(word);
    }
    return concat(join(words, "_"), words.size() == 1 ? "_kernel" : "");
  }

  /// Turns each load's index into an offset. `given` are the tensors that the template supplies.
  HookCode resolve(Trace trace, const std::vector<TensorId>& given) const {
    HookCode code{std::move(trace)};
    for (TraceNode& node : code.trace) {
      HookCode::Origin& origin = code.origins.emplace_back();
      if (node.kind != TraceNode::Kind::Load) continue;
      const bool isInput = graph_.isInput(node.source);
      origin.argument = indexOf(given, node.source);
      if (!isInput && graph_[graph_[node.source].definition].kind == OpKind::HookArgument) {
        origin.argument = graph_[graph_[node.source].definition].axis;
      }
      if (origin.argument >= 0) {
        node.index.clear();
        continue;
      }
      const Layout layout = all_.layoutOf(node.source);
      const DataType dtype =
          isInput ? node.dtype : all_.storages[all_.plan.kept.at(node.source).home.storage].dtype;
      origin.memory = {graph_[node.source].name, dtype, layout.buffer, layout.address};
      node.index = {layout.offset + dot(layout.strides, node.index)};
    }
    return code;
  }

  TemplateOperand operandOf(const Operand& operand, bool hidesErrors) const {
    if (!operand.tensor) return {.dtype = operand.type, .scalar = operand.scalar};
    TemplateOperand made{graph_[operand.tensor].dtype, graph_.shape(operand.tensor)};
    made.name = graph_[operand.tensor].name;
    made.code = resolve(traceFromMemory(all_, operand.tensor), {});
    made.code.results = {{length(made.code.trace) - 1, {.dtype = made.dtype}}};
    findApproximations(graph_, made.code, hidesErrors && graph_[operand.tensor].inHook);
    const TraceNode& last = made.code.trace.back();
    const HookCode::Origin& origin = made.code.origins.back();
    if (last.index.empty() || last.condition != 1 || origin.memory.dtype != made.dtype) return made;
    const Linear form(last.index[0], length(made.sizes));
    if (form.isExact()) {
      made.layout = Layout{origin.memory.buffer, form.strides, form.offset, origin.memory.address};
    }
    return made;
  }

  HookCode::Result resultOf(const Store& store, int node, const std::vector<Expr>& index) const {
    const Residence& storage = all_.storages[store.place.storage];
    const Layout layout = all_.layoutOf(store.place);
    return {node,
            {storage.name, storage.dtype, layout.buffer, layout.address},
            layout.offset + dot(layout.strides, index)};
  }

  bool isLaterResult(TensorId tensor) const {
    return indexOf(operationOf(*members_[0]).results, tensor) > 0;
  }

  HookCode plainStores(TensorId result) const {
    HookCode code = resolve({{.source = result, .dtype = graph_[result].dtype}}, {result});
    code.mayApproximate = {false};
    for (const Store& store : all_.plan.tasks[members_[0]->task].stores) {
      if (store.tensor != result) continue;
      code.results.push_back(resultOf(store, 0, indicesOf(graph_.shape(result))));
    }
    return code;
  }

  HookCode epilogue() const {
    std::vector<TensorId> computed;
    for (const Member& member : group_.members) {
      for (const TensorId tensor : all_.plan.tasks[member.task].defines) computed.push_back(tensor);
    }
    Tracer tracer = tracerOver(all_, group_.extents, std::move(computed));
    std::vector<HookCode::Result> results;
    std::vector<int> nodes;
    for (const auto& [member, store] : storesOf(all_, group_)) {
      if (member == members_[0] && isLaterResult(store.tensor)) continue;
      const std::vector<Expr> index = indexOfMember(all_, group_, *member);
      nodes.push_back(traced(tracer, store.tensor, index));
      results.push_back(resultOf(store, 0, index));
    }
    std::vector<TensorId> given;
    for (const Member* member : members_) given.push_back(operationOf(*member).results[0]);
    HookCode code = resolve(prune(tracer.nodes(), nodes), given);
    for (int place = 0; place < length(results); ++place) results[place].node = nodes[place];
    code.results = std::move(results);
    findApproximations(graph_, code, false);
    if (!code.results.empty()) moveToResultAxes(code, graph_.shape(given[0]));
    return code;
  }

  /// The group's space is the result's, with some axes split. This undoes the splits, by joining
  /// axes where the code allows and else by division.
  void moveToResultAxes(HookCode& code, const std::vector<Expr>& sizes) const {
    std::vector<Expr*> expressions;
    for (HookCode::Result& result : code.results) expressions.push_back(&result.offset);
    for (TraceNode& node : code.trace) {
      for (Expr* expr : expressionsOf(node)) expressions.push_back(expr);
    }
    const std::vector<Linear>& placement = members_[0]->placement;
    std::vector<int> order;
    std::vector<AxisSet> sets;
    for (const Linear& index : placement) {
      std::vector<int> parts;
      for (int axis = 0; axis < length(group_.extents); ++axis) {
        if (index.strides[axis] != 0) parts.push_back(axis);
      }
      stableSort(parts, [&](int a, int b) {
        return smallerStride(all_.facts, index.strides[b], index.strides[a]);
      });
      order.insert(order.end(), parts.begin(), parts.end());
      sets.push_back(index.axes());
    }
    const JoinedSpace space = joinAxes(all_.facts, group_.extents, order, expressions, sets);
    std::vector<Expr> joined(space.extents.size());
    const std::vector<Expr> whole = indicesOf(sizes);
    for (int axis = 0; axis < length(sizes); ++axis) {
      const AxisSet parts = space.carry(sets[axis]);
      Expr rest = whole[axis];
      for (int part = length(joined) - 1; part >= 0; --part) {
        if (!hasAxis(parts, part)) continue;
        const bool outermost = part == 0 || !hasAxis(parts, part - 1);
        joined[part] = outermost ? rest : floorMod(rest, space.extents[part]);
        rest = floorDiv(rest, space.extents[part]);
      }
    }
    for (Expr* expr : expressions) {
      *expr = substitute(substitute(*expr, SymbolKind::Index, space.oldIndex), SymbolKind::Index,
                         joined);
    }
  }

  const Segmentation& all_;
  const Graph& graph_;
  const Group& group_;
  std::vector<const Member*> members_;
};

}  // namespace template_problems

SINTER_DECL Trace traceFromMemory(const Segmentation& segmentation, TensorId tensor) {
  using namespace template_problems;
  const std::vector<Expr> sizes = segmentation.graph.shape(tensor);
  const DataType dtype = segmentation.graph[tensor].dtype;
  if (contains(sizes, Expr(0))) {
    return {{.kind = TraceNode::Kind::Pointwise, .dtype = dtype, .operands = {{.type = dtype}}}};
  }
  Tracer tracer = tracerOver(segmentation, sizes);
  std::vector<int> wanted = {traced(tracer, tensor, indicesOf(sizes))};
  return prune(tracer.nodes(), wanted);
}

SINTER_DECL TemplateProblem templateProblem(const Segmentation& segmentation, const Group& group) {
  return template_problems::Builder(segmentation, group).run();
}

}  // namespace sinter::detail
