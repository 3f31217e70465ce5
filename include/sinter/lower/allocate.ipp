#pragma once

#include <map>

#include "sinter/lower/passes.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace allocation {

// A thread's stack holds 512 KB, and the driver reserves it for every thread that could run.
inline constexpr std::int64_t mostLocalBytes = std::int64_t{64} << 10;

class Allocator {
 public:
  Allocator(KernelPart& part, Kernel& kernel)
      : part_(part),
        graph_(part.graph),
        loops_(*part.loops),
        kernel_(kernel),
        partial_(graph_.tensors.size()) {
    for (int k = 0; k < kernel.buffers.size(); ++k) {
      const Buffer& buffer = kernel.buffers[{k}];
      if (buffer.argument >= 0) arguments_[{buffer.argument, buffer.type}] = {k};
    }
  }

  Allocation operator()(TensorId tensor) {
    const TensorNode& node = graph_[tensor];
    if (graph_.isInput(tensor) || part_.isOutput[tensor.value]) return argument(tensor);
    if (!part_.isNeeded(tensor)) return {};
    Buffer buffer{.name = node.name, .type = storedType(tensor), .memory = node.memory};
    Allocation storage =
        node.memory == MemoryType::Global ? dense(tensor, buffer) : onChip(tensor, buffer);
    buffer.written = true;
    noteRewrites(tensor, storage, buffer);
    storage.buffer = kernel_.buffers.add(std::move(buffer));
    return storage;
  }

 private:
  Allocation argument(TensorId tensor) {
    const TensorNode& node = graph_[tensor];
    checkNotCircular(tensor);
    invariant(node.layout.has_value(), "an input or an output has no layout");
    BufferId& id = arguments_[{node.layout->buffer, node.dtype}];
    if (!id) {
      id = kernel_.buffers.add({.name = node.name,
                                .type = node.dtype,
                                .memory = MemoryType::Global,
                                .argument = node.layout->buffer,
                                .address = node.layout->address});
    }
    Allocation storage{.buffer = id, .layout = *node.layout};
    if (!graph_.isInput(tensor)) {
      kernel_.buffers[id].written = true;
      noteRewrites(tensor, storage, kernel_.buffers[id]);
    }
    return storage;
  }

  void checkNotCircular(TensorId tensor) const {
    if (graph_[tensor].circularStages == 0) return;
    refuseLowering(graph_, tensor,
                   concat(quoted(graph_, tensor), " is a circular buffer, but Global"),
                   "make it Shared or Local");
  }

  /// Arithmetic on narrow floats stays wide in registers, and partial sums stay wide everywhere.
  DataType storedType(TensorId tensor) {
    const TensorNode& node = graph_[tensor];
    const Operation& operation = part_.definitionOf(tensor);
    const bool moves = operation.isCopy() || operation.kind == OpKind::View;
    bool wide = !moves;
    partial_[tensor.value] = operation.kind == OpKind::Reduction;
    for (const Operand& operand : operation.operands) {
      if (!moves || !operand.tensor || operand.isIndex) continue;
      wide = wide || kernel_.buffers[part_.storage[operand.tensor.value].buffer].type != node.dtype;
      partial_[tensor.value] = partial_[tensor.value] || partial_[operand.tensor.value];
    }
    wide = partial_[tensor.value] || (wide && node.memory == MemoryType::Local);
    return wide ? computeType(node.dtype) : node.dtype;
  }

  Allocation dense(TensorId tensor, Buffer& buffer) {
    checkNotCircular(tensor);
    const std::vector<AxisId> axes = graph_.visibleAxes(tensor);
    Allocation storage{.layout = {.strides = std::vector<Expr>(axes.size())}};
    for (int k = length(axes) - 1; k >= 0; --k) {
      storage.layout.strides[k] = buffer.size;
      buffer.size = buffer.size * loops_.terms.extentOf(loops_.terms.of(axes[k]));
    }
    return storage;
  }

  /// The innermost inlined axis that is a real loop, left of any that is unrolled.
  int circularAxis(TensorId tensor, int position) const {
    const TensorNode& node = graph_[tensor];
    int found = -1;
    for (int k = 0; k < position; ++k) {
      if (loops_[node.loop[k]].nests() && !graph_[node.loop[k]].isBroadcast()) found = k;
    }
    if (found >= 0) return found;
    refuseLowering(graph_, tensor,
                   concat(quoted(graph_, tensor),
                          " is a circular buffer, but is not inlined into "
                          "a serial loop left of any Unroll axis"),
                   "inline it into the loop that should load ahead");
  }

