#pragma once

#include "sinter/lower/accesses.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace accesses {

using IndexOf = std::function<Expr(AxisId)>;

SINTER_DECL bool isDataSwizzle(const Transform& transform) {
  return transform.kind == TransformKind::Swizzle && transform.mode == SwizzleMode::Data;
}

SINTER_DECL bool isLaidOutAnew(const Graph& graph, AxisId axis) {
  if (!graph[axis].definition) return false;
  const Transform& transform = graph[graph[axis].definition];
  return isDataSwizzle(transform) || std::ranges::any_of(transform.inputs, [&](AxisId input) {
           return isLaidOutAnew(graph, input);
         });
}

/// The index along `axis` at which an element is stored, which Data swizzles move.
SINTER_DECL Expr storedIndex(KernelPart& part, AxisId axis, const IndexOf& plain) {
  if (!isLaidOutAnew(part.graph, axis)) return plain(axis);
  Loops& loops = *part.loops;
  const Transform& transform = part.graph[part.graph[axis].definition];
  const auto extentOf = [&](AxisId of) { return loops.terms.extentOf(loops.promotion(of)); };
  const bool isFirst = transform.outputs[0] == axis;
  const Expr first = storedIndex(part, transform.inputs[0], plain);
  if (transform.kind == TransformKind::Split) {
    const Expr inner = extentOf(transform.outputs[1]);
    return isFirst ? floorDiv(first, inner) : floorMod(first, inner);
  }
  const Expr second = storedIndex(part, transform.inputs[1], plain);
  const Expr inner = extentOf(transform.inputs[1]);
  if (transform.kind == TransformKind::Merge) return first * inner + second;
  if (!isDataSwizzle(transform)) return isFirst ? first : second;
  const auto [x, y] = swizzled(transform.swizzle, first, second, inner);
  return isFirst ? x : y;
}

SINTER_DECL Expr onChipIndex(KernelPart& part, TensorId tensor, const IndexOf& plain) {
  const Allocation& storage = part.storage[tensor.value];
  Expr index = 0;
  for (const AxisId axis : storage.axes) {
    index = index * (*part.loops)[axis].extent + storedIndex(part, axis, plain);
  }
  if (storage.circularLoop < 0) return index;
  const Expr& step = part.loops->classes[storage.circularLoop].variable;
  return index + floorMod(step, part.graph[tensor].circularStages) * storage.stageSize;
}

SINTER_DECL Expr globalIndex(const KernelPart& part, TensorId tensor,
                             const std::vector<Expr>& indices) {
  const Layout& layout = part.storage[tensor.value].layout;
  const std::vector<AxisId> axes = part.graph.visibleAxes(tensor);
  std::vector<Expr> terms = {layout.offset};
  for (int k = 0; k < length(axes); ++k) {
    if (!part.graph[axes[k]].isBroadcast()) terms.push_back(indices[k] * layout.strides[k]);
  }
  return sumOf(terms);
}

SINTER_DECL bool spreadsOver(const KernelPart& part, TensorId tensor, ParallelType type) {
  return std::ranges::any_of(part.graph[tensor].loop, [&](AxisId axis) {
    return part.graph[axis].kind == AxisKind::Iteration && (*part.loops)[axis].type == type;
  });
}

SINTER_DECL bool isInLastBlock(const KernelPart& part, TensorId tensor, ParallelType type) {
  const auto found = part.lastBlocks.find(tensor);
  return isBlock(type) && found != part.lastBlocks.end() &&
         found->second.dimensions[dimensionOf(type)];
}

/// Whether index 0 of `type` stores the tensor for all the others.
SINTER_DECL bool hasOneWriter(const KernelPart& part, TensorId tensor, ParallelType type) {
  const MemoryType memory = part.graph[tensor].memory;
  return (memory == MemoryType::Global || (memory == MemoryType::Shared && isThread(type))) &&
         part.loops->launch[type] != 1 && !spreadsOver(part, tensor, type) &&
         !isInLastBlock(part, tensor, type);
}

