#pragma once

#include <algorithm>
#include <memory>
#include <unordered_set>
#include <utility>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/kernel/launch.hpp"
#include "sinter/lower/lower.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/segment/launches.hpp"
#include "sinter/segment/manual.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace manual {

/// Decides whether a hand schedule may write a result over memory that it reads.
class InPlaceJudge {
 public:
  explicit InPlaceJudge(const Graph& graph)
      : graph_(graph), order_(graph.liveTensors()), bound_(graph.tensors.size()) {
    for (const TensorId tensor : order_) {
      if (!graph.isInput(tensor))
        launched_ |= bound_[tensor.value] = typesOf(tensor, graph[tensor].loop.size());
    }
    // Tensors that share a loop share its type, whichever of them it was set on.
    for (const TensorId tensor : order_) {
      for (const TensorId producer : graph.producers(tensor)) {
        if (graph[producer].computeAt == 0) continue;
        bound_[tensor.value] |= typesOf(producer, graph[producer].computeAt);
      }
    }
    for (int place = length(order_) - 1; place >= 0; --place) {
      const TensorId tensor = order_[place];
      for (const TensorId producer : graph.producers(tensor)) inherit(producer, tensor);
    }
  }

  bool allows(TensorId value, const Residence& storage) const {
    return std::ranges::all_of(order_, [&](TensorId input) {
      const std::optional<Layout>& layout = graph_[input].layout;
      if (!graph_.isInput(input) || !layout || !contains(storage.overlapped, layout->buffer)) {
        return true;
      }
      return layout->buffer == storage.layout.buffer && isReadByWriterAlone(input, value);
    });
  }

 private:
  static unsigned bitOf(ParallelType type) {
    return isLaunched(type) ? 1U << static_cast<unsigned>(type) : 0;
  }

  unsigned typesOf(TensorId tensor, std::size_t axes) const {
    unsigned types = 0;
    for (std::size_t place = 0; place < axes; ++place) {
      const Axis& axis = graph_[graph_[tensor].loop[place]];
      if (!axis.isBroadcast()) types |= bitOf(axis.parallel);
    }
    return types;
  }

  void inherit(TensorId producer, TensorId consumer) {
    const TensorNode& node = graph_[producer];
    if (node.computeAt == 0) return;
    for (const auto& [own, other] : permissiveMap(graph_, producer, consumer)) {
      const int place = indexOf(node.loop, own);
      if (place < 0 || place >= node.computeAt || graph_[own].isBroadcast()) continue;
      const unsigned type = bitOf(graph_[other].parallel) | shared_[other];
      shared_[own] |= type;
      bound_[producer.value] |= type;
    }
  }

  /// Whether element i of the result comes from element i of the operand, and from no other.
  bool isElementwise(TensorId result, const Operand& operand) const {
    const TensorNode& node = graph_[result];
    const std::vector<AxisId> axes = graph_.visibleAxes(operand.tensor);
    if (node.root != node.logical || axes.size() != node.root.size()) return false;
    for (int axis = 0; axis < length(axes); ++axis) {
      const Axis& own = graph_[node.root[axis]];
      if (operand.axes[axis].root != axis || own.kind != graph_[axes[axis]].kind) return false;
    }
    return true;
  }

  /// Every load of `input` must feed `value`, and all that follows from them stay in one thread.
  bool isReadByWriterAlone(TensorId input, TensorId value) const {
    const std::vector<TensorId> needed = graph_.ancestry({value});
    std::unordered_set<TensorId> derived = {input};
    for (const TensorId tensor : order_) {
      if (graph_.isInput(tensor)) continue;
      for (const Operand& operand : graph_[graph_[tensor].definition].operands) {
        if (!derived.contains(operand.tensor)) continue;
        if (!isElementwise(tensor, operand) || bound_[tensor.value] != launched_) return false;
        if (operand.tensor == input && !contains(needed, tensor)) return false;
        derived.insert(tensor);
      }
    }
    derived.erase(input);
    return std::ranges::none_of(derived, [&](TensorId tensor) { return isRepeated(tensor); });
  }

  /// Whether inlining computes each element several times, so that a later time would read what an
  /// earlier one wrote. A producer that it shares with a larger tensor is enough for that.
  bool isRepeated(TensorId tensor) const {
    if (!lowered_) {
      lowered_ = std::make_unique<KernelPart>(KernelPart{graph_});
      for (const Update& update : std::exchange(lowered_->graph.updates, {})) {
        lowered_->graph.outputs.push_back(update.value);
      }
      analyzeLoops(*lowered_);
    }
    Loops& loops = *lowered_->loops;
    std::vector<int> own;
    for (const AxisId axis : lowered_->graph[tensor].loop) {
      // Lowering computes it elsewhere.
      if (loops.classOf(axis) < 0) return true;
      if (lowered_->graph[axis].isBroadcast()) continue;
      if (loops.terms[loops[axis].term].exact != loops.terms.classOf(axis)) return true;
      own.push_back(loops.classOf(axis));
    }
    return std::ranges::any_of(loops.nestOf(tensor), [&](int place) {
      return !contains(own, place) && loops.classes[place].extent != 1;
    });
  }

