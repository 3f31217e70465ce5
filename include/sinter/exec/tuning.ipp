#pragma once

#include <algorithm>

#include "sinter/dsl/access.hpp"
#include "sinter/exec/tuned_planning.hpp"
#include "sinter/exec/tuned_program.hpp"
#include "sinter/exec/tuning.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/worker.hpp"

namespace sinter {
namespace detail::size_hints {

/// The size of an axis that neither a hint nor the fusion decides.
inline constexpr std::int64_t fallbackSize = 1024;

/// By input: a tensor's sizes or an integer's value, with `dynamic` for the unknown.
using Known = std::vector<Shape>;

SINTER_DECL void take(const SizeHint& hint, const Interface& interface, Known& known,
                      Location where) {
  const auto inputs = interface.ports.begin() + interface.inputCount;
  const auto port = std::ranges::find(interface.ports.begin(), inputs, hint.input, &Port::name);
  if (port == inputs) {
    fail<ArgumentError>(where, concat("a hint names `", hint.input, "`, which is no input"),
                        "use the name that Fusion::input got");
  }
  Shape& sizes = known[port - interface.ports.begin()];
  if (hint.sizes.size() != sizes.size()) {
    fail<ArgumentError>(where,
                        concat("the hint for ", port->title, " has ", hint.sizes.size(),
                               " sizes, and needs ", sizes.size()),
                        "give `dynamic` for a size that you do not know");
  }
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (hint.sizes[axis] != dynamic) sizes[axis] = hint.sizes[axis];
  }
}

/// Adds the extents that `extent` is common to.
SINTER_DECL void addMembers(const Expr& extent, std::vector<Expr>& members) {
  if (extent.kind() != ExprKind::Common) return members.push_back(extent);
  for (const Expr& operand : extent->operands) addMembers(operand, members);
}

/// Gives the unknown sizes that a requirement equates with known ones. Returns whether it did.
SINTER_DECL bool spread(const Requirement& requirement, Known& known) {
  if (requirement.kind == Requirement::Kind::Holds) return false;
  Rewriter withKnown = Rewriter::ofSymbols([&](const Symbol& symbol) -> std::optional<Expr> {
    if (symbol.kind != SymbolKind::Size && symbol.kind != SymbolKind::Integer) return std::nullopt;
    if (symbol.number >= length(known)) return std::nullopt;
    const std::int64_t size = known[symbol.number][symbol.axis];
    return size == dynamic ? std::nullopt : std::optional<Expr>(size);
  });
  std::vector<Expr> members;
  addMembers(requirement.a, members);
  addMembers(requirement.b, members);
  std::int64_t size = dynamic;
  for (Expr& member : members) {
    member = withKnown(member);
    size = std::max(size, member.constant().value_or(dynamic));
  }
  // A size of 1 may broadcast, and says nothing of the others.
  if (size == dynamic || (size == 1 && requirement.kind != Requirement::Kind::Equal)) return false;
  bool changed = false;
  for (const Expr& member : members) {
    const Symbol& symbol = member->symbol;
    if (member.kind() != ExprKind::Symbol || symbol.number >= length(known)) continue;
    known[symbol.number][symbol.axis] = size;
    changed = true;
  }
  return changed;
}

SINTER_DECL std::vector<ArgumentSpec> specsFor(const Graph& graph, const Interface& interface,
                                               const std::vector<SizeHint>& hints, Location where) {
  Known known;
  for (int input = 0; input < interface.inputCount; ++input) {
    const Port& port = interface.ports[input];
    known.push_back(port.isTensor ? port.declared : Shape{dynamic});
  }
  for (const SizeHint& hint : hints) take(hint, interface, known, where);
  const auto settle = [&] {
    const auto spreads = [&](const Requirement& requirement) { return spread(requirement, known); };
    while (std::ranges::count_if(graph.requirements, spreads) > 0) {
    }
  };
  settle();
  std::vector<ArgumentSpec> specs;
  for (int input = 0; input < interface.inputCount; ++input) {
    const Port& port = interface.ports[input];
    for (std::int64_t& size : known[input]) {
      if (size != dynamic) continue;
      size = port.isTensor ? fallbackSize : 1;
      settle();
    }
    constexpr int alignment = 256;
    if (port.isTensor) {
      specs.emplace_back(TensorSpec{port.dtype, known[input], {}, alignment}, where);
    } else {
      specs.push_back(isFloating(port.dtype) ? ArgumentSpec(0.5) : ArgumentSpec(known[input][0]));
    }
  }
  return specs;
}

}  // namespace detail::size_hints

SINTER_DECL TuningReport tune(const Fusion& fusion, Device device,
                              const std::vector<SizeHint>& hints, const CompileOptions& options,
                              Location where) {
  using namespace detail;
  CompileOptions tuned = options;
  tuned.tuning = Tuning::On;
  checkCompilable(fusion, tuned, where);
  const Graph& graph = Access::graph(fusion);
  const Interface interface(graph);
  const std::vector<ArgumentSpec> specs = size_hints::specsFor(graph, interface, hints, where);
  KernelBuilder builder(device, DiskCache::configured(options.cacheDirectory));
  Tuner tuner = {device, Stream(), builder};
  planTunedCall(fusion, interface, bindSpecs(interface, specs, where), {}, device.target(), tuned,
                where, &tuner);
  return tuner.report;
}

SINTER_DECL int runTuningWorker() { return detail::tuning::serveRequests(detail::loadProgram); }

}  // namespace sinter
