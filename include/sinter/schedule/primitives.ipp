#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/ir/print.hpp"
#include "sinter/scalar/tape.hpp"
#include "sinter/schedule/primitives.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace primitives {

SINTER_DECL void requireSerial(const ScheduleCall& call, TensorId tensor, int place) {
  const ParallelType type = call.graph[call.graph[tensor].loop[place]].parallel;
  if (type == ParallelType::Serial) return;
  call.refuse({tensor}, concat(call.axisName(tensor, place), " is bound to ", toString(type)),
              "transform the axis first, and parallelize afterwards");
}

/// The places of two different axes that may both be changed.
SINTER_DECL std::pair<int, int> freePair(const ScheduleCall& call, TensorId tensor, int a, int b) {
  const int first = call.axisPlace(tensor, a);
  const int second = call.axisPlace(tensor, b);
  if (first == second) {
    call.refuse({tensor}, concat(call.axisName(tensor, first), " is named twice"),
                "name two different axes");
  }
  call.requireUnfrozen(tensor, std::min(first, second));
  return {first, second};
}

SINTER_DECL void requireFactor(const ScheduleCall& call, TensorId tensor, int place,
                               const Expr& factor) {
  if (factor.isReal() || !factor.isUniform() || factor->bounds.high < 1) {
    call.refuse({tensor},
                concat("the factor for ", call.axisName(tensor, place), " is ",
                       exprText(call.graph, factor), ", which is not a positive integer"),
                "split by an integer of at least 1");
  }
}

/// Extents that wrap round would leave loops and buffers too short.
SINTER_DECL void requireCountable(const ScheduleCall& call, TensorId tensor, int place,
                                  const Expr& factor) {
  if (!factor.constant()) return;
  const auto least = [](const Expr& extent) {
    const Number size = evaluate(extent, [](const Symbol&) { return Number(1); });
    return std::max(static_cast<double>(size.integer), 1.0);
  };
  const auto step = static_cast<double>(factor->value);
  const std::vector<AxisId>& loop = call.graph[tensor].loop;
  double points = 1;
  for (const AxisId axis : loop) {
    const double extent = least(call.graph[axis].extent);
    points *= axis == loop[place] ? std::ceil(extent / step) * step : extent;
  }
  if (points < 0x1p63) return;
  call.refuse({tensor},
              concat("a split of ", call.axisName(tensor, place), " by ", factor->value,
                     " would give its loops 2^63 points or more"),
              "split by a smaller factor");
}

/// Analyses walk each path from a loop axis to the root, and merging the parts of a split doubles
/// those.
SINTER_DECL void requireFewPaths(const ScheduleCall& call, TensorId tensor, int major, int minor) {
  constexpr std::int64_t mostPaths = 4096;
  const Graph& graph = call.graph;
  const std::vector<AxisId> pair = {graph[tensor].loop[major], graph[tensor].loop[minor]};
  std::unordered_map<AxisId, std::int64_t> paths;
  const auto pathsFrom = [&](const std::vector<AxisId>& axes) {
    std::int64_t count = 0;
    for (const AxisId axis : axes) count += paths.try_emplace(axis, 1).first->second;
    return count;
  };
  for (const TransformId id : graph.transformsBetween({}, pair)) {
    const std::int64_t count = pathsFrom(graph[id].inputs);
    for (const AxisId output : graph[id].outputs) paths[output] = count;
  }
  if (pathsFrom(pair) <= mostPaths) return;
  call.refuse(
      {tensor},
      concat(call.axisName(tensor, major), " and axis ", minor, " lead back to its root axes by ",
             pathsFrom(pair), " paths, and the limit is ", mostPaths),
      "merge the parts of a split again less often");
}

SINTER_DECL bool hasDataSwizzle(const Graph& graph, TensorId tensor) {
  const auto transforms = graph.transformsBetween(graph[tensor].logical, graph[tensor].loop);
  return std::ranges::any_of(transforms, [&](TransformId id) {
    return graph[id].kind == TransformKind::Swizzle && graph[id].mode == SwizzleMode::Data;
  });
}

