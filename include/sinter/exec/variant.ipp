#pragma once

#include <algorithm>
#include <bit>
#include <unordered_set>
#include <utility>

#include "sinter/exec/variant.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace variants {

SINTER_DECL std::vector<int> addAll(Tape& tape, const std::vector<Expr>& exprs) {
  std::vector<int> slots;
  slots.reserve(exprs.size());
  for (const Expr& expr : exprs) slots.push_back(tape.add(expr));
  return slots;
}

SINTER_DECL std::array<int, 3> addAll(Tape& tape, const std::array<Expr, 3>& exprs) {
  return {tape.add(exprs[0]), tape.add(exprs[1]), tape.add(exprs[2])};
}

SINTER_DECL Variant::TensorMap addTensorMap(Tape& tape, const Parameter& parameter) {
  const TensorMapSpec& spec = parameter.map;
  invariant(length(spec.sizes) <= maxTensorMapRank &&
                spec.strideBytes.size() + 1 == spec.sizes.size() &&
                spec.box.size() == (spec.im2col ? 2 : spec.sizes.size()),
            "a tensor map's sizes, strides and box do not match");
  TensorMapLayout fixed = {.rank = static_cast<std::uint8_t>(spec.sizes.size()),
                           .swizzleBytes = static_cast<std::uint8_t>(spec.swizzleBytes),
                           .type = parameter.type,
                           .im2col = spec.im2col};
  std::ranges::copy(spec.box, fixed.box.begin());
  return {fixed, addAll(tape, spec.sizes), addAll(tape, spec.strideBytes)};
}

SINTER_DECL Variant::Launch addLaunch(Tape& tape, const Signature& signature,
                                      std::vector<Variant::TensorMap>& tensorMaps) {
  Variant::Launch launch = {signature.entry,
                            {},
                            addAll(tape, signature.grid),
                            addAll(tape, signature.block),
                            tape.add(signature.sharedBytes),
                            tape.add(signature.workBytes),
                            tape.add(signature.zeroedBytes),
                            signature.clusterSize,
                            signature.cooperative,
                            signature.dependentLaunch};
  launch.parameters = signature.parameters;
  for (const Parameter& parameter : signature.parameters) {
    launch.values.push_back({parameter.kind, parameter.type, parameter.value.isReal(),
                             parameter.buffer, tape.add(parameter.value), length(tensorMaps)});
    if (parameter.kind == Parameter::Kind::TensorMap) {
      tensorMaps.push_back(addTensorMap(tape, parameter));
    }
    launch.parameterBytes.push_back(tape.add(parameter.bytes));
  }
  for (const SharedRange& range : signature.sharedRanges) {
    launch.sharedRanges.push_back({range.name, tape.add(range.offset), tape.add(range.bytes)});
  }
  return launch;
}

}  // namespace variants

SINTER_DECL LaunchConfig Variant::Launch::config(const Slots& slots) const {
  return {{slots[grid[0]], slots[grid[1]], slots[grid[2]]},
          {slots[block[0]], slots[block[1]], slots[block[2]]},
          slots[sharedBytes],
          clusterSize,
          cooperative,
          dependent};
}

SINTER_DECL TensorMapLayout Variant::TensorMap::layout(const Slots& slots, void* address) const {
  const auto valueOf = [&](int slot) { return slots[slot]; };
  TensorMapLayout result = fixed;
  result.address = address;
  std::ranges::transform(sizes, result.sizes.begin(), valueOf);
  std::ranges::transform(strideBytes, result.strideBytes.begin(), valueOf);
  return result;
}

SINTER_DECL TensorSpec Variant::Output::spec(const Slots& slots) const {
  TensorSpec result = {dtype, {}};
  for (const int size : sizes) result.sizes.push_back(slots[size]);
  for (const int stride : strides) result.strides.push_back(slots[stride]);
  return result;
}

