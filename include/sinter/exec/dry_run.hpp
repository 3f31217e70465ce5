#pragma once

#include <vector>

#include "sinter/exec/plan.hpp"
#include "sinter/exec/variant.hpp"

namespace sinter::detail {

/// The public account of a planned call, whose variant has filled `slots`.
Plan describePlan(const PlannedCall& planned, const Variant& variant, const Slots& slots);

/// Throws ArgumentError for a Target that describes no GPU.
void checkTarget(const Target& target, Location where);

/// Everything that a call does before it needs a device.
struct DryRun {
  Bindings bound;  // borrows from the specs
  Program program;
  Plan plan;
};
DryRun dryRun(const Fusion& fusion, const std::vector<ArgumentSpec>& specs, const Target& target,
              const CompileOptions& options, Location where);

}  // namespace sinter::detail