/// Finds how far a read reaches, and refuses one that the producer's memory cannot serve.
class ReadCheck {
 public:
  ReadCheck(KernelPart& part, TensorId reader, TensorId producer, const IndexOf& wanted)
      : part_(part), graph_(part.graph), reader_(reader), producer_(producer), wanted_(wanted) {}

  Reach run() {
    const Loops& loops = *part_.loops;
    const Allocation& storage = part_.storage[producer_.value];
    const int shared = sharedDepth(loops, producer_, reader_);
    if (shared < storage.depth + (storage.circularLoop >= 0 ? 1 : 0)) {
      refuse(concat("is inlined into a loop that its consumer ", quoted(graph_, reader_), " lacks"),
             "inline it at a lower position");
    }
    for (const AxisId axis : graph_[producer_].loop) {
      const LoopClass& loop = loops[axis];
      const bool isShared = loop.nests() && loop.depth < shared;
      if (graph_[axis].isReduction() && isShared) {
        refuse(concat("is still being reduced along its axis ", placeOf(axis),
                      " in the loop where ", quoted(graph_, reader_), " reads it"),
               "inline the producers that the two have in common left of that axis");
      }
      if (graph_[axis].kind != AxisKind::Iteration) continue;
      if (isLaunched(loop.type)) {
        checkLaunched(axis);
      } else if (isShared && loop.extent != 1 && !isSamePoint(axis)) {
        refuse(concat("shares the loop of its axis ", placeOf(axis), " with ",
                      quoted(graph_, reader_), ", which reads what another step of it computes"),
               "inline it, and the producers that the two have in common, left of that axis");
      }
    }
    const bool everyThreadReads = part_.definitionOf(reader_).kind == OpKind::Reduction;
    const bool everyThreadWrites = std::ranges::any_of(graph_[producer_].loop, [&](AxisId axis) {
      return loops[axis].type == ParallelType::Bulk;
    });
    for (const ParallelType type : LaunchExtents::types) {
      if (hasOneWriter(part_, producer_, type) &&
          (everyThreadReads || everyThreadWrites || !hasOneWriter(part_, reader_, type))) {
        extend(type);
      }
    }
    return reach_;
  }

 private:
  int placeOf(AxisId axis) const { return indexOf(graph_[producer_].loop, axis); }

  bool isSameIndex(AxisId axis) const {
    return wanted_(axis) == part_.frames.at(producer_).promotedIndex(axis);
  }

  /// Whether the element is computed at the reader's own step, thread or block along `axis`.
  bool isSamePoint(AxisId axis) const {
    for (const auto& [x, y, type] : part_.loops->swizzlesOf(producer_)) {
      if (type == SwizzleType::Transpose && (axis == x || axis == y)) {
        return isSameIndex(axis == x ? y : x);
      }
      if (axis == y) return isSameIndex(x) && isSameIndex(y);
    }
    return isSameIndex(axis);
  }

  void extend(ParallelType type) {
    reach_ = std::max(reach_, isBlock(type) ? Reach::Grid : Reach::Block);
  }

  void checkLaunched(AxisId axis) {
    const LoopClass& loop = (*part_.loops)[axis];
    const MemoryType memory = graph_[producer_].memory;
    if (part_.loops->launch[loop.type] == 1) return;
    if (isSamePoint(axis)) {
      // Under a Loop swizzle, a slot of shared memory passes from thread to thread.
      const bool movesOn = wanted_(axis) != loop.variable && isThread(loop.type);
      if (memory == MemoryType::Shared && movesOn) extend(loop.type);
      return;
    }
    if (memory == MemoryType::Local || (memory == MemoryType::Shared && isBlock(loop.type))) {
      refuse(concat("is ", toString(memory), ", but ", quoted(graph_, reader_),
                    " reads elements that other ", isBlock(loop.type) ? "blocks" : "threads",
                    " compute along its axis ", placeOf(axis), ", which is ", toString(loop.type)),
             concat("parallelize the two alike, or call setMemoryType(MemoryType::",
                    isBlock(loop.type) ? "Global" : "Shared", ") on it"));
    }
    extend(loop.type);
  }

  [[noreturn]] void refuse(std::string_view cause, std::string_view fix) const {
    refuseLowering(graph_, producer_, concat(quoted(graph_, producer_), " ", cause), fix);
  }