  const Graph& graph_;
  std::vector<TensorId> order_;
  std::vector<unsigned> bound_;  // by tensor: the block and thread types that divide its elements
  std::unordered_map<AxisId, unsigned> shared_;
  unsigned launched_ = 0;
  mutable std::unique_ptr<KernelPart> lowered_;  // made when it is first needed
};

/// The kernel writes each element of an expanded axis once, and not all along it.
SINTER_DECL bool fillsStorage(const Graph& graph, TensorId value, const Residence& storage) {
  const std::vector<AxisId> axes = graph.visibleAxes(value);
  for (int axis = 0; axis < length(axes); ++axis) {
    if (graph[axes[axis]].isBroadcast() && storage.extents[axis] != 1) return false;
  }
  return true;
}

/// A layout that reads `value`, as it is stored, along all of its expanded axes.
SINTER_DECL Layout expanded(const Graph& graph, TensorId value, Layout layout) {
  const std::vector<AxisId> axes = graph.visibleAxes(value);
  for (int axis = 0; axis < length(axes); ++axis) {
    if (graph[axes[axis]].isBroadcast()) layout.strides[axis] = 0;
  }
  return layout;
}

class Planner {
 public:
  Planner(Planning& planning, Graph& graph)
      : planning_(planning), storages_(planning.storages), graph_(graph), judge_(graph) {}

  void run(const std::vector<Delivery>& deliveries) {
    for (const Delivery& delivery : deliveries) {
      if (!storages_[delivery.storage].laidOut) storages_[delivery.storage].layOutRowMajor();
      deliver(delivery.value, delivery.storage);
    }
    planTransfers(planning_, before_, {});
    if (!results_.empty()) addKernel();
    planTransfers(planning_, after_, "the hand schedule cannot write this result where it belongs");
  }

 private:
  void deliver(TensorId value, int number) {
    const Residence storage = storages_[number];
    const std::optional<Layout> existing = graph_[value].layout;
    if (storage.contents == value) return;
    if (graph_.isInput(value) && existing) {
      const int first = storage.overlapped.empty() ? number : storages_.addStandIn(number);
      before_.push_back({*existing, first});
      if (first != number) after_.push_back({storages_[first].layout, number});
      return;
    }
    if (existing) return after_.push_back({expanded(graph_, value, *existing), number});
    Layout layout = storage.layout;
    const bool empty = contains(storage.extents, Expr(0));
    if (!fillsStorage(graph_, value, storage) || !judge_.allows(value, storage)) {
      layout = addTemporary(value, storage);
      after_.push_back({expanded(graph_, value, layout), number});
    }
    graph_[value].layout = std::move(layout);
    graph_[value].memory = MemoryType::Global;
    results_.push_back(value);
    anyElements_ = anyElements_ || !empty;
  }

  Layout addTemporary(TensorId value, const Residence& like) {
    std::vector<Expr> extents = like.extents;
    const std::vector<AxisId> axes = graph_.visibleAxes(value);
    for (int axis = 0; axis < length(axes); ++axis) {
      if (graph_[axes[axis]].isBroadcast()) extents[axis] = 1;
    }
    Residence& temporary = storages_[storages_.addIntermediate("staged", like.dtype, extents)];
    temporary.layOutRowMajor();
    return temporary.layout;
  }

  void addKernel() {
    if (!anyElements_) return;
    graph_.outputs = results_;
    graph_.updates.clear();
    std::vector<Graph> parts = {graph_};
    const std::string name = kernelName("manual", parts);
    planning_.kernels.push_back(
        {lower(std::move(parts), planning_.facts, planning_.target, name, planning_.symbolName),
         "manual",
         {},
         planning_.kernels.empty() ? "" : "it is scheduled by hand"});
    const int bytes = planning_.kernels.back().kernel.signature.parameterBytes();
    if (bytes > maxParameterBytes) {
      fail<LimitError>({},
                       concat("the scheduled kernel needs ", bytes,
                              " bytes of parameters, and the limit is ", maxParameterBytes),
                       "leave the fusion unscheduled, and `compile` will cut it into kernels");
    }
  }

  Planning& planning_;
  Storages& storages_;
  Graph& graph_;
  InPlaceJudge judge_;
  std::vector<Transfer> before_, after_;
  std::vector<TensorId> results_;
  bool anyElements_ = false;
};

}  // namespace manual

SINTER_DECL void planManually(Planning& planning, Graph graph,
                              const std::vector<Delivery>& deliveries) {
  manual::Planner(planning, graph).run(deliveries);
}

}  // namespace sinter::detail
