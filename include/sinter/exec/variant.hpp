#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sinter/exec/planning.hpp"
#include "sinter/kernel/launch.hpp"
#include "sinter/runtime/module.hpp"
#include "sinter/scalar/tape.hpp"

namespace sinter::detail {

/// The values of a variant's expressions in one call.
using Slots = std::vector<std::int64_t>;

/// A Program with each expression replaced by the slot of one tape that computes it, so that a
/// call does nothing symbolic. Only its atomics change once other threads can see it.
struct Variant {
  struct Value {
    Parameter::Kind kind;
    DataType type;
    bool real;
    int buffer;
    int slot;
    int tensorMap = 0;  // its place in Variant::tensorMaps
  };
  struct TensorMap {
    TensorMapLayout fixed;  // all but the address, sizes and strides
    std::vector<int> sizes, strideBytes;

    TensorMapLayout layout(const Slots& slots, void* address) const;
  };
  /// Named bytes of some larger block of memory.
  struct Range {
    std::string name;
    int offset, bytes;
  };
  struct Launch {
    std::string entry;
    std::vector<Value> values;
    std::array<int, 3> grid, block;
    int sharedBytes, workBytes, zeroedBytes;
    int clusterSize;
    bool cooperative;
    bool dependent = false;
    std::shared_ptr<Module> module = {};
    std::optional<Location> customAt = {};  // of the line that calls a user's kernel
    // For people and the emulator.
    std::vector<Parameter> parameters = {};
    std::vector<int> parameterBytes = {};
    std::vector<Range> sharedRanges = {};

    LaunchConfig config(const Slots& slots) const;
  };
  struct Output {
    DataType dtype;
    std::vector<int> sizes, strides;
    int viewOf;  // -1 if the call allocates it
    int offset;

    TensorSpec spec(const Slots& slots) const;
  };

  Variant() = default;
  /// `argumentCount` is how many arguments a call of this form binds.
  Variant(const PlannedCall& planned, CallForm form, int argumentCount);

  /// Fills `slots`, and returns whether this variant serves the call.
  bool serves(const Bindings& bound, const CallForm& callForm, Slots& slots) const;
  /// Throws ArgumentError if `target` would refuse one of the launches.
  void checkLimits(const Slots& slots, const Target& target, Location where) const;

  std::string plannedFor;  // for people
  CallForm form;
  Tape tape;
  std::vector<int> guards;
  std::vector<Launch> launches;
  std::vector<TensorMap> tensorMaps;
  std::vector<Output> outputs;
  std::vector<Range> intermediates;
  int arenaBytes = 0;

  /// For each launch, the last answer of Module::residentBlocks, packed with its question.
  mutable std::vector<std::atomic<std::uint64_t>> residency;
  /// Whether a call has used it since the cache last looked for one to drop.
  mutable std::atomic<bool> used = true;
};

/// The variant of a call that has just been planned, with `slots` filled.
std::shared_ptr<Variant> makeVariant(const PlannedCall& planned, const Interface& interface,
                                     const Bindings& bound, const CallForm& form, Slots& slots);

/// Such as "runInto(Float32[3, 4], 5; Float32[3, 4] with strides [1, 3])".
std::string describeCall(const Interface& interface, const Bindings& bound, const CallForm& form);

}  // namespace sinter::detail
