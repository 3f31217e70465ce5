#pragma once

#include <cstdint>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/analysis/dataflow.hpp"

namespace sinter::detail {
namespace dataflow {

SINTER_DECL std::vector<int> versionOf(const Graph& graph) {
  return {graph.tensors.size(), graph.operations.size(), length(graph.outputs),
          length(graph.updates)};
}

SINTER_DECL std::vector<TensorId> wantedTensors(const Graph& graph, TensorId alsoWanted) {
  std::vector<TensorId> wanted = graph.outputs;
  for (const Update& update : graph.updates) wanted.push_back(update.value);
  if (wanted.empty()) {
    for (int tensor = 0; tensor < graph.tensors.size(); ++tensor) wanted.push_back({tensor});
  }
  if (alsoWanted) wanted.push_back(alsoWanted);
  return wanted;
}

/// Where an operation takes one visible axis of an operand.
struct Carry {
  int slot = 0;
  bool isPaired = false;
  bool needsWholeAxis = false;
  std::vector<int> resultSlots = {};
};

struct Step {
  std::vector<int> producerSteps = {};
  std::vector<Carry> carries = {};
  int barrier = -1;  // numbers the steps that need a whole axis
  bool isReduction = false;
};

SINTER_DECL std::vector<Carry> carriesOf(const Graph& graph, TensorId producer, TensorId result,
                                         const std::vector<int>& firstSlot) {
  const AxisPairs pairs = pairwiseMap(graph, producer, result);
  const std::vector<AxisId> visible = graph.visibleAxes(result);
  std::vector<Carry> carries;
  for (const AxisId axis : graph.visibleAxes(producer)) {
    Carry carry{.slot = firstSlot[producer.value] + length(carries)};
    const auto pair = std::ranges::find(pairs, axis, &AxisPairs::value_type::first);
    carry.isPaired = pair != pairs.end();
    carry.needsWholeAxis =
        carry.isPaired ? graph[pair->second].isReduction() : !graph[axis].isBroadcast();
    for (int place = 0; carry.isPaired && place < length(visible); ++place) {
      const bool derives = graph[visible[place]].definition
                               ? !graph.sourcesIn({pair->second}, {visible[place]}).empty()
                               : visible[place] == pair->second;
      if (derives) carry.resultSlots.push_back(firstSlot[result.value] + place);
    }
    carries.push_back(std::move(carry));
  }
  return carries;
}

/// The live operations in order, as plain numbers.
SINTER_DECL std::vector<Step> stepsOf(const Graph& graph, const std::vector<TensorId>& order,
                                      const std::vector<int>& firstSlot) {
  std::vector<Step> steps;
  std::vector<int> stepOf(graph.operations.size());
  int barriers = 0;
  for (const TensorId tensor : order) {
    const OpId definition = graph[tensor].definition;
    if (!definition || graph[definition].results.front() != tensor) continue;
    Step step{.isReduction = graph[definition].kind == OpKind::Reduction};
    for (const TensorId producer : graph.producers(tensor)) {
      if (!graph.isInput(producer)) {
        step.producerSteps.push_back(stepOf[graph[producer].definition.value]);
      }
      for (Carry& carry : carriesOf(graph, producer, tensor, firstSlot)) {
        if (carry.needsWholeAxis && step.barrier < 0) step.barrier = barriers++;
        step.carries.push_back(std::move(carry));
      }
    }
    stepOf[definition.value] = length(steps);
    steps.push_back(std::move(step));
  }
  return steps;
}

using Mask = std::uint64_t;
inline constexpr int maskBits = 64;

/// For each slot, the barriers among the 64 from `first` that one use feeds and another awaits.
SINTER_DECL std::vector<Mask> conflicts(const std::vector<Step>& steps, int slots, int first) {
  const auto bitOf = [&](const Step& step) {
    const int bit = step.barrier - first;
    return bit >= 0 && bit < maskBits ? Mask{1} << bit : 0;
  };
  std::vector<Mask> behind(steps.size());
  for (int place = 0; place < length(steps); ++place) {
    for (const int producer : steps[place].producerSteps) {
      behind[place] |= behind[producer] | bitOf(steps[producer]);
    }
  }
  std::vector<Mask> fed(slots);
  std::vector<Mask> awaited(slots);
  std::vector<Mask> found(slots);
  for (int place = length(steps) - 1; place >= 0; --place) {
    for (const Carry& carry : steps[place].carries) {
      Mask feeds = carry.needsWholeAxis ? bitOf(steps[place]) : 0;
      Mask awaits = carry.isPaired ? behind[place] : 0;
      for (const int slot : carry.resultSlots) {
        feeds |= fed[slot];
        // A buffer there does the waiting, as the partial results of an rFactor always do.
        if (!carry.needsWholeAxis) awaits |= awaited[slot] & ~found[slot];
      }
      // An rFactor may split the axis, so that one part feeds a stage and another waits for it.
      if (steps[place].isReduction) awaits &= ~feeds;
      found[carry.slot] |= (feeds & awaited[carry.slot]) | (awaits & fed[carry.slot]);
      fed[carry.slot] |= feeds;
      awaited[carry.slot] |= awaits;
    }
  }
  return found;
}

/// Siblings share slots, so an operation that reads several of them must count as one use.
SINTER_DECL void dropRepeatedCarries(Step& step) {
  std::vector<Carry> kept;
  for (Carry& carry : step.carries) {
    const auto same = std::ranges::find(kept, carry.slot, &Carry::slot);
    if (same == kept.end()) {
      kept.push_back(std::move(carry));
      continue;
    }
    same->isPaired = same->isPaired || carry.isPaired;
    same->needsWholeAxis = same->needsWholeAxis || carry.needsWholeAxis;
    same->resultSlots.insert(same->resultSlots.end(), carry.resultSlots.begin(),
                             carry.resultSlots.end());
  }
  step.carries = std::move(kept);
}

SINTER_DECL std::vector<AxisId> markedAxes(const Graph& graph, TensorId tensor, int firstSlot,
                                           const std::vector<bool>& isMarked) {
  std::vector<AxisId> marked;
  if (firstSlot < 0) return marked;
  int slot = firstSlot;
  for (const AxisId axis : graph.visibleAxes(tensor)) {
    if (isMarked[slot++]) marked.push_back(axis);
  }
  return marked;
}

}  // namespace dataflow

SINTER_DECL Dataflow::Dataflow(const Graph& graph, TensorId alsoWanted)
    : version_(dataflow::versionOf(graph)),
      order_(graph.ancestry(dataflow::wantedTensors(graph, alsoWanted))),
      ranks_(graph.tensors.size(), -1),
      firstSlot_(graph.tensors.size(), -1) {
  int slots = 0;
  for (int rank = 0; rank < length(order_); ++rank) {
    const TensorId tensor = order_[rank];
    const OpId definition = graph[tensor].definition;
    const TensorId eldest = definition ? graph[definition].results.front() : tensor;
    ranks_[tensor.value] = rank;
    firstSlot_[tensor.value] = eldest == tensor ? slots : firstSlot_[eldest.value];
    if (eldest == tensor) slots += length(graph.visibleAxes(tensor));
  }
  isUnmappable_.resize(slots);
  isPersistent_.resize(slots);

  std::vector<dataflow::Step> steps = dataflow::stepsOf(graph, order_, firstSlot_);
  std::vector<dataflow::Mask> reductions;  // a bit for each barrier
  for (dataflow::Step& step : steps) {
    dataflow::dropRepeatedCarries(step);
    if (step.barrier < 0) continue;
    const int bit = step.barrier % dataflow::maskBits;
    if (bit == 0) reductions.push_back(0);
    if (step.isReduction) reductions.back() |= dataflow::Mask{1} << bit;
  }
  // A word of barriers at a time, which keeps memory linear.
  for (int word = 0; word < length(reductions); ++word) {
    const auto found = dataflow::conflicts(steps, slots, word * dataflow::maskBits);
    for (int slot = 0; slot < slots; ++slot) {
      if (found[slot] != 0) isUnmappable_[slot] = true;
      if ((found[slot] & reductions[word]) != 0) isPersistent_[slot] = true;
    }
  }
}

SINTER_DECL bool Dataflow::describes(const Graph& graph) const {
  return version_ == dataflow::versionOf(graph);
}

SINTER_DECL std::vector<TensorId> Dataflow::liveConsumers(const Graph& graph,
                                                          TensorId tensor) const {
  std::vector<TensorId> consumers = graph.consumers(tensor);
  std::erase_if(consumers, [&](TensorId consumer) { return !isLive(consumer); });
  return consumers;
}

SINTER_DECL std::vector<AxisId> Dataflow::unmappableAxes(const Graph& graph,
                                                         TensorId tensor) const {
  return dataflow::markedAxes(graph, tensor, firstSlot_[tensor.value], isUnmappable_);
}

SINTER_DECL std::vector<AxisId> Dataflow::persistentAxes(const Graph& graph,
                                                         TensorId tensor) const {
  if (liveConsumers(graph, tensor).empty()) return {};
  auto axes = dataflow::markedAxes(graph, tensor, firstSlot_[tensor.value], isPersistent_);
  std::erase_if(axes, [&](AxisId axis) { return graph[axis].isBroadcast(); });
  return axes;
}

SINTER_DECL std::shared_ptr<const Dataflow> dataflowOf(Graph& graph, TensorId wanted) {
  std::shared_ptr<const Dataflow>& flow = graph.cache.flow;
  if (!flow || !flow->describes(graph)) flow = std::make_shared<Dataflow>(graph);
  return !wanted || flow->isLive(wanted) ? flow : std::make_shared<Dataflow>(graph, wanted);
}

}  // namespace sinter::detail
