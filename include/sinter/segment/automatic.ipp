#pragma once

#include <algorithm>
#include <iterator>

#include "sinter/analysis/trace_writer.hpp"
#include "sinter/segment/automatic.hpp"
#include "sinter/segment/launches.hpp"
#include "sinter/segment/single_pass.hpp"
#include "sinter/segment/template_groups.hpp"
#include "sinter/segment/template_launch.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace automatic {

/// Each attempt plans everything again, more cautiously where the last one failed.
class Planner {
 public:
  Planner(Planning& planning, const Graph& graph, std::vector<Delivery> deliveries)
      : planning_(planning), graph_(graph), deliveries_(std::move(deliveries)) {}

  void run() {
    while (!attempt()) {
    }
    planTransfers(planning_, transfers_,
                  "its destination is still being read when the values are ready");
  }

 private:
  static constexpr int mostStagings = 2;
  static constexpr int mostFailures = 8;

  bool attempt() {
    Storages storages = planning_.storages;
    Facts& facts = planning_.facts;
    Segmentation all{graph_,  storages,
                     facts,   planning_.target,
                     budget_, Tasks(graph_, deliveries_, storages, budget_, facts, oldValues_)};
    Grouping grouping(all, alone_);
    if (!std::exchange(rewritten_, true) && makeSinglePass(graph_, all, grouping)) return false;
    if (packOperands(graph_, all, grouping)) return false;
    std::vector<Segment> segments = segmentsOf(all, grouping);
    if (const std::vector<int> conflicts = orderWritesAfterReads(all, grouping, segments);
        !conflicts.empty()) {
      // Sparing is tried once, and is given up unless it leaves nothing to stage.
      if (!std::exchange(triedSparing_, true)) {
        oldValues_ = OldValues::Spared;
      } else if (std::exchange(oldValues_, OldValues::Reread) == OldValues::Reread) {
        stage(conflicts);
      }
      return false;
    }
    sortByLevel(grouping, segments);
    Launches launches =
        makeLaunches(all, grouping, std::move(segments), planning_.symbolName, planning_.edits);
    if (!launches.failed.empty()) {
      cutSmaller(all, grouping, launches);
      return false;
    }
    planning_.storages = std::move(storages);
    std::ranges::move(launches.kernels, std::back_inserter(planning_.kernels));
    std::ranges::move(all.plan.notes, std::back_inserter(planning_.notes));
    return true;
  }

  /// Sends the values of conflicting destinations through intermediates.
  void stage(const std::vector<int>& conflicts) {
    Storages& storages = planning_.storages;
    const bool all = ++stagings_ > mostStagings;
    for (Delivery& delivery : deliveries_) {
      const int destination = delivery.storage;
      if (storages[destination].overlapped.empty()) continue;
      if (!all && !contains(conflicts, destination)) continue;
      delivery.storage = storages.addStandIn(destination);
      transfers_.push_back({storages[delivery.storage].layout, destination});
    }
  }

  void cutSmaller(const Segmentation& all, const Grouping& grouping, const Launches& launches) {
    if (++failures_ > mostFailures) {
      for (const int group : launches.failed) {
        refuseUserTemplate(all, grouping.groups[group], launches.error);
      }
      throw InternalError("no kernel could be made for a segment, however small: " +
                          launches.error);
    }
    bool shrink = false;
    for (const int group : launches.failed) {
      const std::vector<Member>& members = grouping.groups[group].members;
      shrink = shrink || members.size() == 1;
      for (const Member& member : members) alone_.insert(all.plan.tasks[member.task].tensor);
    }
    constexpr int divisor = 4;
    if (shrink) budget_ = {budget_.parameterBytes / 2, std::max(1, budget_.operations / divisor)};
  }

  /// Its neighbours can be cut off, but not the tensors that it names.
  void refuseUserTemplate(const Segmentation& all, const Group& group,
                          const std::string& error) const {
    for (const Member* member : templatesIn(all, group)) {
      const Operation& operation = graph_[graph_[all.plan.tasks[member->task].tensor].definition];
      if (!operation.call->user) continue;
      fail<LimitError>(operation.call->where,
                       concat("call: `", operation.name, "` cannot be launched: ", error),
                       "give it fewer tensors, or dense ones");
    }
  }

  Planning& planning_;
  Graph graph_;
  std::vector<Delivery> deliveries_;
  std::vector<Transfer> transfers_;
  Budget budget_;
  std::set<TensorId> alone_;
  OldValues oldValues_ = OldValues::Reread;
  bool rewritten_ = false, triedSparing_ = false;
  int stagings_ = 0, failures_ = 0;
};

}  // namespace automatic

SINTER_DECL void planAutomatically(Planning& planning, const Graph& graph,
                                   std::vector<Delivery> deliveries) {
  std::erase_if(deliveries, [&](const Delivery& delivery) {
    return contains(planning.storages[delivery.storage].extents, Expr(0));
  });
  if (!deliveries.empty()) automatic::Planner(planning, graph, std::move(deliveries)).run();
}

SINTER_DECL void planTransfers(Planning& planning, const std::vector<Transfer>& transfers,
                               const std::string& reason) {
  Graph graph;
  std::vector<Delivery> deliveries;
  for (const Transfer& transfer : transfers) {
    Residence& storage = planning.storages[transfer.storage];
    storage.overlapped.clear();
    storage.contents = {};
    const TensorId source =
        graph.addTensor(storage.dtype, addRootAxes(graph, storage.extents, ~AxisSet{0}));
    graph[source].name = "source";
    graph[source].layout = transfer.from;
    deliveries.push_back({source, transfer.storage});
  }
  const std::size_t first = planning.kernels.size();
  planAutomatically(planning, graph, std::move(deliveries));
  if (first > 0 && first < planning.kernels.size()) planning.kernels[first].reason = reason;
}

}  // namespace sinter::detail
