#pragma once

#include <algorithm>
#include <unordered_set>

#include "sinter/analysis/input_extents.hpp"
#include "sinter/exec/requirements.hpp"
#include "sinter/scalar/tape.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace requiring {

SINTER_DECL Expr conditionOf(const Requirement& requirement, bool scheduled) {
  if (requirement.kind == Requirement::Kind::Holds) return requirement.a;
  Expr same = equal(requirement.a, requirement.b);
  if (requirement.kind == Requirement::Kind::Equal || scheduled) return same;
  return anyOf({same, equal(requirement.a, 1)});
}

SINTER_DECL std::string messageOf(const Graph& graph, const Requirement& requirement,
                                  const Bindings& bound) {
  std::string text;
  for (const MessagePart& part : requirement.message) {
    text += part.text;
    if (part.tensor) text += graph.nameOf(part.tensor);
    if (!part.value) continue;
    const Number value = valueOf(bound, *part.value);
    text += value.floating ? concat(value.real) : concat(value.integer);
  }
  return text;
}

[[noreturn]] SINTER_DECL void failRequirement(const Graph& graph, const Requirement& requirement,
                                              const Bindings& bound, Location where) {
  std::string text = messageOf(graph, requirement, bound);
  if (valueOf(bound, conditionOf(requirement, false)).integer != 0) {
    text +=
        "\n  note: a `dynamic` axis does not broadcast in a scheduled fusion; declare it as 1, or "
        "expand the argument with a stride of 0";
  }
  if (where.file != nullptr) text += concat("\n  note: in the call at ", where.text());
  fail<ArgumentError>(requirement.where, text);
}

SINTER_DECL Expr outputSize(const Graph& graph, int output, int axis) {
  return argumentSymbol(SymbolKind::Size, length(graph.inputs) + output, axis);
}

SINTER_DECL void checkOutput(const Graph& graph, const Interface& interface, const Bindings& bound,
                             int output, std::vector<Expr>& conditions, Location where) {
  Shape needed;
  for (const Expr& size : graph.shape(graph.outputs[output])) {
    conditions.push_back(equal(outputSize(graph, output, length(needed)), size));
    needed.push_back(valueOf(bound, size).integer);
  }
  const int argument = interface.inputCount + output;
  const Shape& given = bound[argument].spec->sizes;
  if (given == needed) return;
  fail<ArgumentError>(where,
                      concat(interface.ports[argument].title, " has the wrong sizes: it is ",
                             toString(given), ", and these inputs give ", toString(needed)),
                      "pass a tensor of those sizes, or let the call allocate its outputs");
}

}  // namespace requiring

SINTER_DECL std::vector<Expr> checkRequirements(const Graph& graph, const Interface& interface,
                                                const Bindings& bound, Location where) {
  std::vector<Expr> conditions;
  std::unordered_set<Expr> seen;
  Evaluator evaluator([&](const Symbol& symbol) { return numberOf(bound, symbol); });
  for (const Requirement& requirement : graph.requirements) {
    const Expr condition = requiring::conditionOf(requirement, graph.scheduled);
    if (!seen.insert(condition).second) continue;
    if (evaluator(condition).integer == 0) {
      requiring::failRequirement(graph, requirement, bound, where);
    }
    conditions.push_back(condition);
  }
  for (int output = 0; output < length(bound) - interface.inputCount; ++output) {
    requiring::checkOutput(graph, interface, bound, output, conditions, where);
  }
  return conditions;
}

SINTER_DECL bool broadcastsDynamically(const Graph& graph, const Bindings& bound) {
  return std::any_of(graph.requirements.begin(), graph.requirements.end(),
                     [&](const Requirement& requirement) {
                       return requirement.kind == Requirement::Kind::BroadcastsTo &&
                              valueOf(bound, equal(requirement.a, requirement.b)).integer == 0;
                     });
}

SINTER_DECL void unifyExtents(const Graph& graph, bool outputsGiven, Facts& facts) {
  unifyInputExtents(graph, facts);
  for (const Requirement& requirement : graph.requirements) {
    if (requirement.kind != Requirement::Kind::Holds) facts.unify(requirement.a, requirement.b);
  }
  for (int output = 0; outputsGiven && output < length(graph.outputs); ++output) {
    const std::vector<Expr> shape = graph.shape(graph.outputs[output]);
    for (int axis = 0; axis < length(shape); ++axis) {
      facts.unify(shape[axis], requiring::outputSize(graph, output, axis));
    }
  }
}

}  // namespace sinter::detail
