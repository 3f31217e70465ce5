#pragma once

#include "sinter/ir/print.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace graph_text {

SINTER_DECL std::string operandText(const Graph& graph, const Operand& operand) {
  std::string text;
  if (!operand.tensor) {
    text = exprText(graph, operand.scalar);
  } else {
    const std::vector<AxisId> axes = graph.visibleAxes(operand.tensor);
    std::vector<std::string> indices;
    for (int axis = 0; axis < length(axes); ++axis) {
      const AxisSource& source = operand.axes[axis];
      if (graph[axes[axis]].isBroadcast()) {
        indices.emplace_back("0");
      } else {
        indices.push_back(source.isPaired() ? concat("i", source.root)
                                            : exprText(graph, source.index));
      }
    }
    text = concat(graph.nameOf(operand.tensor), "[", join(indices, ", "), "]");
  }
  if (operand.condition != Expr(1)) text += concat(" if ", exprText(graph, operand.condition));
  return text;
}

SINTER_DECL std::string typeText(const Graph& graph, TensorId tensor) {
  return concat(toString(graph[tensor].dtype), " ", domainText(graph, graph.visibleAxes(tensor)));
}

SINTER_DECL std::string customText(const Graph& graph, const Operation& call) {
  const auto nameOf = [&](TensorId tensor) { return graph.nameOf(tensor); };
  const auto text = [&](const Expr& expr) { return exprText(graph, expr); };
  const auto parameter = [&](const Operand& operand) {
    return operand.tensor ? nameOf(operand.tensor) : text(operand.scalar);
  };
  return concat(join(call.results, ", ", nameOf), " = ", call.custom->entry, "<<<(",
                join(call.custom->grid, ", ", text), "), (", join(call.custom->block, ", ", text),
                ")>>>(", join(call.operands, ", ", parameter), ")");
}

SINTER_DECL std::string templateText(const Graph& graph, const Operation& operation) {
  const auto nameOf = [&](TensorId tensor) { return graph.nameOf(tensor); };
  const auto operand = [&](const Operand& one) {
    return one.tensor ? nameOf(one.tensor) : exprText(graph, one.scalar);
  };
  const TemplateCall& call = *operation.call;
  const std::vector<std::int64_t>& settings = call.settings;
  std::string text = join(operation.operands, ", ", operand);
  if (call.family == "matmul") text += " transposed";
  if (call.family == "conv2d") {
    text += concat(", stride ", settings[1], "x", settings[2], ", padding ", settings[3], "x",
                   settings[4], ", dilation ", settings[5], "x", settings[6]);
  }
  if ((call.family == "matmul" || call.family == "conv2d") && settings[0] != 0) text += ", TF32";
  return concat(join(operation.results, ", ", nameOf), " = ", operation.name, "(", text, ") as ",
                typeText(graph, operation.results[0]));
}

}  // namespace graph_text

SINTER_DECL std::string exprText(const Graph& graph, const Expr& expr) {
  return toString(expr, [&](const Symbol& symbol) {
    if (symbol.kind == SymbolKind::Index) return concat("i", symbol.number);
    if (symbol.kind == SymbolKind::Data) return concat("operand", symbol.number);
    return graph.nameOf(symbol);
  });
}

SINTER_DECL std::string axisText(const Graph& graph, AxisId axis) {
  const Axis& node = graph[axis];
  std::string text = exprText(graph, node.extent);
  if (node.expanded) text += concat(" as ", exprText(graph, *node.expanded));
  if (node.kind != AxisKind::Iteration) text = concat(node.isReduction() ? "r(" : "b(", text, ")");
  if (node.parallel != ParallelType::Serial) text += concat(":", toString(node.parallel));
  if (node.clustered) text += ":cluster";
  return text;
}