SINTER_DECL void requireSwizzlable(const ScheduleCall& call, TensorId tensor, int place) {
  const Graph& graph = call.graph;
  const TensorNode& node = graph[tensor];
  for (const AxisId source : graph.sourcesIn(node.root, {node.loop[place]})) {
    if (graph[source].kind == AxisKind::Iteration) continue;
    call.refuse({tensor},
                concat(call.axisName(tensor, place), " derives from a ",
                       graph[source].isReduction() ? "reduction" : "broadcast", " axis"),
                "swizzle axes that are made of iteration axes alone");
  }
  for (const TransformId id : graph.transformsBetween(node.root, {node.loop[place]})) {
    if (graph[id].kind != TransformKind::Swizzle) continue;
    call.refuse({tensor}, concat(call.axisName(tensor, place), " is already swizzled"),
                "swizzles do not compose, so choose one of them");
  }
}

SINTER_DECL void requireSwizzleExtents(const ScheduleCall& call, TensorId tensor, SwizzleType type,
                                       int x, int y) {
  if (type == SwizzleType::ZShape) return;
  const Graph& graph = call.graph;
  const Expr& extent = graph[graph[tensor].loop[x]].extent;
  const std::string needs = concat("the ", toString(type), " swizzle of axes ", x, " and ", y,
                                   " of ", call.quoted(tensor), " needs ");
  if (!extent.constant() || extent != graph[graph[tensor].loop[y]].extent) {
    call.refuse({tensor}, needs + "equal, constant extents",
                "split both axes by one constant, and swizzle the inner parts");
  }
  const auto size = static_cast<std::uint64_t>(extent->value);
  if (type == SwizzleType::XOR && (size < 2 || !std::has_single_bit(size))) {
    call.refuse({tensor}, needs + "an extent that is a power of two above 1",
                "split by a power of two, or use CyclicShift");
  }
}

/// The innermost inlined axis that is a serial loop outside every Unroll, or -1.
SINTER_DECL int circularPlace(const Graph& graph, TensorId tensor) {
  int found = -1;
  for (int place = 0; place < graph[tensor].computeAt; ++place) {
    const Axis& axis = graph[graph[tensor].loop[place]];
    if (axis.parallel == ParallelType::Unroll) break;
    if (!isLaunched(axis.parallel) && !axis.isBroadcast()) found = place;
  }
  return found;
}

/// The tensor that a circular buffer loads.
SINTER_DECL TensorId circularSource(const ScheduleCall& call, TensorId tensor) {
  const Graph& graph = call.graph;
  const std::vector<TensorId> producers = graph.producers(tensor);
  if (producers.empty() || !graph[graph[tensor].definition].isCopy()) {
    call.refuse({tensor}, concat(call.quoted(tensor), " is not a copy of a tensor"),
                "buffer the tensor that cacheAfter returns");
  }
  const MemoryType from = graph[producers.front()].memory;
  const MemoryType to = graph[tensor].memory;
  if (from == MemoryType::Local || to == MemoryType::Global || from == to) {
    call.refuse({tensor},
                concat(call.quoted(tensor), " copies from ", toString(from), " to ", toString(to),
                       " memory"),
                "buffer a copy from Global to Shared or Local memory, or from Shared to Local");
  }
  return producers.front();
}

}  // namespace primitives

SINTER_DECL void splitAxis(const ScheduleCall& call, TensorId tensor, int axis, const Expr& factor,
                           SplitSide side) {
  Graph& graph = call.graph;
  const int place = call.axisPlace(tensor, axis);
  call.requireUnfrozen(tensor, place);
  primitives::requireSerial(call, tensor, place);
  primitives::requireFactor(call, tensor, place, factor);
  primitives::requireCountable(call, tensor, place, factor);

  std::vector<AxisId>& loop = graph[tensor].loop;
  const auto [outer, inner] = graph.split(loop[place], factor, side);
  loop[place] = outer;
  loop.insert(loop.begin() + place + 1, inner);
  if (factor->bounds.low < 1) {
    graph.requirements.push_back(
        {.a = lessEqual(1, factor),
         .message = {{.text = "a split of ", .tensor = tensor},
                     {.text = " needs a positive factor, not ", .value = factor}},
         .where = call.where});
  }
  graph.scheduled = true;
}

