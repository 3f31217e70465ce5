#pragma once

#include "sinter/analysis/axis_map.hpp"
#include "sinter/lower/loops.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace loop_classes {

/// `axes`, and every axis of their tensor from which one derives.
SINTER_DECL std::vector<AxisId> withSources(const Graph& graph, std::vector<AxisId> axes) {
  for (const TransformId id : graph.transformsBetween({}, axes)) {
    axes.insert(axes.end(), graph[id].inputs.begin(), graph[id].inputs.end());
  }
  return axes;
}

}  // namespace loop_classes

SINTER_DECL Expr LaunchExtents::index(ParallelType type) const {
  return variable(isBlock(type) ? SymbolKind::Block : SymbolKind::Thread, dimensionOf(type),
                  (*this)[type]);
}

SINTER_DECL Loops::Loops(const Graph& graph, const std::vector<TensorId>& tensors)
    : terms(graph, tensors),
      graph_(graph),
      sets_(graph.axes.size()),
      members_(graph.axes.size()),
      promotions_(graph.axes.size()),
      promoting_(graph.axes.size()),
      places_(graph.axes.size(), -1) {
  std::vector<TensorId> computed = tensors;
  std::erase_if(computed, [&](TensorId tensor) { return graph.isInput(tensor); });
  for (const TensorId tensor : computed) {
    joinInlinedAxes(tensor);
    if (graph[graph[tensor].definition].results[0] == tensor) joinSiblings(tensor);
    for (const TransformId id : graph.transformsBetween({}, graph[tensor].loop)) {
      if (graph[id].kind != TransformKind::Swizzle) continue;
      for (const int k : {0, 1}) sets_.join(graph[id].inputs[k].value, graph[id].outputs[k].value);
    }
  }
  for (const TensorId tensor : computed) {
    for (const AxisId axis : loop_classes::withSources(graph, graph[tensor].loop)) {
      members_[sets_.find(axis.value)].push_back({tensor, axis});
    }
  }
  for (const TensorId tensor : computed) addClasses(tensor);
  for (const TensorId tensor : computed) {
    checkBindings(tensor);
    addSwizzles(tensor);
  }
  for (const TensorId tensor : computed) checkSwizzledReduction(tensor);
  for (const LoopClass& loop : classes) {
    if (isLaunched(loop.type) && !loop.idle)
      launch[loop.type] = maxOf(launch[loop.type], loop.extent);
  }
  nest(computed);
}

SINTER_DECL void Loops::joinInlinedAxes(TensorId producer) {
  const TensorNode& node = graph_[producer];
  if (node.computeAt == 0) return;
  const std::vector<AxisId> inlined = loop_classes::withSources(
      graph_, {node.loop.begin(), node.loop.begin() + std::min(node.computeAt, length(node.loop))});
  for (const TensorId consumer : graph_.consumers(producer)) {
    for (const auto& [mine, theirs] : permissiveMap(graph_, producer, consumer)) {
      if (contains(inlined, mine)) sets_.join(mine.value, theirs.value);
    }
  }
}

SINTER_DECL void Loops::joinSiblings(TensorId first) {
  for (const TensorId sibling : graph_.siblings(first)) {
    if (!haveSameLoops(graph_, first, sibling)) {
      refuseLowering(graph_, sibling,
                     concat(quoted(graph_, sibling), " and ", quoted(graph_, first),
                            " are written by one statement, but their loops differ"),
                     "schedule one and call propagateTransforms on it");
    }
    const bool bothUsed = !graph_[first].uses.empty() && !graph_[sibling].uses.empty();
    if (bothUsed && graph_[first].computeAt != graph_[sibling].computeAt) {
      refuseLowering(
          graph_, sibling,
          concat(quoted(graph_, sibling), " and ", quoted(graph_, first),
                 " are written by one statement, but are inlined at different positions"),
          "inline both at the same position");
    }
    std::vector<std::pair<AxisId, AxisId>> pending;
    for (int k = 0; k < length(graph_[first].loop); ++k) {
      pending.emplace_back(graph_[first].loop[k], graph_[sibling].loop[k]);
    }
    while (!pending.empty()) {
      const auto [a, b] = pending.back();
      pending.pop_back();
      sets_.join(a.value, b.value);
      const TransformId definition = graph_[a].definition;
      if (!definition || graph_[definition].outputs[0] != a) continue;
      for (int k = 0; k < length(graph_[definition].inputs); ++k) {
        pending.emplace_back(graph_[definition].inputs[k], graph_[graph_[b].definition].inputs[k]);
      }
    }
  }
}