SINTER_DECL Variant::Variant(const PlannedCall& planned, CallForm callForm, int argumentCount)
    : form(std::move(callForm)), residency(planned.program.kernels.size()) {
  std::unordered_set<Expr> seen = {Expr(1)};
  for (const Expr& guard : planned.guards) {
    if (seen.insert(guard).second) guards.push_back(tape.add(guard));
  }
  const Program& program = planned.program;
  for (const ProgramKernel& kernel : program.kernels) {
    launches.push_back(variants::addLaunch(tape, kernel.kernel.signature, tensorMaps));
    if (kernel.custom) launches.back().customAt = kernel.custom->where;
  }
  if (!form.outputsGiven) {
    for (const ProgramOutput& output : program.outputs) {
      outputs.push_back({output.dtype, variants::addAll(tape, output.sizes),
                         variants::addAll(tape, output.strides), output.viewOf.value_or(-1),
                         tape.add(output.offset)});
    }
  }
  for (const Intermediate& buffer : program.intermediates) {
    intermediates.push_back({buffer.name, tape.add(buffer.offset), tape.add(buffer.bytes)});
  }
  arenaBytes = tape.add(program.arenaBytes);
  for (const auto& [symbol, slot] : tape.symbols()) {
    invariant(symbol.kind <= SymbolKind::Real && symbol.number < argumentCount,
              "a program uses a symbol that its calls do not give");
  }
}

SINTER_DECL bool Variant::serves(const Bindings& bound, const CallForm& callForm,
                                 Slots& slots) const {
  if (callForm != form) return false;
  if (length(slots) < tape.slotCount()) slots.resize(tape.slotCount());
  tape.run({slots.data(), static_cast<std::size_t>(tape.slotCount())},
           [&](const Symbol& symbol) { return bitsOf(bound, symbol); });
  return std::all_of(guards.begin(), guards.end(), [&](int guard) { return slots[guard] != 0; });
}

SINTER_DECL void Variant::checkLimits(const Slots& slots, const Target& target,
                                      Location where) const {
  for (const Launch& launch : launches) {
    const LaunchConfig config = launch.config(slots);
    std::optional<std::string> refusal = launchRefusal(config, target);
    // Generated kernels are compiled for their launch. A plan has no modules.
    if (!refusal && launch.customAt && launch.module) refusal = launch.module->refusal(config);
    if (!refusal) continue;
    if (launch.customAt) {
      fail<ArgumentError>(where,
                          concat("the kernel `", launch.entry,
                                 "` cannot be launched for these arguments: ", *refusal),
                          "give it a grid and a block within the limits, and loop over the rest");
    }
    std::vector<std::string> written;
    for (const Parameter& parameter : launch.parameters) {
      if (parameter.written && !parameter.name.empty()) {
        written.push_back(concat("`", parameter.name, "`"));
      }
    }
    const std::string which = written.empty() ? concat("`", launch.entry, "`")
                                              : concat("that writes ", join(written, ", "));
    fail<ArgumentError>(
        where, concat("the kernel ", which, " cannot be launched for these sizes: ", *refusal),
        "split the axis so that this part is bounded, or bind it to BIDx");
  }
}

SINTER_DECL std::shared_ptr<Variant> makeVariant(const PlannedCall& planned,
                                                 const Interface& interface, const Bindings& bound,
                                                 const CallForm& form, Slots& slots) {
  auto variant = std::make_shared<Variant>(planned, form, length(bound));
  invariant(variant->serves(bound, form, slots),
            "a program does not serve the call that it is for");
  variant->plannedFor = describeCall(interface, bound, form);
  return variant;
}

SINTER_DECL std::string describeCall(const Interface& interface, const Bindings& bound,
                                     const CallForm& form) {
  constexpr std::int64_t usualAlignment = 16;
  std::string text = form.outputsGiven ? "runInto(" : "call(";
  for (int place = 0; place < length(bound); ++place) {
    if (place > 0) text += place == interface.inputCount ? "; " : ", ";
    const TensorSpec* spec = bound[place].spec;
    const std::int64_t bits = bound[place].bits;
    if (spec == nullptr) {
      text += isFloating(interface.ports[place].dtype) ? concat(std::bit_cast<double>(bits))
                                                       : concat(bits);
      continue;
    }
    text += typeAndSizes(*spec);
    if (!isRowMajor(spec->sizes, spec->strides)) text += " with strides " + toString(spec->strides);
    if (bits % usualAlignment != 0) text += concat(" aligned to ", bits & -bits);
  }
  text += ")";
  for (const Overlap& overlap : form.overlaps) {
    text += concat(", ", interface.ports[overlap.written].title,
                   overlap.identical ? " being " : " overlapping ",
                   interface.ports[overlap.other].title);
  }
  return text;
}

}  // namespace sinter::detail
