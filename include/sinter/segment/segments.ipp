#pragma once

#include <algorithm>
#include <map>
#include <numeric>

#include "sinter/schedulers/problem.hpp"
#include "sinter/schedulers/row_passes.hpp"
#include "sinter/schedulers/scheduler.hpp"
#include "sinter/segment/canonical.hpp"
#include "sinter/segment/custom_launch.hpp"
#include "sinter/segment/segments.hpp"
#include "sinter/segment/template_groups.hpp"
#include "sinter/segment/template_problem.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/stable_order.hpp"

namespace sinter::detail {
namespace segment_order {

SINTER_DECL int bufferOf(const Graph& graph, TensorId tensor) {
  const std::optional<Layout>& layout = graph[tensor].layout;
  return layout ? layout->buffer : -1;
}

/// Whether only the thread that makes `store` reads that element, and has done so by then. A
/// kernel of several passes may load again what it does not hold, so then the store must wait for
/// all else. `rows` is made when it is first needed.
SINTER_DECL bool readsFirst(Segment& segment, const Problem& problem,
                            std::optional<RowPasses>& rows, const MemoryAccess& load,
                            const MemoryAccess& store) {
  const Graph& graph = problem.graph;
  // Offsets through indices look alike whatever the indices hold, and those may repeat.
  if (load.dataAxes != 0 || store.dataAxes != 0) return false;
  if (bufferOf(graph, load.tensor) != bufferOf(graph, store.tensor) || !problem.isFullSize(store) ||
      !sameEverywhere(problem.facts, Linear(load.offset, problem.rank()),
                      Linear(store.offset, problem.rank()))) {
    return false;
  }
  const std::vector<TensorId> needed = graph.ancestry({store.tensor});
  if (!contains(needed, load.tensor)) return false;
  if (problem.reductions.empty()) return true;
  if (!rows) rows.emplace(problem);
  if (!rows->misfit && rows->outer.reductions.empty() && rows->isHeld(load)) return true;
  const auto isNeeded = [&](OpId id) { return contains(needed, graph[id].results[0]); };
  const auto isFull = [&](const MemoryAccess& other) { return problem.isFullSize(other); };
  if (std::ranges::all_of(problem.reductions, isNeeded) &&
      std::ranges::count_if(problem.stores, isFull) == 1) {
    return true;
  }
  if (!segment.mustLoadOnce) {
    const Scheduler* const scheduler = findScheduler(problem);
    segment.mustLoadOnce = scheduler != nullptr && scheduler->loadsOnce;
  }
  return segment.mustLoadOnce;
}

SINTER_DECL bool isSafeWithin(const Segmentation& all, Segment& segment, const Residence& storage) {
  const Graph& graph = segment.graph;
  const auto isOverlapped = [&](TensorId input) {
    return contains(storage.overlapped, bufferOf(graph, input));
  };
  if (std::ranges::none_of(graph.inputs, isOverlapped, &Input::tensor)) return true;
  const Problem problem(graph, all.facts, all.target);
  std::optional<RowPasses> rows;
  for (const MemoryAccess& store : problem.stores) {
    if (bufferOf(graph, store.tensor) != storage.layout.buffer) continue;
    for (const MemoryAccess& load : problem.loads) {
      if (isOverlapped(load.tensor) && !readsFirst(segment, problem, rows, load, store))
        return false;
    }
  }
  return true;
}

}  // namespace segment_order

SINTER_DECL std::vector<Segment> segmentsOf(const Segmentation& segmentation,
                                            const Grouping& grouping) {
  std::vector<Segment> segments;
  for (int number = 0; number < length(grouping.groups); ++number) {
    const Group& group = grouping.groups[number];
    if (storesOf(segmentation, group).empty()) continue;
    if (const Task& task = segmentation.plan.tasks[group.members[0].task];
        task.kind == Task::Kind::Custom) {
      segments.push_back({number, {}, 0, {}, customLaunch(segmentation, task)});
      continue;
    }
    Segment& segment = segments.emplace_back(Segment{number, {}});
    segment.isTemplate = !templatesIn(segmentation, group).empty();
    if (!segment.isTemplate) {
      std::optional<Graph> graph = canonicalGraph(segmentation, group);
      if (!graph) internalError("a group has no canonical graph");
      segment.graph = *std::move(graph);
    }
    for (const Member& member : group.members) {
      if (segment.reason.empty()) segment.reason = grouping.reasons[member.task];
    }
  }
  return segments;
}

SINTER_DECL std::vector<int> orderWritesAfterReads(const Segmentation& segmentation,
                                                   Grouping& grouping,
                                                   std::vector<Segment>& segments) {
  std::map<int, std::set<int>> readers;  // groups, by the buffer whose old contents they read
  for (const Segment& segment : segments) {
    for (const Touch& read : grouping.groups[segment.group].reads) {
      readers[segment_order::bufferOf(segmentation.graph, read.tensor)].insert(segment.group);
    }
  }
  std::set<int> conflicts;
  for (Segment& segment : segments) {
    for (const auto& [member, store] : storesOf(segmentation, grouping.groups[segment.group])) {
      const Residence& storage = segmentation.storages[store.place.storage];
      bool safe = segment_order::isSafeWithin(segmentation, segment, storage);
      if (segment.isTemplate && !storage.overlapped.empty()) {
        safe = overwritesSafely(templateProblem(segmentation, grouping.groups[segment.group]),
                                storage);
      }
      for (const int buffer : storage.overlapped) {
        for (const int reader : readers[buffer]) {
          // Nothing is known of the order in which a user's kernel reads and writes.
          safe = safe &&
                 (reader == segment.group ? !segment.custom
                                          : grouping.precedence.require(reader, segment.group));
        }
      }
      if (!safe) conflicts.insert(store.place.storage);
    }
  }
  return {conflicts.begin(), conflicts.end()};
}

SINTER_DECL void sortByLevel(const Grouping& grouping, std::vector<Segment>& segments) {
  std::vector<int> order(grouping.groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int group) { return grouping.precedence.position(group); });
  std::vector<int> levels(order.size());
  for (const int group : order) {
    for (const int earlier : grouping.precedence.before(group)) {
      levels[group] = std::max(levels[group], levels[earlier] + 1);
    }
  }
  for (Segment& segment : segments) {
    segment.level = levels[segment.group];
    if (!segment.reason.empty()) continue;
    segment.reason = segment.level > 0
                         ? "it overwrites an input that an earlier kernel reads"
                         : "it shares neither results nor a shape with earlier kernels";
  }
  stableSort(segments, {}, &Segment::level);
}

}  // namespace sinter::detail