SINTER_DECL TermId Loops::offer(AxisId axis) {
  const TransformId definition = graph_[axis].definition;
  if (!definition) return terms.of(axis);
  std::vector<TermId> inputs;
  for (const AxisId input : graph_[definition].inputs) {
    // An input that is the same loop, as across a merge with a broadcast, stands for itself.
    inputs.push_back(promoting_[sets_.find(input.value)] ? offer(input) : promotion(input));
  }
  return terms.derive(axis, inputs);
}

SINTER_DECL TermId Loops::promotion(AxisId axis) {
  const int set = sets_.find(axis.value);
  if (promotions_[set]) return promotions_[set];
  promoting_[set] = true;
  std::vector<std::pair<TermId, Member>> offers;
  for (const Member& member : members_[set]) {
    const TermId term = offer(member.axis);
    const auto same = [&](const auto& known) { return known.first == term; };
    if (std::ranges::none_of(offers, same)) offers.emplace_back(term, member);
  }
  promoting_[set] = false;

  // Among equals, one that shows how a reshape made it serves the tensors on both sides.
  stablePartition(
      offers, [&](const auto& known) { return terms[known.first].kind != AxisTerm::Kind::Leaf; });
  for (const auto& [term, member] : offers) {
    const auto covered = [&, big = term](const auto& other) {
      return terms.covers(big, other.first);
    };
    if (std::ranges::all_of(offers, covered)) return promotions_[set] = term;
  }
  const TensorId culprit = members_[set].front().tensor;
  refuseLowering(
      graph_, culprit,
      concat(quoted(graph_, culprit), " is inlined into a loop that its consumers (",
             join(offers, ", ",
                  [&](const auto& known) { return quoted(graph_, known.second.tensor); }),
             ") run over different axes, as a broadcast is resolved in two ways"),
      "inline it at a position left of that axis");
}

SINTER_DECL void Loops::addClasses(TensorId tensor) {
  for (const AxisId axis : graph_[tensor].loop) {
    int& place = places_[sets_.find(axis.value)];
    if (place < 0) {
      place = length(classes);
      const TermId term = promotion(axis);
      classes.push_back({.term = term, .extent = terms.extentOf(term)});
    }
    LoopClass& loop = classes[place];
    if (loop.tensor == tensor) {
      refuseLowering(graph_, tensor,
                     concat("inlining makes ", axisName(graph_, tensor, loop.axis),
                            " and its axis ", indexOf(graph_[tensor].loop, axis), " the same loop"),
                     "inline it or its producers at a lower position");
    }
    const ParallelType type = graph_[axis].parallel;
    if (type != ParallelType::Serial && loop.type != ParallelType::Serial && type != loop.type) {
      refuseLowering(graph_, tensor,
                     concat(axisName(graph_, tensor, axis), " is ", toString(type),
                            ", but shares its loop with ", axisName(graph_, loop.tensor, loop.axis),
                            ", which is ", toString(loop.type)),
                     "give both the same parallel type, or inline at a lower position");
    }
    if (type != ParallelType::Serial) loop.type = type;
    if (graph_[axis].clustered) clusterSize = static_cast<int>(loop.extent.constant().value_or(0));
    loop.idle = loop.idle && graph_[axis].isBroadcast();
    loop.tensor = tensor;
    loop.axis = axis;
  }
}

