#pragma once

#include <ostream>
#include <utility>

#include "sinter/dsl/access.hpp"
#include "sinter/exec/dry_run.hpp"
#include "sinter/exec/tuned_planning.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {
namespace plans {

SINTER_DECL std::string describe(const KernelPlan& kernel) {
  std::string text = concat(kernel.name, " (", kernel.scheduler, ")\n");
  if (!kernel.parameters.empty()) text += concat("  parameters: ", kernel.parameters, "\n");
  if (!kernel.reason.empty()) text += concat("  reason: ", kernel.reason, "\n");
  text += concat("  grid ", join(kernel.grid, "x"), ", block ", join(kernel.block, "x"));
  if (kernel.clusterSize > 1) text += concat(", clusters of ", kernel.clusterSize);
  if (kernel.cooperative) text += ", cooperative";
  text += concat(", ", kernel.indexBits, "-bit indices, ", kernel.sharedBytes, " shared bytes, ",
                 kernel.workBytes, " work bytes");
  if (kernel.zeroedBytes > 0) text += concat(" (", kernel.zeroedBytes, " zeroed)");
  return text + "\n";
}

}  // namespace plans

SINTER_DECL Plan describePlan(const PlannedCall& planned, const Variant& variant,
                              const Slots& slots) {
  Plan plan = {{}, slots[variant.arenaBytes], {}, planned.declined, planned.program.notes};
  for (std::size_t place = 0; place < variant.launches.size(); ++place) {
    const ProgramKernel& kernel = planned.program.kernels[place];
    const Variant::Launch& launch = variant.launches[place];
    const LaunchConfig config = launch.config(slots);
    plan.kernels.push_back({kernel.scheduler, planned.sources[place],
                            kernel.kernel.signature.indexBits, config.grid, config.block,
                            launch.entry, kernel.parameters, kernel.reason, config.sharedBytes,
                            slots[launch.workBytes] + slots[launch.zeroedBytes],
                            slots[launch.zeroedBytes], config.clusterSize, config.cooperative});
  }
  for (const Variant::Output& output : variant.outputs) plan.outputs.push_back(output.spec(slots));
  return plan;
}

SINTER_DECL void checkTarget(const Target& target, Location where) {
  if (target.smCount < 1 || target.sharedBytesPerBlock < 1) {
    fail<ArgumentError>(where, "the target has no multiprocessors or no shared memory",
                        "start from Target::a100(), Target::h100() or Device::target()");
  }
}

SINTER_DECL DryRun dryRun(const Fusion& fusion, const std::vector<ArgumentSpec>& specs,
                          const Target& target, const CompileOptions& options, Location where) {
  checkTarget(target, where);
  checkCompilable(fusion, options, where);
  const Interface interface(Access::graph(fusion));
  Bindings bound = bindSpecs(interface, specs, where);
  PlannedCall planned = planTunedCall(fusion, interface, bound, {}, target, options, where);
  const Variant variant(planned, {}, length(bound));
  Slots slots;
  invariant(variant.serves(bound, {}, slots), "a program does not serve the call that it is for");
  Plan plan = describePlan(planned, variant, slots);
  if (dumping(Dump::Plan)) dump(Dump::Plan, "without a device", toString(plan));
  variant.checkLimits(slots, target, where);
  return {std::move(bound), std::move(planned.program), std::move(plan)};
}

}  // namespace detail

SINTER_DECL std::string toString(const Plan& plan) {
  using detail::concat;
  std::string text = concat(plan.kernels.size(), plan.kernels.size() == 1 ? " kernel" : " kernels",
                            ", ", plan.intermediateBytes, " intermediate bytes\n");
  for (const std::string& line : plan.declined) text += concat("declined by ", line, "\n");
  for (const std::string& line : plan.notes) text += concat("note: ", line, "\n");
  for (std::size_t place = 0; place < plan.kernels.size(); ++place) {
    text += concat("kernel ", place, ": ", detail::plans::describe(plan.kernels[place]));
  }
  for (std::size_t place = 0; place < plan.outputs.size(); ++place) {
    text += concat("output ", place, ": ", detail::typeAndSizes(plan.outputs[place]), ", strides ",
                   toString(plan.outputs[place].strides), "\n");
  }
  return text;
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  return out << toString(plan);
}

SINTER_DECL Plan makePlan(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                          const Target& target, const CompileOptions& options, Location where) {
  return detail::dryRun(fusion, arguments, target, options, where).plan;
}

SINTER_DECL std::int64_t evaluate(const Scalar& integer, const std::vector<ArgumentSpec>& arguments,
                                  Location where) {
  const detail::Expr& expr = detail::Access::expr(integer);
  if (expr.isReal()) {
    detail::fail<ArgumentError>(where, "evaluate: the scalar is floating, not an integer",
                                "pass an extent, or arithmetic on integers");
  }
  if (const auto constant = expr.constant()) return *constant;
  const detail::Interface interface(*detail::Access::owner(integer));
  return detail::valueOf(detail::bindSpecs(interface, arguments, where), expr).integer;
}

}  // namespace sinter