  KernelPart& part_;
  const Graph& graph_;
  TensorId reader_, producer_;
  const IndexOf& wanted_;
  Reach reach_ = Reach::Thread;
};

}  // namespace accesses

SINTER_DECL int sharedDepth(const Loops& loops, TensorId a, TensorId b) {
  const std::vector<int> first = loops.nestOf(a);
  return static_cast<int>(std::ranges::mismatch(first, loops.nestOf(b)).in1 - first.begin());
}

SINTER_DECL Expr scatterIndex(const Operation& scatter) {
  return variable(SymbolKind::Data, 1, scatter.scatterExtent, -1);
}

SINTER_DECL Element resultAccess(KernelPart& part, TensorId tensor) {
  const Graph& graph = part.graph;
  const LoopFrame& frame = part.frames.at(tensor);
  const Allocation& storage = part.storage[tensor.value];
  if (graph[tensor].memory == MemoryType::Global) {
    std::vector<Expr> indices;
    for (const AxisId axis : graph.visibleAxes(tensor)) indices.push_back(frame.index(axis));
    const Operation& operation = part.definitionOf(tensor);
    if (operation.kind == OpKind::Scatter) indices[operation.axis] = scatterIndex(operation);
    return {storage.buffer, accesses::globalIndex(part, tensor, indices)};
  }
  const accesses::IndexOf plain = [&](AxisId axis) { return frame.promotedIndex(axis); };
  for (const AxisId axis : graph[tensor].loop) {
    if (!contains(storage.axes, axis) && graph[axis].kind == AxisKind::Iteration &&
        accesses::storedIndex(part, axis, plain) != plain(axis)) {
      refuseLowering(
          graph, tensor,
          concat("a Data swizzle moves elements along ", axisName(graph, tensor, axis),
                 ", which is not stored in one ", toString(graph[tensor].memory), " buffer"),
          "swizzle axes that are all stored, or make the tensor Shared");
    }
  }
  return {storage.buffer, accesses::onChipIndex(part, tensor, plain)};
}

SINTER_DECL bool hasPlacesForHoles(const KernelPart& part, TensorId tensor) {
  if (part.graph[tensor].memory != MemoryType::Local) return false;
  // A swizzle permutes only the points within its extents.
  const std::vector<SwizzledAxes> swizzles = part.loops->swizzlesOf(tensor);
  return std::ranges::none_of(part.storage[tensor.value].axes, [&](AxisId axis) {
    return accesses::isLaidOutAnew(part.graph, axis) ||
           std::ranges::any_of(swizzles, [&](const SwizzledAxes& pair) { return pair.y == axis; });
  });
}

SINTER_DECL Expr writerPredicate(const KernelPart& part, TensorId tensor) {
  std::vector<Expr> conditions;
  for (const ParallelType type : LaunchExtents::types) {
    if (accesses::hasOneWriter(part, tensor, type)) {
      conditions.push_back(equal(part.loops->launch.index(type), 0));
    }
  }
  if (part.graph[tensor].memory == MemoryType::Global && part.graph[tensor].uses.empty()) {
    for (const LoopFrame::Foreign& foreign : part.frames.at(tensor).foreign()) {
      conditions.push_back(equal(foreign.index, 0));
    }
  }
  return allOf(conditions);
}

SINTER_DECL Element operandAccess(KernelPart& part, const LoopFrame& reader, TensorId producer,
                                  const std::vector<Expr>& indices) {
  Element access{.buffer = part.storage[producer.value].buffer};
  const bool global = part.graph[producer].memory == MemoryType::Global;
  if (global) access.index = accesses::globalIndex(part, producer, indices);
  if (part.graph.isInput(producer)) return access;

  LoopFrame::Locator locator(reader, producer, indices);
  const accesses::IndexOf wanted = [&](AxisId axis) { return locator.promotedIndex(axis); };
  access.reach = accesses::ReadCheck(part, reader.tensor(), producer, wanted).run();
  if (!global) access.index = accesses::onChipIndex(part, producer, wanted);
  return access;
}

}  // namespace sinter::detail