SINTER_DECL void Loops::checkBindings(TensorId tensor) const {
  std::vector<ParallelType> bound;
  for (const AxisId axis : graph_[tensor].loop) {
    const LoopClass& loop = (*this)[axis];
    if (loop.idle) continue;
    const bool shared = graph_[loop.tensor].definition != graph_[tensor].definition;
    const bool unrolled = loop.isLanes() || loop.type == ParallelType::Unroll;
    if (loop.isLanes() && shared) {
      refuseLowering(graph_, tensor,
                     concat(axisName(graph_, tensor, axis), " is ", toString(loop.type),
                            ", which one statement takes whole, but it shares that loop with ",
                            quoted(graph_, loop.tensor)),
                     "parallelize before inlining, so that inlining stops at this axis");
    }
    if (unrolled && loop.type != ParallelType::Bulk && !loop.extent.constant()) {
      refuseLowering(graph_, tensor,
                     concat(axisName(graph_, tensor, axis), " is ", toString(loop.type),
                            ", but inlining makes it run over an extent that is not constant"),
                     "inline at a lower position");
    }
    if (graph_[axis].isBroadcast()) continue;
    if ((isLaunched(loop.type) || loop.type == ParallelType::Vectorize) &&
        contains(bound, loop.type)) {
      refuseLowering(
          graph_, tensor,
          concat(axisName(graph_, tensor, axis), " is its second ", toString(loop.type), " axis"),
          "merge the two axes, or give one another parallel type");
    }
    bound.push_back(loop.type);
  }
}

SINTER_DECL void Loops::addSwizzles(TensorId tensor) {
  const TensorNode& node = graph_[tensor];
  for (const TransformId id : graph_.transformsBetween({}, node.loop)) {
    const Transform& swizzle = graph_[id];
    if (swizzle.kind != TransformKind::Swizzle) continue;
    const auto refuse = [&](std::string_view cause, std::string_view fix) {
      refuseLowering(graph_, tensor,
                     concat("the ", toString(swizzle.swizzle), " swizzle of ",
                            quoted(graph_, tensor), " ", cause),
                     fix);
    };
    const std::vector<AxisId> inlined(node.loop.begin(),
                                      node.loop.begin() + (node.uses.empty() ? 0 : node.computeAt));
    const int inlinedOutputs = length(graph_.sourcesIn(swizzle.outputs, inlined));
    for (const AxisId output : swizzle.outputs) {
      if (terms[promotion(output)].exact != terms.classOf(output)) {
        refuse("acts on an axis that inlining merges with a broadcast",
               "inline at a lower position");
      }
    }
    if (swizzle.mode == SwizzleMode::Data) {
      if (node.memory == MemoryType::Global) {
        refuse("changes the layout of a Global tensor", "use SwizzleMode::Loop, or Shared memory");
      }
      if (inlinedOutputs > 0) {
        refuse("changes the layout of axes that are inlined, and so not stored",
               "inline left of the swizzled axes");
      }
      continue;
    }
    if (inlinedOutputs == 1) {
      refuse("has the compute-at position between its axes", "inline left or right of both");
    }
    if (!contains(node.loop, swizzle.outputs[0]) || !contains(node.loop, swizzle.outputs[1])) {
      refuse("reorders loops that are transformed again",
             "make the Loop swizzle the last transform");
    }
    const LoopSwizzle order = {classOf(swizzle.outputs[0]), classOf(swizzle.outputs[1]),
                               swizzle.swizzle};
    if (contains(swizzles_, order)) continue;
    for (const LoopSwizzle& other : swizzles_) {
      if (other.x == order.x || other.x == order.y || other.y == order.x || other.y == order.y) {
        refuse("reorders a loop that another swizzle reorders too", "keep one of the two");
      }
    }
    swizzles_.push_back(order);
  }
}

SINTER_DECL std::vector<SwizzledAxes> Loops::swizzlesOf(TensorId tensor) const {
  std::vector<SwizzledAxes> found;
  for (const LoopSwizzle& swizzle : swizzles_) {
    SwizzledAxes axes = {{}, {}, swizzle.type};
    for (const AxisId axis : graph_[tensor].loop) {
      if (graph_[axis].isBroadcast()) continue;
      if (classOf(axis) == swizzle.x) axes.x = axis;
      if (classOf(axis) == swizzle.y) axes.y = axis;
    }
    if (axes.x && axes.y) found.push_back(axes);
  }
  return found;
}

