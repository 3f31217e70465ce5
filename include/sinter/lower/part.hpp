#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sinter/kernel/kernel.hpp"
#include "sinter/lower/frame.hpp"

namespace sinter::detail {

/// Where a tensor's elements are kept.
struct Allocation {
  BufferId buffer = {};
  Layout layout = {};             // if Global
  std::vector<AxisId> axes = {};  // otherwise the loop axes that it is dense over, major first
  int depth = 0;                  // how many loops of the tensor's nest lie around its life
  int circularLoop = -1;          // a loop class
  Expr stageSize = {};
};

/// A grid reduction whose result only the last block to arrive has, as has all that follows from
/// it.
struct LastBlock {
  Expr flag;
  std::array<bool, 3> dimensions;
};

/// One operation's statement, with those that stand around the loops of its nest.
struct Placement {
  struct Surround {
    int depth;  // inside this many loops of the nest
    Block before = {}, after = {};
  };
  OpId operation = {};
  std::vector<int> nest = {};
  Block statements = {};
  std::vector<Surround> surrounds = {};
};

/// One scheduled graph on its way to a block of statements. Each pass fills in the next fields.
struct KernelPart {
  Graph graph;
  std::vector<TensorId> tensors = {};  // the live ones, producers first
  std::vector<bool> isOutput = {};     // by tensor
  std::unique_ptr<Loops> loops = {};
  std::unordered_map<TensorId, LoopFrame> frames = {};  // of the results: see LoopFrame::Span
  std::vector<Allocation> storage = {};                 // by tensor
  std::unordered_map<TensorId, LastBlock> lastBlocks = {};
  std::vector<Placement> placements = {};
  Block body = {};

  const Operation& definitionOf(TensorId tensor) const { return graph[graph[tensor].definition]; }
  /// Whether it is the first result of an operation, and so stands for that operation.
  bool leads(TensorId tensor) const {
    return !graph.isInput(tensor) && definitionOf(tensor).results[0] == tensor;
  }
  bool reduces() const {
    return std::ranges::any_of(tensors, [&](TensorId tensor) {
      return leads(tensor) && definitionOf(tensor).kind == OpKind::Reduction;
    });
  }
  /// False for a sibling that nothing reads.
  bool isNeeded(TensorId tensor) const {
    return isOutput[tensor.value] || !graph[tensor].uses.empty();
  }
};

}  // namespace sinter::detail