SINTER_DECL std::string domainText(const Graph& graph, const std::vector<AxisId>& domain,
                                   int inlined) {
  std::string text = "[";
  for (int place = 0; place < length(domain); ++place) {
    if (place > 0) text += place == inlined ? " | " : ", ";
    text += axisText(graph, domain[place]);
  }
  return text + (inlined > 0 && inlined == length(domain) ? " |]" : "]");
}

SINTER_DECL std::string transformName(const Graph& graph, TransformId transform) {
  const Transform& node = graph[transform];
  if (node.kind == TransformKind::Merge) return "merge";
  if (node.kind == TransformKind::Split) {
    return concat(node.side == SplitSide::Outer ? "outer " : "", "split by ",
                  exprText(graph, node.factor));
  }
  return concat(toString(node.swizzle), " swizzle of ",
                node.mode == SwizzleMode::Data ? "data" : "loops");
}

SINTER_DECL std::string transformsText(const Graph& graph, const std::vector<AxisId>& from,
                                       const std::vector<AxisId>& to, const std::string& indent) {
  std::string text;
  for (const TransformId id : graph.transformsBetween(from, to)) {
    text += concat(indent, transformName(graph, id), ": ", domainText(graph, graph[id].inputs),
                   " -> ", domainText(graph, graph[id].outputs), "\n");
  }
  return text;
}

SINTER_DECL std::string operationText(const Graph& graph, OpId operation) {
  const Operation& node = graph[operation];
  if (node.custom) return graph_text::customText(graph, node);
  if (node.call) return graph_text::templateText(graph, node);
  const TensorNode& first = graph[node.results.front()];
  std::vector<std::string> kept;
  std::vector<std::string> reduced;
  for (int axis = 0; axis < length(first.root); ++axis) {
    (graph[first.root[axis]].isReduction() ? reduced : kept).push_back(concat("i", axis));
  }
  const auto resultText = [&](TensorId result) {
    return concat(graph.nameOf(result), "[", join(kept, ", "), "]");
  };
  const auto operandText = [&](const Operand& operand) {
    return graph_text::operandText(graph, operand);
  };
  std::string text = concat(join(node.results, ", ", resultText), " = ", node.name, "(",
                            join(node.operands, ", ", operandText), ")");
  if (!reduced.empty()) text += concat(" over ", join(reduced, ", "));
  if (first.root != first.logical) text += concat(" as ", domainText(graph, first.logical));
  return text;
}

SINTER_DECL std::vector<TensorId> shownTensors(const Graph& graph) {
  std::vector<TensorId> wanted;
  for (const Input& input : graph.inputs) {
    if (input.tensor) wanted.push_back(input.tensor);
  }
  wanted.insert(wanted.end(), graph.outputs.begin(), graph.outputs.end());
  for (const Update& update : graph.updates) wanted.push_back(update.value);
  if (graph.outputs.empty() && graph.updates.empty()) {
    for (int tensor = 0; tensor < graph.tensors.size(); ++tensor) wanted.push_back({tensor});
  }
  return graph.ancestry(wanted);
}

SINTER_DECL std::string mathText(const Graph& graph) {
  std::string text;
  for (const Input& input : graph.inputs) {
    text += input.tensor ? concat("input ", graph.nameOf(input.tensor), ": ",
                                  graph_text::typeText(graph, input.tensor), "\n")
                         : concat("input ", input.name, ": ", toString(input.dtype), "\n");
  }
  for (const TensorId tensor : shownTensors(graph)) {
    const OpId definition = graph[tensor].definition;
    if (!definition || graph[definition].results.front() != tensor) continue;
    text += concat("  ", operationText(graph, definition), "\n");
  }
  for (const TensorId output : graph.outputs) {
    text +=
        concat("output ", graph.nameOf(output), ": ", graph_text::typeText(graph, output), "\n");
  }
  for (const Update& update : graph.updates) {
    text += concat("update ", graph.nameOf(update.input), " = ", graph.nameOf(update.value), "\n");
  }
  return text;
}

}  // namespace sinter::detail
