#pragma once

#include <bit>
#include <optional>
#include <sstream>
#include <utility>

#include "sinter/codegen/cuda_text.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/exec/planning.hpp"
#include "sinter/exec/requirements.hpp"
#include "sinter/exec/tuned_planning.hpp"
#include "sinter/lower/lower.hpp"
#include "sinter/schedule/call.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace call_planning {

SINTER_DECL void dumpFusion(const Fusion& fusion, std::string_view title) {
  if (!dumping(Dump::Fusion)) return;
  std::ostringstream text;
  text << fusion;
  dump(Dump::Fusion, title, text.str());
}

SINTER_DECL Number scalarOf(const Port& port, const Binding& binding) {
  return isFloating(port.dtype) ? Number(std::bit_cast<double>(binding.bits))
                                : Number(binding.bits);
}

SINTER_DECL std::vector<ArgumentValues> valuesOf(const Interface& interface,
                                                 const Bindings& bound) {
  std::vector<ArgumentValues> values(bound.size());
  for (std::size_t place = 0; place < bound.size(); ++place) {
    if (const TensorSpec* spec = bound[place].spec) {
      values[place] = {spec->sizes, spec->strides, bound[place].bits};
    } else {
      values[place].number = scalarOf(interface.ports[place], bound[place]);
    }
  }
  return values;
}

SINTER_DECL std::vector<ArgumentSpec> specsOf(const Interface& interface, const Bindings& bound) {
  std::vector<ArgumentSpec> specs;
  for (int place = 0; place < interface.inputCount; ++place) {
    if (bound[place].spec != nullptr) {
      specs.emplace_back(*bound[place].spec);
    } else {
      const Number number = scalarOf(interface.ports[place], bound[place]);
      specs.push_back(number.floating ? ArgumentSpec(number.real) : ArgumentSpec(number.integer));
    }
  }
  return specs;
}

/// Guards what a user's scheduler may have looked at. Of the scalars that is those that set a
/// size: a seed or a rate, which changes in every call, must not make it plan again.
SINTER_DECL void pinInputs(const Graph& graph, const Bindings& bound, Facts& facts) {
  for (int input = 0; input < length(graph.inputs); ++input) {
    const TensorSpec* spec = bound[input].spec;
    if (spec == nullptr) continue;
    for (int axis = 0; axis < length(spec->sizes); ++axis) {
      facts.value(argumentSymbol(SymbolKind::Size, input, axis));
      facts.value(argumentSymbol(SymbolKind::Stride, input, axis));
    }
    facts.powerOfTwoDividing(argumentSymbol(SymbolKind::Address, input), largestAlignment);
  }
  for (const Axis& axis : graph.axes) {
    if (axis.size().uses(SymbolKind::Integer)) facts.value(axis.size());
  }
}

struct Taken {
  Fusion fusion;
  std::string scheduler;
};

SINTER_DECL void checkTaken(const Graph& original, const Taken& taken, Location where) {
  const Graph& graph = Access::graph(taken.fusion);
  if (graph.inputs.size() != original.inputs.size() ||
      graph.outputs.size() != original.outputs.size() ||
      graph.updates.size() != original.updates.size()) {
    fail<ScheduleError>(
        where,
        concat("the scheduler `", taken.scheduler, "` changed the fusion's inputs or outputs"),
        "use scheduling calls only");
  }
  try {
    checkSchedule(graph);
  } catch (const ScheduleError& error) {
    throw ScheduleError(
        concat(error.what(), "\n  note: scheduled by the scheduler `", taken.scheduler, "`"));
  }
}

SINTER_DECL std::optional<Taken> offer(const Fusion& fusion, const Interface& interface,
                                       const Bindings& bound, const Target& target,
                                       const std::vector<CustomScheduler>& schedulers,
                                       std::vector<std::string>& declined) {
  const bool broadcasts = broadcastsDynamically(Access::graph(fusion), bound);
  const std::vector<ArgumentSpec> specs = specsOf(interface, bound);
  for (const CustomScheduler& scheduler : schedulers) {
    if (Access::graph(fusion).firstCustom) {
      declined.push_back(scheduler.name +
                         ": not asked, as the fusion calls a custom kernel or a template");
      continue;
    }
    if (broadcasts) {
      declined.push_back(scheduler.name +
                         ": not asked, as a `dynamic` axis broadcasts in this call");
      continue;
    }
    Fusion clone = fusion.clone();
    const Verdict verdict = scheduler.schedule(clone, specs, target);
    if (verdict.accepted) {
      Access::graph(clone).scheduled = true;
      return Taken{std::move(clone), scheduler.name};
    }
    declined.push_back(concat(scheduler.name, ": ", verdict.reason));
  }
  return std::nullopt;
}

}  // namespace call_planning

SINTER_DECL void checkCompilable(const Fusion& fusion, const CompileOptions& options,
                                 Location where) {
  const Graph& graph = Access::graph(fusion, where);
  if (graph.outputs.empty() && graph.updates.empty()) {
    fail<DefinitionError>(where, "the fusion has no output and no update",
                          "call Fusion::output on each result");
  }
  for (const CustomScheduler& scheduler : options.schedulers) {
    if (scheduler.schedule) continue;
    fail<ArgumentError>(where, concat("the scheduler `", scheduler.name, "` has no function"),
                        "set CustomScheduler::schedule");
  }
  checkTuningOptions(options.tuningOptions, where);
  call_planning::dumpFusion(fusion, graph.scheduled ? "as scheduled by hand" : "as defined");
  if (!graph.scheduled) return;
  requireSchedulable(graph, "compile", where);
  checkSchedule(graph);
}

SINTER_DECL PlannedCall planCall(const Fusion& fusion, const Interface& interface,
                                 const Bindings& bound, const CallForm& form, const Target& target,
                                 const CompileOptions& options, Location where) {
  PlannedCall planned;
  const Graph* graph = &Access::graph(fusion);
  planned.guards = checkRequirements(*graph, interface, bound, where);
  Facts facts(call_planning::valuesOf(interface, bound));

  std::optional<call_planning::Taken> taken;
  if (!graph->scheduled && !options.schedulers.empty()) {
    call_planning::pinInputs(*graph, bound, facts);
    taken = call_planning::offer(fusion, interface, bound, target, options.schedulers,
                                 planned.declined);
  }
  if (taken) {
    call_planning::checkTaken(*graph, *taken, where);
    call_planning::dumpFusion(taken->fusion, "as scheduled by " + taken->scheduler);
    graph = &Access::graph(taken->fusion);
    planned.guards = checkRequirements(*graph, interface, bound, where);
  }

  unifyExtents(*graph, form.outputsGiven, facts);
  planned.program = planProgram(*graph, form, facts, target, options.edits);
  for (ProgramKernel& kernel : planned.program.kernels) {
    if (taken && kernel.scheduler == "manual") kernel.scheduler = taken->scheduler;
    planned.sources.push_back(sourceOf(kernel));
    if (dumping(Dump::Cuda))
      dump(Dump::Cuda, kernel.kernel.signature.entry, planned.sources.back());
  }
  planned.guards.insert(planned.guards.end(), facts.guards().begin(), facts.guards().end());
  return planned;
}

}  // namespace sinter::detail