SINTER_DECL void mergeAxes(const ScheduleCall& call, TensorId tensor, int outer, int inner) {
  Graph& graph = call.graph;
  const auto [major, minor] = primitives::freePair(call, tensor, outer, inner);
  std::vector<AxisId>& loop = graph[tensor].loop;
  if (graph[loop[major]].isReduction() != graph[loop[minor]].isReduction()) {
    const bool isMajor = graph[loop[major]].isReduction();
    call.refuse({tensor},
                concat(call.axisName(tensor, isMajor ? major : minor), " is a reduction, and axis ",
                       isMajor ? minor : major, " is not"),
                "merge reduction axes only with each other");
  }
  primitives::requireSerial(call, tensor, major);
  primitives::requireSerial(call, tensor, minor);
  primitives::requireFewPaths(call, tensor, major, minor);

  const AxisId merged = graph.merge(loop[major], loop[minor]);
  loop[std::min(major, minor)] = merged;
  loop.erase(loop.begin() + std::max(major, minor));
  graph.scheduled = true;
}

SINTER_DECL void reorderAxes(const ScheduleCall& call, TensorId tensor,
                             const std::vector<std::pair<int, int>>& oldToNew) {
  std::vector<AxisId>& loop = call.graph[tensor].loop;
  std::vector<AxisId> reordered(loop.size());
  for (const auto& [source, target] : oldToNew) {
    const int from = call.axisPlace(tensor, source);
    const int to = call.axisPlace(tensor, target);
    if (contains(reordered, loop[from])) {
      call.refuse({tensor}, concat(call.axisName(tensor, from), " is moved twice"),
                  "give each axis one new place");
    }
    if (reordered[to]) {
      call.refuse({tensor}, concat("two axes are to become ", call.axisName(tensor, to)),
                  "give each place to one axis");
    }
    reordered[to] = loop[from];
  }
  for (const AxisId axis : loop) {
    if (!contains(reordered, axis)) *std::ranges::find(reordered, AxisId()) = axis;
  }
  if (reordered == loop) return;
  const auto firstMoved = std::ranges::mismatch(loop, reordered).in1 - loop.begin();
  call.requireUnfrozen(tensor, static_cast<int>(firstMoved));
  loop = std::move(reordered);
  call.graph.scheduled = true;
}

SINTER_DECL void swizzleAxes(const ScheduleCall& call, TensorId tensor, SwizzleType type, int x,
                             int y, SwizzleMode mode) {
  Graph& graph = call.graph;
  const auto [first, second] = primitives::freePair(call, tensor, x, y);
  primitives::requireSwizzlable(call, tensor, first);
  primitives::requireSwizzlable(call, tensor, second);
  if (mode == SwizzleMode::Data && graph[tensor].memory == MemoryType::Global) {
    call.refuse(
        {tensor},
        concat(call.quoted(tensor), " is in Global memory, whose layout cannot be swizzled"),
        "swizzle a cache in Shared memory, or use SwizzleMode::Loop");
  }
  primitives::requireSwizzleExtents(call, tensor, type, first, second);

  std::vector<AxisId>& loop = graph[tensor].loop;
  const auto outputs = graph.swizzle(loop[first], loop[second], type, mode);
  for (const int place : {first, second}) {
    graph[loop[place]].parallel = ParallelType::Serial;
    graph[loop[place]].clustered = false;
  }
  loop[first] = outputs.first;
  loop[second] = outputs.second;
  graph.scheduled = true;
}

SINTER_DECL std::string obstacleToBinding(const Axis& axis, ParallelType type) {
  const bool needsConstant = type == ParallelType::Vectorize || type == ParallelType::Unroll ||
                             type == ParallelType::Group || type == ParallelType::Mma;
  if (type == ParallelType::Group && axis.kind != AxisKind::Iteration) {
    return axis.isReduction() ? "it is a reduction" : "it is a broadcast";
  }
  return needsConstant && !axis.extent.constant() ? "its extent is not constant" : "";
}

