#pragma once

#include "sinter/lower/mma.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/schedule/push_views.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace analyze {

SINTER_DECL void findLoops(KernelPart& part) {
  part.tensors = part.graph.liveTensors();
  part.isOutput.assign(part.graph.tensors.size(), false);
  for (const TensorId output : part.graph.outputs) part.isOutput[output.value] = true;
  part.loops = std::make_unique<Loops>(part.graph, part.tensors);
}

/// Whether inlining makes several threads compute each element of a Global tensor that is read.
SINTER_DECL bool hasManyWriters(KernelPart& part, TensorId tensor) {
  const Graph& graph = part.graph;
  if (graph.isInput(tensor) || graph[tensor].memory != MemoryType::Global ||
      graph[tensor].uses.empty()) {
    return false;
  }
  Loops& loops = *part.loops;
  return std::ranges::any_of(graph[tensor].loop, [&](AxisId axis) {
    return !graph[axis].isBroadcast() && isLaunched(loops[axis].type) &&
           loops.terms[loops[axis].term].exact != loops.terms.classOf(axis);
  });
}

/// Keeps the output in registers for its consumers, and stores a copy.
SINTER_DECL void fork(KernelPart& part, TensorId tensor) {
  Graph& graph = part.graph;
  if (!part.isOutput[tensor.value]) {
    refuseLowering(graph, tensor,
                   concat(quoted(graph, tensor),
                          " is Global, and is inlined across a broadcast, so "
                          "that several threads would write each of its elements"),
                   "make it Local or Shared, or inline it at a lower position");
  }
  const TensorId copy = graph.addTensorLike(tensor, Graph::DomainCopy::Visible);
  graph.addOperation(
      {.name = "copy", .operands = {graph.pairedOperand(tensor)}, .results = {copy}});
  graph[copy].name = graph[tensor].name;
  graph[copy].memory = std::exchange(graph[tensor].memory, MemoryType::Local);
  graph[copy].layout = std::exchange(graph[tensor].layout, std::nullopt);
  std::ranges::replace(graph.outputs, tensor, copy);
}

SINTER_DECL void checkDistinctAxes(KernelPart& part, TensorId tensor) {
  const Graph& graph = part.graph;
  for (const std::vector<AxisId>* domain : {&graph[tensor].root, &graph[tensor].logical}) {
    std::vector<int> seen;
    for (const AxisId axis : *domain) {
      const int exact = graph[axis].isBroadcast() ? -1 : part.loops->terms.classOf(axis);
      if (exact >= 0 && contains(seen, exact)) {
        refuseLowering(
            graph, tensor,
            concat("the fusion pairs axes ", indexOf(seen, exact), " and ", seen.size(), " of ",
                   quoted(graph, tensor), " with each other, as x + transpose(x) does"),
            "pass the tensor as two inputs, or leave the fusion unscheduled");
      }
      seen.push_back(exact);
    }
  }
}

/// The member of `domain` along which a vector's lanes advance, if they advance by one.
SINTER_DECL AxisId laneSource(const Graph& graph, AxisId axis, const std::vector<AxisId>& domain) {
  while (!contains(domain, axis) && graph[axis].definition) {
    const Transform& transform = graph[graph[axis].definition];
    if (transform.kind == TransformKind::Swizzle) return {};
    if (transform.kind == TransformKind::Merge) {
      axis = transform.inputs[graph[transform.inputs[1]].extent == 1 ? 0 : 1];
    } else if (axis == transform.outputs[1] || graph[transform.outputs[1]].extent == 1) {
      axis = transform.inputs[0];
    } else {
      return {};
    }
  }
  return axis;
}

SINTER_DECL AxisId innermostStored(const Graph& graph, TensorId tensor) {
  AxisId last;
  for (const AxisId axis : graph.visibleAxes(tensor)) {
    if (!graph[axis].isBroadcast()) last = axis;
  }
  return last;
}

