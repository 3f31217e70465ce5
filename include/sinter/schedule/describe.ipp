#pragma once

#include <string_view>

#include "sinter/ir/print.hpp"
#include "sinter/schedule/describe.hpp"
#include "sinter/support/text.hpp"
#include "sinter/support/utf8.hpp"

namespace sinter::detail {
namespace drawings {

/// A Graphviz string that shows `text` as it is. Graphviz reads only UTF-8, and no long string.
SINTER_DECL std::string literal(std::string_view text) {
  std::string result = "\"";
  while (!text.empty() && result.size() < 1000) {
    const std::string_view character = firstCharacter(text);
    const char letter = character.empty() ? '?' : character.front();
    text.remove_prefix(character.empty() ? 1 : character.size());
    if (character.size() > 1) {
      result += character;
    } else if (letter == '"' || letter == '\\') {
      result += concat('\\', letter);
    } else if (letter == '&') {
      result += "&amp;";
    } else if (letter == '\n') {
      result += "\\n";
    } else {
      result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return result + (text.empty() ? "\"" : "...\"");
}

SINTER_DECL std::string_view colourOf(MemoryType memory) {
  if (memory == MemoryType::Global) return "lightblue";
  return memory == MemoryType::Shared ? "palegreen" : "white";
}

SINTER_DECL std::string operationDrawing(const Graph& graph, TensorId eldest) {
  const Operation& operation = graph[graph[eldest].definition];
  const std::string node = concat("op", eldest.value);
  std::string text = concat("  ", node, " [label=", literal(operation.name), "];\n");
  for (const TensorId producer : graph.producers(eldest)) {
    text += concat("  t", producer.value, " -> ", node, ";\n");
  }
  for (const TensorId result : operation.results) {
    text += concat("  ", node, " -> t", result.value, ";\n");
  }
  return text;
}

SINTER_DECL std::string axesDrawing(const Graph& graph, TensorId tensor) {
  const TensorNode& node = graph[tensor];
  std::string text;
  const auto drawAxis = [&](AxisId axis) {
    std::string label = axisText(graph, axis);
    if (const int place = indexOf(node.logical, axis); place >= 0) {
      label += concat("\nlogical ", place);
    }
    const int loop = indexOf(node.loop, axis);
    if (loop >= 0) label += concat("\nloop ", loop, loop < node.computeAt ? ", inlined" : "");
    text += concat("    a", axis.value, " [shape=box, label=", literal(label),
                   loop >= 0 ? ", style=bold" : "", "];\n");
  };
  for (const AxisId axis : node.root) drawAxis(axis);
  for (const TransformId id : graph.transformsBetween(node.root, node.loop)) {
    text += concat("    x", id.value, " [label=", literal(transformName(graph, id)), "];\n");
    for (const AxisId input : graph[id].inputs) {
      text += concat("    a", input.value, " -> x", id.value, ";\n");
    }
    for (const AxisId output : graph[id].outputs) {
      drawAxis(output);
      text += concat("    x", id.value, " -> a", output.value, ";\n");
    }
  }
  return text;
}

}  // namespace drawings

SINTER_DECL std::string edgeName(Edge::Kind kind) {
  if (kind == Edge::Kind::ToSibling) return "propagateSibling";
  return kind == Edge::Kind::ToProducer ? "propagateC2P" : "propagateP2C";
}

SINTER_DECL std::string tensorText(const Graph& graph, TensorId tensor) {
  const TensorNode& node = graph[tensor];
  std::string text =
      concat(graph.nameOf(tensor), " ", toString(node.dtype), " ", toString(node.memory), " ",
             domainText(graph, node.loop, node.computeAt));
  if (node.computeAt > 0) text += concat(" computeAt=", node.computeAt);
  if (const int position = maxProducerPosition(graph, tensor); position > 0) {
    text += concat(" maxProducer=", position);
  }
  if (node.circularStages > 0) text += concat(" stages=", node.circularStages);
  if (node.vectorMode == VectorMode::Ragged) text += " ragged";
  return text;
}

SINTER_DECL std::string scheduleText(const Graph& graph) {
  std::string text;
  for (const TensorId tensor : shownTensors(graph)) {
    const TensorNode& node = graph[tensor];
    text += concat(tensorText(graph, tensor), "\n");
    if (node.root != node.logical) {
      text += concat("  root ", domainText(graph, node.root), "\n",
                     transformsText(graph, node.root, node.logical, "    "));
    }
    if (node.root != node.logical || node.logical != node.loop) {
      text += concat("  logical ", domainText(graph, node.logical), "\n",
                     transformsText(graph, node.logical, node.loop, "    "));
    }
  }
  return text;
}

SINTER_DECL std::string fusionText(const Graph& graph) {
  return graph.scheduled ? concat(mathText(graph), "\n", scheduleText(graph)) : mathText(graph);
}

SINTER_DECL std::string dataflowDrawing(const Graph& graph, const std::vector<Edge>& tree) {
  std::string text = "digraph fusion {\n";
  for (const TensorId tensor : shownTensors(graph)) {
    const TensorNode& node = graph[tensor];
    const std::string label = concat(graph.nameOf(tensor), " ", toString(node.dtype), "\n",
                                     domainText(graph, node.loop, node.computeAt));
    text += concat("  t", tensor.value,
                   " [shape=box, style=filled, fillcolor=", drawings::colourOf(node.memory),
                   ", label=", drawings::literal(label), "];\n");
    if (node.definition && graph[node.definition].results.front() == tensor) {
      text += drawings::operationDrawing(graph, tensor);
    }
  }
  for (int step = 0; step < length(tree); ++step) {
    text += concat("  t", tree[step].from.value, " -> t", tree[step].to.value,
                   " [color=red, fontcolor=red, constraint=false, label=\"", step + 1, ": ",
                   edgeName(tree[step].kind), "\"];\n");
  }
  return text + "}\n";
}

SINTER_DECL std::string transformsDrawing(const Graph& graph) {
  std::string text = "digraph transforms {\n";
  for (const TensorId tensor : shownTensors(graph)) {
    text += concat("  subgraph cluster", tensor.value,
                   " {\n    label=", drawings::literal(graph.nameOf(tensor)), ";\n",
                   drawings::axesDrawing(graph, tensor), "  }\n");
  }
  return text + "}\n";
}

}  // namespace sinter::detail