SINTER_DECL void parallelizeAxis(const ScheduleCall& call, TensorId tensor, int axis,
                                 ParallelType type) {
  const int place = call.axisPlace(tensor, axis);
  Axis& node = call.graph[call.graph[tensor].loop[place]];
  if (const std::string obstacle = obstacleToBinding(node, type); !obstacle.empty()) {
    call.refuse({tensor},
                concat(call.axisName(tensor, place), " cannot be ", toString(type), ": ", obstacle),
                concat("split ", type == ParallelType::Group ? "an iteration" : "the",
                       " axis by a constant, and bind the part that has that extent"));
  }
  if (node.parallel == type) return;
  node.parallel = type;
  node.clustered = false;
  call.graph.scheduled = true;
}

SINTER_DECL void clusterAxis(const ScheduleCall& call, TensorId tensor, int axis) {
  const int place = call.axisPlace(tensor, axis);
  Axis& node = call.graph[call.graph[tensor].loop[place]];
  if (node.parallel != ParallelType::BIDx) {
    call.refuse({tensor}, concat(call.axisName(tensor, place), " is not bound to BIDx"),
                "parallelize it with BIDx first");
  }
  if (node.extent.constant().value_or(0) < 2) {
    call.refuse({tensor},
                concat(call.axisName(tensor, place), " has no constant extent of 2 or more"),
                "split by the number of blocks in a cluster, and cluster that part");
  }
  node.clustered = true;
  call.graph.scheduled = true;
}

SINTER_DECL void setMemoryType(const ScheduleCall& call, TensorId tensor, MemoryType type) {
  Graph& graph = call.graph;
  if (type != MemoryType::Global && (graph.isInput(tensor) || graph.isOutput(tensor))) {
    const bool isInput = graph.isInput(tensor);
    call.refuse({tensor},
                concat(call.quoted(tensor), " is an ", isInput ? "input" : "output",
                       ", so it stays in Global memory"),
                concat("set the memory type of the tensor that ",
                       isInput ? "cacheAfter" : "cacheBefore", " returns"));
  }
  if (type == MemoryType::Global && primitives::hasDataSwizzle(graph, tensor)) {
    call.refuse({tensor},
                concat(call.quoted(tensor), " has a Data swizzle, which Global memory cannot have"),
                "keep it in Shared memory, or use SwizzleMode::Loop");
  }
  if (graph[tensor].memory == type) return;
  graph[tensor].memory = type;
  graph.scheduled = true;
}

SINTER_DECL void setVectorMode(const ScheduleCall& call, TensorId tensor, VectorMode mode) {
  if (call.graph[tensor].vectorMode == mode) return;
  call.graph[tensor].vectorMode = mode;
  call.graph.scheduled = true;
}

SINTER_DECL void setCopyMode(const ScheduleCall& call, TensorId tensor, CopyMode mode) {
  if (std::exchange(call.graph[tensor].copyMode, mode) != mode) call.graph.scheduled = true;
}

SINTER_DECL void circularBuffer(const ScheduleCall& call, TensorId tensor, int stages) {
  Graph& graph = call.graph;
  if (stages < 2) {
    call.refuse({tensor}, concat(call.quoted(tensor), " cannot have ", stages, " stages"),
                "ask for 2 or more");
  }
  const TensorId source = primitives::circularSource(call, tensor);
  const int place = primitives::circularPlace(graph, tensor);
  if (place < 0) {
    call.refuse(
        {tensor},
        concat(call.quoted(tensor), " is not inlined into a serial loop outside any Unroll"),
        "first inline it into the loop whose loads should run ahead");
  }
  const Edge edge{Edge::Kind::ToConsumer, source, tensor};
  if (matchedPosition(graph, edge, graph[source].computeAt).value_or(0) > place) {
    call.refuse({tensor, source},
                concat(call.quoted(source), " is inlined into the circular loop, ",
                       call.axisName(tensor, place), ", so it cannot be read ahead"),
                concat("inline ", call.quoted(source), " outside that loop"));
  }
  graph[tensor].circularStages = stages;
  graph.scheduled = true;
}

}  // namespace sinter::detail