SINTER_DECL void checkVectorPath(KernelPart& part, TensorId tensor, AxisId lanes) {
  const Graph& graph = part.graph;
  const auto refuse = [&](TensorId stored) {
    refuseLowering(graph, tensor,
                   concat(axisName(graph, tensor, lanes),
                          " is Vectorize, but does not run along "
                          "the innermost axis of ",
                          quoted(graph, stored)),
                   "vectorize the inner part of a split of that axis, with no swizzle on the way; "
                   "for a tensor with other strides, use setVectorMode(VectorMode::Ragged)");
  };
  const TensorNode& node = graph[tensor];
  if (node.memory == MemoryType::Global &&
      laneSource(graph, lanes, node.logical) != innermostStored(graph, tensor)) {
    refuse(tensor);
  }
  const AxisId root = laneSource(graph, lanes, node.root);
  for (const Operand& operand : part.definitionOf(tensor).operands) {
    if (!operand.tensor || operand.isIndex || graph[operand.tensor].memory != MemoryType::Global) {
      continue;
    }
    const int place =
        indexOf(graph.visibleAxes(operand.tensor), innermostStored(graph, operand.tensor));
    if (!root || place < 0) refuse(operand.tensor);
    if (operand.axes[place].isPaired() && node.root[operand.axes[place].root] != root) {
      refuse(operand.tensor);
    }
  }
}

SINTER_DECL void checkVector(KernelPart& part, TensorId tensor, AxisId lanes) {
  const Graph& graph = part.graph;
  const Operation& operation = part.definitionOf(tensor);
  if (!operation.isCopy() && operation.kind != OpKind::View && operation.kind != OpKind::Scatter) {
    refuseLowering(
        graph, tensor,
        concat(axisName(graph, tensor, lanes), " is Vectorize, but the tensor comes from ",
               operation.name, ", and only a copy moves vectors"),
        "vectorize an input's cacheAfter(), or an output after its cacheBefore()");
  }
  constexpr int widest = 16;
  const std::int64_t bytes = (*part.loops)[lanes].extent->value * sizeOf(graph[tensor].dtype);
  if (bytes > widest || (bytes & (bytes - 1)) != 0) {
    refuseLowering(graph, tensor,
                   concat(axisName(graph, tensor, lanes), " is a vector of ", bytes,
                          " bytes, and a vector has 1, 2, 4, 8 or 16"),
                   "split the axis by a power of two and vectorize the inner part");
  }
}

SINTER_DECL AxisId vectorAxis(const KernelPart& part, TensorId tensor) {
  if (part.graph.isInput(tensor)) return {};
  for (const AxisId axis : part.graph[tensor].loop) {
    if (!part.graph[axis].isBroadcast() && (*part.loops)[axis].type == ParallelType::Vectorize) {
      return axis;
    }
  }
  return {};
}

}  // namespace analyze

SINTER_DECL void analyzeLoops(KernelPart& part) {
  part.graph.dropDeadUses();
  recomputeViewOperands(part.graph);
  foldMmaOperands(part.graph);
  part.graph.dropDeadUses();
  analyze::findLoops(part);
  std::vector<TensorId> crowded = part.tensors;
  std::erase_if(crowded, [&](TensorId tensor) { return !analyze::hasManyWriters(part, tensor); });
  for (const TensorId tensor : crowded) analyze::fork(part, tensor);
  if (!crowded.empty()) analyze::findLoops(part);
  for (const TensorId tensor : part.tensors) {
    if (const AxisId lanes = analyze::vectorAxis(part, tensor)) {
      analyze::checkVector(part, tensor, lanes);
    }
  }
}

SINTER_DECL void checkHandSchedule(KernelPart& part) {
  for (const TensorId tensor : part.tensors) {
    analyze::checkDistinctAxes(part, tensor);
    const AxisId lanes = analyze::vectorAxis(part, tensor);
    if (lanes && part.graph[tensor].vectorMode == VectorMode::Strict &&
        part.graph[lanes].extent != 1) {
      analyze::checkVectorPath(part, tensor, lanes);
    }
  }
}

SINTER_DECL void findFrames(KernelPart& part, Kernel& kernel) {
  part.loops->makeVariables(kernel.variableCount);
  for (const TensorId tensor : part.tensors) {
    if (part.graph.isInput(tensor)) continue;
    const bool reduces = part.definitionOf(tensor).kind == OpKind::Reduction;
    part.frames.try_emplace(tensor, part.graph, *part.loops, tensor,
                            reduces ? LoopFrame::Span::Results : LoopFrame::Span::Whole);
  }
}

}  // namespace sinter::detail
