#pragma once

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "sinter/analysis/trace_writer.hpp"
#include "sinter/segment/custom_launch.hpp"
#include "sinter/segment/group.hpp"
#include "sinter/segment/template_groups.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/stable_order.hpp"

namespace sinter::detail {
namespace task_groups {

SINTER_DECL Group startingGroup(const Task& task, int number) {
  Group group{};
  for (const Expr& extent : task.extents) {
    if (extent != 1) group.extents.push_back(extent);
  }
  Member member{number, {}};
  int axis = 0;
  for (const Expr& extent : task.extents) {
    member.placement.emplace_back(0, length(group.extents));
    if (extent != 1) member.placement.back().strides[axis++] = 1;
  }
  group.members = {std::move(member)};
  return group;
}

SINTER_DECL void refine(Facts& facts, Group& group, const Refinement& split) {
  group.extents[split.axis] = knownQuotient(facts, group.extents[split.axis], split.inner);
  group.extents.insert(group.extents.begin() + split.axis + 1, split.inner);
  for (Linear& index : group.members[0].placement) {
    const Expr outer = index.strides[split.axis] * split.inner;
    index.strides.insert(index.strides.begin() + split.axis, outer);
  }
}

SINTER_DECL std::vector<int> traceTask(const Segmentation& all, const Group& group,
                                       Tracer& tracer) {
  const Task& task = all.plan.tasks[group.members[0].task];
  const std::vector<Expr> index = indexOfMember(all, group, group.members[0]);
  const auto traced = [&](TensorId tensor, const std::vector<Expr>& at) {
    const std::optional<int> node = tracer.trace(tensor, at);
    invariant(node.has_value(), "a task cannot be traced on its own");
    return node.value_or(0);
  };
  if (task.kind != Task::Kind::Scatter) return {traced(task.tensor, index)};
  const Operation& copy = all.graph[all.graph[task.tensor].definition];
  return {traced(copy.operands[1].tensor, index),
          traced(copy.operands[2].tensor, {index[copy.axis]})};
}

SINTER_DECL Touch touchOf(const Segmentation& all, TensorId tensor, const std::vector<Expr>& index,
                          int rank) {
  const std::vector<Expr> strides = all.graph.isInput(tensor)
                                        ? all.layoutOf(tensor).strides
                                        : rowMajorStrides(storedExtents(all.graph, tensor));
  Linear element(dot(strides, index), rank);
  return {tensor, element.isExact() ? std::optional(std::move(element)) : std::nullopt};
}

/// The order in memory of what a task loads, along the axes of what it stores.
SINTER_DECL std::vector<int> preferredOrder(const Segmentation& all, const Group& group,
                                            const std::vector<const TraceNode*>& loads) {
  const int rank = length(group.extents);
  std::vector<int> innermost;  // by stored axis: the last of the space's axes that make it up
  for (const Expr& index : indexOfMember(all, group, group.members[0])) {
    innermost.push_back(static_cast<int>(std::bit_width(axesIn(index))) - 1);
  }
  std::vector<std::pair<int, StrideList>> ranked;
  for (const TraceNode* load : loads) {
    const Expr offset = dot(all.layoutOf(load->source).strides, load->index);
    const StrideList known = knownStrides(Linear(offset, rank));
    StrideList strides;
    for (const int axis : innermost) strides.push_back(axis < 0 ? Expr(0) : known[axis]);
    ranked.emplace_back(-std::popcount(axesIn(offset)), std::move(strides));
  }
  stableSort(ranked, {}, &std::pair<int, StrideList>::first);
  std::vector<StrideList> accesses;
  accesses.reserve(ranked.size());
  for (auto& entry : ranked) accesses.push_back(std::move(entry.second));
  return orderByStrides(all.facts, length(innermost), accesses);
}

SINTER_DECL void layOutStorages(Segmentation& all, const Group& group, bool rowMajor,
                                const std::vector<const TraceNode*>& loads) {
  const Task& task = all.plan.tasks[group.members[0].task];
  std::vector<int> written;
  for (const Store& store : task.stores) written.push_back(store.place.storage);
  for (const TensorId tensor : task.defines) written.push_back(all.plan.kept[tensor].home.storage);
  for (const int number : written) {
    Residence& storage = all.storages[number];
    if (storage.laidOut) continue;
    if (rowMajor) {
      storage.layOutRowMajor();
    } else {
      storage.layOut(preferredOrder(all, group, loads));
    }
  }
}

SINTER_DECL void describe(Segmentation& all, Group& group, const Tracer& tracer,
                          const std::vector<int>& results) {
  const int number = group.members[0].task;
  const int rank = length(group.extents);
  const std::vector<bool> live = liveNodes(tracer.nodes(), results);
  std::vector<const TraceNode*> loads;
  for (int place = 0; place < length(live); ++place) {
    const TraceNode& node = tracer.nodes()[place];
    if (!live[place]) continue;
    ++group.operations;
    if (node.kind == TraceNode::Kind::Reduction) group.reductions.push_back(node.reduced);
    if (node.kind != TraceNode::Kind::Load) continue;
    loads.push_back(&node);
    group.reads.push_back(touchOf(all, node.source, node.index, rank));
    std::vector<int>& readers = all.readers[node.source];
    if (readers.empty() || readers.back() != number) readers.push_back(number);
  }
  const std::vector<Expr> index = indexOfMember(all, group, group.members[0]);
  for (const TensorId tensor : all.plan.tasks[number].defines) {
    group.writes.push_back(touchOf(all, tensor, index, rank));
  }
  layOutStorages(all, group, tracer.sawContiguous(), loads);
}

}  // namespace task_groups

SINTER_DECL Layout Segmentation::layoutOf(const Place& place) const {
  Layout layout = storages[place.storage].layout;
  layout.offset = layout.offset + dot(layout.strides, place.origin);
  return layout;
}

SINTER_DECL Layout Segmentation::layoutOf(TensorId tensor) const {
  const std::optional<Layout>& own = graph[tensor].layout;
  return own ? *own : layoutOf(plan.kept.at(tensor).home);
}

SINTER_DECL bool Group::has(int task) const {
  return std::ranges::binary_search(members, task, {}, &Member::task);
}

SINTER_DECL Group groupOf(Segmentation& segmentation, int task) {
  if (segmentation.plan.tasks[task].kind == Task::Kind::Custom) {
    return customGroup(segmentation, task);
  }
  Group group = task_groups::startingGroup(segmentation.plan.tasks[task], task);
  if (segmentation.plan.tasks[task].kind == Task::Kind::Template) {
    describeTemplate(segmentation, group);
    return group;
  }
  while (true) {
    Tracer tracer = tracerFor(segmentation, group);
    const std::vector<int> results = task_groups::traceTask(segmentation, group, tracer);
    const std::optional<Refinement>& split = tracer.algebra().refinement();
    if (!split || length(group.extents) >= mostGroupAxes) {
      task_groups::describe(segmentation, group, tracer, results);
      return group;
    }
    task_groups::refine(segmentation.facts, group, *split);
  }
}

SINTER_DECL std::vector<std::pair<const Member*, Store>> storesOf(const Segmentation& segmentation,
                                                                  const Group& group) {
  std::vector<std::pair<const Member*, Store>> stores;
  for (const Member& member : group.members) {
    const Task& task = segmentation.plan.tasks[member.task];
    for (const Store& store : task.stores) stores.emplace_back(&member, store);
    for (const TensorId tensor : task.defines) {
      const Kept& kept = segmentation.plan.kept.at(tensor);
      const auto readers = segmentation.readers.find(tensor);
      if (kept.stored || readers == segmentation.readers.end()) continue;
      if (std::ranges::all_of(readers->second, [&](int t) { return group.has(t); })) continue;
      stores.emplace_back(&member, Store{tensor, kept.home});
    }
  }
  return stores;
}

SINTER_DECL Tracer tracerFor(const Segmentation& segmentation, const Group& group) {
  std::unordered_set<TensorId> defined;
  std::unordered_map<OpId, std::vector<Expr>> placements;
  for (const Member& member : group.members) {
    const Task& task = segmentation.plan.tasks[member.task];
    defined.insert(task.defines.begin(), task.defines.end());
    if (task.kind != Task::Kind::Reduction) continue;
    placements[segmentation.graph[task.tensor].definition] =
        indexOfMember(segmentation, group, member, false);
  }
  Tracer::Rules rules;
  rules.isLoaded = [&kept = segmentation.plan.kept, defined = std::move(defined)](
                       TensorId tensor, const std::vector<Expr>&) {
    return kept.contains(tensor) && !defined.contains(tensor);
  };
  rules.placement = [placements = std::move(placements)](OpId id) { return placements.at(id); };
  rules.mostSteps = std::numeric_limits<int>::max();
  return {segmentation.graph, group.extents, &segmentation.facts, std::move(rules)};
}

SINTER_DECL std::vector<Expr> indexOfMember(const Segmentation& segmentation, const Group& group,
                                            const Member& member, bool visible) {
  const Task& task = segmentation.plan.tasks[member.task];
  const Graph& graph = segmentation.graph;
  const bool filters = visible && task.kind == Task::Kind::Reduction;
  const std::vector<Expr> point = indicesOf(group.extents);
  std::vector<Expr> index;
  for (int axis = 0; axis < length(member.placement); ++axis) {
    if (filters && graph[graph[task.tensor].root[axis]].isReduction()) continue;
    index.push_back(member.placement[axis].at(point));
  }
  return index;
}

}  // namespace sinter::detail
