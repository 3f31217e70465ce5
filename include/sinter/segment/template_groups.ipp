#pragma once

#include <algorithm>
#include <bit>

#include "sinter/attention/family.hpp"
#include "sinter/matmul/family.hpp"
#include "sinter/segment/template_groups.hpp"
#include "sinter/segment/template_problem.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"
#include "sinter/templates/user_family.hpp"

namespace sinter::detail {
namespace template_groups {

SINTER_DECL const Operation& operationOf(const Segmentation& all, const Member& member) {
  return all.graph[all.graph[all.plan.tasks[member.task].tensor].definition];
}

SINTER_DECL bool readsMemory(const Graph& graph, const TraceNode& node) {
  return node.kind == TraceNode::Kind::Load &&
         (graph.isInput(node.source) ||
          graph[graph[node.source].definition].kind != OpKind::HookArgument);
}

/// The order in memory of the largest tensor that `operand` comes from, as it was before packing.
SINTER_DECL std::vector<int> orderOf(const Segmentation& all, TensorId operand) {
  const Graph& graph = all.graph;
  if (isPacking(graph, operand)) operand = graph[graph[operand].definition].operands[0].tensor;
  const int rank = length(graph.shape(operand));
  Expr widest;
  for (const TraceNode& node : traceFromMemory(all, operand)) {
    if (!readsMemory(graph, node)) continue;
    const Expr offset = dot(all.layoutOf(node.source).strides, node.index);
    if (std::popcount(axesIn(offset)) > std::popcount(axesIn(widest))) widest = offset;
  }
  return orderByStrides(all.facts, rank, {knownStrides(Linear(widest, rank))});
}

SINTER_DECL bool canPair(const Segmentation& all, const Member& first, const Member& second) {
  const Graph& graph = all.graph;
  const Operation& a = operationOf(all, first);
  const Operation& b = operationOf(all, second);
  const auto same = [&](const Expr& x, const Expr& y) { return sameValue(all.facts, x, y); };
  const auto alike = [&](TensorId x, TensorId y) {
    return graph[x].dtype == graph[y].dtype &&
           std::ranges::equal(storedExtents(graph, x), storedExtents(graph, y), same);
  };
  const auto samePlace = [&](const Linear& x, const Linear& y) {
    return sameEverywhere(all.facts, x, y);
  };
  return familyOf(a).pairs && a.call->family == b.call->family &&
         a.call->settings == b.call->settings && a.call->parameters == b.call->parameters &&
         a.operands[0].tensor == b.operands[0].tensor && alike(a.results[0], b.results[0]) &&
         alike(a.operands[1].tensor, b.operands[1].tensor) &&
         std::ranges::equal(first.placement, second.placement, samePlace);
}

}  // namespace template_groups

SINTER_DECL const TemplateFamily& familyOf(const Operation& operation) {
  static const std::vector<TemplateFamily> families = {
      userTemplateFamily(),  matmulFamily(),       convolutionFamily(), attentionFamily(),
      queryGradientFamily(), keyGradientsFamily(), blockBoundsFamily(),
  };
  const auto found = std::ranges::find(families, operation.call->family, &TemplateFamily::name);
  invariant(found != families.end(), "a template operation has no family");
  return *found;
}

SINTER_DECL std::vector<const Member*> templatesIn(const Segmentation& segmentation,
                                                   const Group& group) {
  std::vector<const Member*> found;
  for (const Member& member : group.members) {
    if (segmentation.plan.tasks[member.task].kind == Task::Kind::Template) found.push_back(&member);
  }
  return found;
}

SINTER_DECL void describeTemplate(Segmentation& segmentation, Group& group) {
  using namespace template_groups;
  const Graph& graph = segmentation.graph;
  const Member& member = group.members[0];
  const Task& task = segmentation.plan.tasks[member.task];
  const Operation& operation = operationOf(segmentation, member);
  for (const Operand& operand : operation.operands) {
    if (!operand.tensor) continue;
    for (const TraceNode& node : traceFromMemory(segmentation, operand.tensor)) {
      ++group.operations;
      if (!readsMemory(graph, node)) continue;
      group.reads.push_back({node.source, std::nullopt});
      std::vector<int>& readers = segmentation.readers[node.source];
      if (readers.empty() || readers.back() != member.task) readers.push_back(member.task);
    }
  }
  std::vector<Store> written = task.stores;
  for (const TensorId tensor : task.defines) {
    const Expr element =
        dot(rowMajorStrides(task.extents), indexOfMember(segmentation, group, member));
    group.writes.push_back({tensor, Linear(element, length(group.extents))});
    written.push_back({tensor, segmentation.plan.kept.at(tensor).home});
  }
  for (const Store& store : written) {
    Residence& storage = segmentation.storages[store.place.storage];
    if (storage.laidOut) continue;
    if (store.tensor == task.tensor && familyOf(operation).followsOperand) {
      storage.layOut(orderOf(segmentation, operation.operands[0].tensor));
    } else {
      storage.layOutRowMajor();
    }
  }
}

SINTER_DECL std::optional<std::string> whyNotOneTemplate(const Segmentation& segmentation,
                                                         const Group& merged) {
  const std::vector<const Member*> members = templatesIn(segmentation, merged);
  const std::string& name = template_groups::operationOf(segmentation, *members[0]).name;
  AxisSet covered = 0;
  for (const Linear& index : members[0]->placement) covered |= index.axes();
  if (!merged.reductions.empty() || covered != merged.allAxes()) {
    return concat("only elementwise work on its result joins `", name, "`");
  }
  if (members.size() == 1) return std::nullopt;
  if (members.size() == 2 && template_groups::canPair(segmentation, *members[0], *members[1])) {
    return std::nullopt;
  }
  return concat("a kernel holds one `", name, "`, or two alike that share their first operand");
}

SINTER_DECL bool overwritesSafely(const TemplateProblem& problem, const Residence& storage) {
  std::vector<const HookCode::Result*> stores;
  for (const TemplateResult& result : problem.results) {
    for (const HookCode::Result& store : result.code.results) {
      if (store.memory.buffer == storage.layout.buffer) stores.push_back(&store);
    }
  }
  const auto isSafe = [&](const HookCode& code, int rank) {
    for (int node = 0; node < length(code.trace); ++node) {
      const HookMemory& memory = code.origins[node].memory;
      if (code.trace[node].index.empty() || !contains(storage.overlapped, memory.buffer)) continue;
      const auto isOwn = [&](const HookCode::Result& store) { return &store == stores[0]; };
      if (stores.size() != 1 || std::ranges::none_of(code.results, isOwn) ||
          memory.buffer != storage.layout.buffer ||
          !sameEverywhere(problem.facts, Linear(code.trace[node].index[0], rank),
                          Linear(stores[0]->offset, rank))) {
        return false;
      }
    }
    return true;
  };
  const auto suits = [&](const auto& tensor) { return isSafe(tensor.code, length(tensor.sizes)); };
  return std::ranges::all_of(problem.operands, suits) &&
         std::ranges::all_of(problem.results, suits);
}

}  // namespace sinter::detail