SINTER_DECL void Loops::checkSwizzledReduction(TensorId tensor) const {
  for (const auto& [x, y, type] : swizzlesOf(tensor)) {
    if (graph_[x].isReduction() == graph_[y].isReduction()) continue;
    // The other swizzles move only y, so reducing y just takes a result's terms in another order.
    if (graph_[y].isReduction() && type != SwizzleType::Transpose) continue;
    const bool reducesX = graph_[x].isReduction();
    refuseLowering(graph_, tensor,
                   concat("inlining gives ", quoted(graph_, tensor), " a ", toString(type),
                          " swizzle that would move its axis ",
                          indexOf(graph_[tensor].loop, reducesX ? y : x), " while its axis ",
                          indexOf(graph_[tensor].loop, reducesX ? x : y), " is being reduced"),
                   "inline its producers left of the swizzled axes");
  }
}

SINTER_DECL void Loops::nest(const std::vector<TensorId>& tensors) {
  std::vector<std::vector<int>> outer(classes.size());
  std::vector<std::vector<int>> inner(classes.size());
  for (const TensorId tensor : tensors) {
    int previous = -1;
    for (const AxisId axis : graph_[tensor].loop) {
      const int place = classOf(axis);
      if (!classes[place].nests()) continue;
      if (previous >= 0 && !contains(outer[place], previous)) {
        outer[place].push_back(previous);
        inner[previous].push_back(place);
      }
      previous = place;
    }
  }
  const auto refuse = [&](int place, std::string_view cause) {
    const Member& first = members_[sets_.find(classes[place].axis.value)].front();
    refuseLowering(graph_, first.tensor,
                   concat("the loop that ", quoted(graph_, first.tensor), " shares with ",
                          axisName(graph_, classes[place].tensor, classes[place].axis), cause),
                   "inline it at a lower position, or give its consumers the same loop order");
  };
  std::vector<int> waiting;
  std::vector<int> ready;
  for (int place = 0; place < length(classes); ++place) {
    waiting.push_back(length(outer[place]));
    if (outer[place].empty()) ready.push_back(place);
  }
  for (int next = 0; next < length(ready); ++next) {
    const int place = ready[next];
    LoopClass& loop = classes[place];
    for (const int around : outer[place]) {
      if (classes[around].depth < loop.depth) continue;
      loop.parent = around;
      loop.depth = classes[around].depth + 1;
    }
    for (const int around : outer[place]) {
      int ancestor = loop.parent;
      while (ancestor >= 0 && ancestor != around) ancestor = classes[ancestor].parent;
      if (ancestor < 0) refuse(place, " would lie inside two loops, neither inside the other");
    }
    for (const int within : inner[place]) {
      if (--waiting[within] == 0) ready.push_back(within);
    }
  }
  for (int place = 0; place < length(classes); ++place) {
    if (waiting[place] > 0) refuse(place, " would lie both inside and outside another");
  }
}

SINTER_DECL std::vector<int> Loops::nestOf(TensorId tensor) const {
  return nestOf(tensor, length(graph_[tensor].loop));
}

SINTER_DECL std::vector<int> Loops::nestOf(TensorId tensor, int position) const {
  int innermost = -1;
  for (int k = 0; k < position; ++k) {
    const int place = classOf(graph_[tensor].loop[k]);
    if (classes[place].nests()) innermost = place;
  }
  std::vector<int> around;
  for (; innermost >= 0; innermost = classes[innermost].parent) around.push_back(innermost);
  std::ranges::reverse(around);
  return around;
}

SINTER_DECL const std::pair<Expr, Expr>& Loops::undoSplit(TermId outer, const Expr& major,
                                                          const Expr& minor) {
  const auto [place, isNew] = undoneSplits_.try_emplace({outer, major, minor});
  if (!isNew) return place->second;
  const Expr extent = terms.extentOf(terms.partner(outer));
  const Expr all = terms.extentOf(terms[outer].first);
  const Expr whole = major * extent + minor;
  const bool divides = terms.divides(outer) || terms.extentOf(outer) * extent == all;
  return place->second = {whole, divides ? 1 : less(whole, all)};
}

SINTER_DECL void Loops::makeVariables(int& next) {
  for (LoopClass& loop : classes) {
    if (loop.idle) continue;
    loop.number = next++;
    loop.variable = isLaunched(loop.type) ? launch.index(loop.type)
                                          : variable(SymbolKind::Loop, loop.number, loop.extent);
  }
}

}  // namespace sinter::detail
