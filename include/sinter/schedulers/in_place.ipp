// Schedulers on a user's own fusion.
#pragma once

#include "sinter/analysis/input_extents.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/lower/lower.hpp"
#include "sinter/schedule/call.hpp"
#include "sinter/schedule/push_views.hpp"
#include "sinter/schedulers/axis_labels.hpp"
#include "sinter/schedulers/scheduler.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace in_place {

SINTER_DECL ArgumentValues valuesOf(const Graph& graph, const Input& input,
                                    const ArgumentSpec& argument, Location where) {
  const TensorSpec* spec = argument.tensor();
  const auto refuse = [&](const std::string& cause) {
    const std::string name = input.tensor ? graph.nameOf(input.tensor) : input.name;
    fail<ArgumentError>(where, concat("input `", name, "` ", cause),
                        "give the arguments in the order and form of the fusion's inputs");
  };
  if (!input.tensor) {
    if (spec != nullptr) refuse("is a scalar, but got a tensor");
    return {.number = convert(numberOf(argument), input.dtype)};
  }
  if (spec == nullptr) {
    refuse("is a tensor, but got a number");
    return {};
  }
  const DataType type = graph[input.tensor].dtype;
  if (spec->dtype != type)
    refuse(concat("is ", toString(type), ", but got ", toString(spec->dtype)));
  const std::vector<Expr> shape = graph.shape(input.tensor);
  bool fits = shape.size() == spec->sizes.size();
  for (int axis = 0; fits && axis < length(shape); ++axis) {
    fits = !shape[axis].constant() || shape[axis] == spec->sizes[axis];
  }
  if (!fits) refuse(concat("cannot have the sizes ", toString(spec->sizes)));
  return {spec->sizes, spec->strides, spec->alignment};
}

SINTER_DECL std::vector<ArgumentValues> valuesOf(const Graph& graph,
                                                 const std::vector<ArgumentSpec>& arguments,
                                                 Location where) {
  if (arguments.size() != graph.inputs.size()) {
    fail<ArgumentError>(where,
                        concat("the fusion has ", graph.inputs.size(), " inputs, but got ",
                               arguments.size(), " arguments"),
                        "give one argument for each input");
  }
  std::vector<ArgumentValues> values;
  for (const Input& input : graph.inputs) {
    values.push_back(valuesOf(graph, input, arguments[values.size()], where));
  }
  return values;
}

/// A scheduled fusion broadcasts no `dynamic` axis, so such arguments could never run.
SINTER_DECL void checkSizes(const Graph& graph, Facts& facts, Location where) {
  unifyInputExtents(graph, facts);
  for (const Requirement& requirement : graph.requirements) {
    const bool compares = requirement.kind != Requirement::Kind::Holds;
    if (compares) facts.unify(requirement.a, requirement.b);
    if (facts.holds(compares ? equal(requirement.a, requirement.b) : requirement.a)) continue;
    fail<ArgumentError>(
        where,
        concat("the arguments' sizes do not suit the operation at ", requirement.where.text()),
        "give sizes that fit, and declare an axis that broadcasts as 1");
  }
}

/// As planning sets them for a scheduled fusion.
SINTER_DECL void setLayouts(Graph& graph, Facts& facts) {
  const int inputs = length(graph.inputs);
  for (int number = 0; number < inputs; ++number) {
    const TensorId input = graph.inputs[number].tensor;
    if (!input) continue;
    Layout layout{.buffer = number, .address = argumentSymbol(SymbolKind::Address, number)};
    for (int axis = 0; axis < length(graph[input].logical); ++axis) {
      layout.strides.push_back(facts.specialize(argumentSymbol(SymbolKind::Stride, number, axis)));
    }
    graph[input].layout = std::move(layout);
  }
  for (const Update& update : graph.updates) {
    if (!graph[update.value].layout) graph[update.value].layout = graph[update.input].layout;
  }
  for (int number = 0; number < length(graph.outputs); ++number) {
    TensorNode& output = graph[graph.outputs[number]];
    if (output.layout) continue;
    std::vector<Expr> extents;
    for (const AxisId axis : graph.visibleAxes(graph.outputs[number])) {
      extents.push_back(facts.specialize(graph[axis].extent));
    }
    output.layout = Layout{.buffer = inputs + number, .strides = rowMajorStrides(extents)};
  }
}

SINTER_DECL void pose(Graph& graph, const std::vector<ArgumentSpec>& arguments,
                      const Target& target, const Scheduler& scheduler, Location where,
                      const std::function<void(const Problem&)>& use) {
  const std::string subject = concat("the ", scheduler.name, " scheduler declines the fusion: ");
  requireSchedulable(graph, concat("the ", scheduler.name, " scheduler"), where);
  if (graph.scheduled) {
    fail<ScheduleError>(where, subject + "it is already scheduled", "start from a fresh fusion");
  }
  if (graph.outputs.empty() && graph.updates.empty()) {
    fail<ScheduleError>(where, subject + "it has no output", "call Fusion::output first");
  }
  Facts facts(valuesOf(graph, arguments, where));
  checkSizes(graph, facts, where);
  graph.dropDeadUses();
  if (AxisLabels(graph, graph.liveTensors(), facts).misfit) pushViewsToLoads(graph);
  setLayouts(graph, facts);
  Problem problem(graph, facts, target);
  problem.isUsersOwn = true;
  if (const Refusal refusal = problem.misfit ? problem.misfit : scheduler.refusal(problem)) {
    fail<ScheduleError>(
        where, subject + *refusal,
        "leave the fusion to `compile`, and edit parameters in CompileOptions::edits");
  }
  use(problem);
}

}  // namespace in_place

SINTER_DECL void inspectFusion(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                               const Target& target, const Scheduler& scheduler, Location where,
                               const std::function<void(const Problem&)>& use) {
  Graph copy = Access::graph(fusion, where);
  in_place::pose(copy, arguments, target, scheduler, where, use);
}

SINTER_DECL void scheduleInPlace(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                 const Target& target, const Scheduler& scheduler, Location where,
                                 const std::function<void(const Problem&)>& apply) {
  Graph& graph = Access::graph(fusion, where);
  Graph original = graph;
  const auto schedule = [&] {
    in_place::pose(graph, arguments, target, scheduler, where, apply);
    checkSchedule(graph);
  };
  try {
    try {
      schedule();
    } catch (const ScheduleError&) {
      // One tensor that is broadcast in two ways cannot be inlined for both, but copies of it can.
      const bool wasApplied = graph.scheduled && !original.scheduled;
      graph = original;
      if (!wasApplied || !pushViewsToLoads(graph)) throw;
      schedule();
    }
  } catch (...) {
    graph = std::move(original);
    throw;
  }
  for (TensorNode& tensor : graph.tensors) tensor.layout.reset();
  graph.scheduled = true;
}

}  // namespace sinter::detail
