#pragma once

#include <map>

#include "sinter/kernel/launch.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/segment/template_groups.hpp"
#include "sinter/segment/template_launch.hpp"
#include "sinter/segment/template_problem.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace template_launches {

SINTER_DECL TensorId addCast(Graph& graph, TensorId source, std::string name, int axis) {
  const TensorId cast = graph.addTensorLike(source, Graph::DomainCopy::Visible);
  graph[cast].name = graph[source].name;
  graph.addOperation({.op = Op::Cast,
                      .name = std::move(name),
                      .operands = {graph.pairedOperand(source)},
                      .results = {cast},
                      .axis = axis});
  return cast;
}

/// A cat is packed by its pieces, each of which writes its own slice.
SINTER_DECL TensorId addPacking(Graph& graph, TensorId source, int axis) {
  if (!graph.isInput(source) && isCat(graph[graph[source].definition])) {
    Operation cat = graph[graph[source].definition];
    for (Operand& piece : cat.operands) {
      if (piece.tensor) piece.tensor = addCast(graph, piece.tensor, "cast", 0);
    }
    source = graph.addTensorLike(source, Graph::DomainCopy::Visible);
    cat.results = {source};
    graph.addOperation(std::move(cat));
  }
  const TensorId packing = addCast(graph, source, std::string(packingName), axis);
  Axis& innermost = graph[graph[packing].root[axis]];
  if (innermost.expanded) innermost = {.extent = innermost.size()};
  return packing;
}

/// It leaves out the epilogue, which one candidate may keep and another cut off.
SINTER_DECL SiteDescription describeSite(const TemplateProblem& problem) {
  SiteDescription site{problem.call.family, join(problem.call.settings, " "), {}};
  for (const TemplateOperand& operand : problem.operands) {
    site.work += concat("; ", toString(operand.dtype), " ", operand.code.operations());
    for (int axis = 0; axis < length(operand.sizes); ++axis) {
      site.work += isPacked(problem.facts, operand, axis) ? 'p' : '-';
      site.sizes.push_back(operand.sizes[axis]);
    }
  }
  return site;
}

}  // namespace template_launches

SINTER_DECL bool packOperands(Graph& graph, const Segmentation& segmentation,
                              const Grouping& grouping) {
  struct Wish {
    OpId user;
    int place, axis;
  };
  std::vector<Wish> wishes;
  for (const Group& group : grouping.groups) {
    std::vector<OpId> users;
    for (const Member* member : templatesIn(segmentation, group)) {
      users.push_back(graph[segmentation.plan.tasks[member->task].tensor].definition);
    }
    if (users.empty()) continue;
    const int count = length(graph[users[0]].operands);
    for (const auto [operand, axis] :
         familyOf(graph[users[0]]).packings(templateProblem(segmentation, group))) {
      if (operand < count) wishes.push_back({users[0], operand, axis});
      if (users.size() > 1 && (operand == 0 || operand >= count)) {
        wishes.push_back({users[1], operand == 0 ? 0 : operand - count + 1, axis});
      }
    }
  }
  std::map<std::pair<TensorId, int>, TensorId> packed;
  for (const auto& [user, place, axis] : wishes) {
    const TensorId source = graph[user].operands[place].tensor;
    invariant(!isPacking(graph, source) || graph[graph[source].definition].axis != axis,
              "a template wants an operand packed again");
    TensorId& packing = packed[{source, axis}];
    if (!packing) packing = template_launches::addPacking(graph, source, axis);
    graph[user].operands[place].tensor = packing;
  }
  return !wishes.empty();
}

SINTER_DECL std::optional<ProgramKernel> templateLaunch(const Segmentation& segmentation,
                                                        const Group& group,
                                                        const SymbolNamer& symbolName,
                                                        std::string& error) {
  const Graph& graph = segmentation.graph;
  const int task = templatesIn(segmentation, group)[0]->task;
  TemplateProblem problem = templateProblem(segmentation, group);
  problem.symbolName = symbolName;
  TemplateKernel built;
  Trial::Site site([&] { return template_launches::describeSite(problem); });
  try {
    built = familyOf(graph[graph[segmentation.plan.tasks[task].tensor].definition]).build(problem);
  } catch (const NeedsPlainResult&) {
    error = "a library's kernel takes no epilogue";
    return std::nullopt;
  }
  if (built.signature.parameterBytes() > maxParameterBytes) {
    error = concat("a kernel needs over ", maxParameterBytes, " bytes of parameters");
    site.refuse();
    return std::nullopt;
  }
  ProgramKernel launch{{}, std::move(built.scheduler), std::move(built.parameters), ""};
  launch.kernel.signature = std::move(built.signature);
  launch.kernel.target = segmentation.target;
  if (problem.call.user) launch.custom = {built.source, problem.call.where};
  launch.rendered = {std::move(built.source), std::move(built.namelessSource)};
  return launch;
}

}  // namespace sinter::detail