  Allocation onChip(TensorId tensor, Buffer& buffer) {
    const TensorNode& node = graph_[tensor];
    const bool shared = node.memory == MemoryType::Shared;
    int position = 0;
    // Unrolled steps get shared memory of their own, so that no barrier need stand between them.
    const bool stopsAtUnroll = shared || node.circularStages > 0;
    while (position < node.computeAt &&
           !(stopsAtUnroll && loops_[node.loop[position]].type == ParallelType::Unroll)) {
      ++position;
    }
    if (node.circularStages > 0) position = circularAxis(tensor, position) + 1;

    Allocation storage{.depth = length(loops_.nestOf(tensor, position))};
    for (int k = 0; k < length(node.loop); ++k) {
      const AxisId axis = node.loop[k];
      const ParallelType type = loops_[axis].type;
      if (graph_[axis].kind != AxisKind::Iteration || isBlock(type)) continue;
      if (isThread(type) ? !shared : k < position) continue;
      if (!shared && !loops_[axis].extent.constant()) refuseDynamic(tensor, axis);
      storage.axes.push_back(axis);
      buffer.size = buffer.size * loops_[axis].extent;
    }
    checkTransposedLoops(tensor, storage);
    stablePartition(storage.axes,
                    [&](AxisId axis) { return loops_[axis].type != ParallelType::Vectorize; });
    if (node.circularStages > 0) {
      storage.circularLoop = loops_.classOf(node.loop[position - 1]);
      storage.stageSize = std::exchange(buffer.size, buffer.size * node.circularStages);
      --storage.depth;
    }
    if (!shared && buffer.size->value > mostLocalBytes / sizeOf(buffer.type)) {
      refuseLowering(
          graph_, tensor,
          concat(quoted(graph_, tensor), " would hold ", buffer.size->value,
                 " elements in each thread, and the limit is ", mostLocalBytes, " bytes"),
          "inline it further, bind its axes to threads, or make it Shared or Global");
    }
    return storage;
  }

  /// With one of the two axes stored, every point of its loop would have the same place.
  void checkTransposedLoops(TensorId tensor, const Allocation& storage) const {
    for (const auto& [x, y, type] : loops_.swizzlesOf(tensor)) {
      const bool storesX = contains(storage.axes, x);
      if (type != SwizzleType::Transpose || storesX == contains(storage.axes, y)) continue;
      const TensorNode& node = graph_[tensor];
      refuseLowering(graph_, tensor,
                     concat("a Transpose swizzle exchanges the loop of ",
                            axisName(graph_, tensor, storesX ? x : y), ", which its ",
                            toString(node.memory), " buffer holds, with that of its axis ",
                            indexOf(node.loop, storesX ? y : x), ", which it does not"),
                     "swizzle two axes of which it holds both or neither, or make it Global");
    }
  }

  [[noreturn]] void refuseDynamic(TensorId tensor, AxisId axis) const {
    refuseLowering(
        graph_, tensor,
        concat(quoted(graph_, tensor), " is Local and must hold all of its axis ",
               indexOf(graph_[tensor].loop, axis), ", whose extent is not constant"),
        "inline it past that axis, bind the axis to threads or blocks, or make the tensor "
        "Shared or Global");
  }

  void noteRewrites(TensorId tensor, const Allocation& storage, Buffer& buffer) const {
    const bool global = buffer.memory == MemoryType::Global;
    const bool repeats = global && !part_.frames.at(tensor).foreign().empty();
    for (const int place : loops_.nestOf(tensor)) {
      const auto advances = [&](AxisId axis) {
        return loops_.classOf(axis) == place && graph_[axis].kind == AxisKind::Iteration;
      };
      const std::vector<AxisId>& stored = global ? graph_[tensor].loop : storage.axes;
      if (place != storage.circularLoop && (repeats || std::ranges::none_of(stored, advances))) {
        buffer.rewritingLoops.push_back(loops_.classes[place].number);
      }
    }
  }

  KernelPart& part_;
  const Graph& graph_;
  Loops& loops_;
  Kernel& kernel_;
  std::vector<bool> partial_;  // by tensor: a reduction, or a copy of one
  std::map<std::pair<int, DataType>, BufferId> arguments_;
};

}  // namespace allocation

SINTER_DECL void allocate(KernelPart& part, Kernel& kernel) {
  part.storage.resize(part.graph.tensors.size());
  allocation::Allocator allocator(part, kernel);
  for (const TensorId tensor : part.tensors) part.storage[tensor.value] = allocator(tensor);
}

}  // namespace sinter::detail
