#pragma once

#include <utility>

#include "sinter/exec/dry_run.hpp"
#include "sinter/exec/inspect.hpp"
#include "sinter/kernel/report.hpp"
#include "sinter/support/text.hpp"

namespace sinter {

SINTER_DECL Inspection inspect(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                               const Target& target, const CompileOptions& options,
                               Location where) {
  detail::DryRun run = detail::dryRun(fusion, arguments, target, options, where);
  Inspection inspection = {std::move(run.plan), {}};
  for (const detail::ProgramKernel& kernel : run.program.kernels) {
    detail::KernelReport found = detail::report(kernel.kernel, [&](const detail::Expr& uniform) {
      return detail::valueOf(run.bound, uniform).integer;
    });
    KernelCode code = {{}, found.blockBarriers, found.gridBarriers, std::move(found.loopNest)};
    for (const detail::KernelReport::Access& access : found.accesses) {
      code.accesses.push_back({access.tensor, access.memory, access.write, access.vectorBytes,
                               access.bankConflictWays});
    }
    inspection.kernels.push_back(std::move(code));
  }
  return inspection;
}

SINTER_DECL std::vector<TensorUse> bankConflicts(const Fusion& fusion,
                                                 const std::vector<ArgumentSpec>& arguments,
                                                 const Target& target,
                                                 const CompileOptions& options, Location where) {
  std::vector<TensorUse> conflicts;
  for (const KernelCode& kernel : inspect(fusion, arguments, target, options, where).kernels) {
    for (const TensorUse& use : kernel.accesses) {
      if (use.bankConflictWays > 1) conflicts.push_back(use);
    }
  }
  return conflicts;
}

SINTER_DECL std::string loopNest(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                 const Target& target, const CompileOptions& options,
                                 Location where) {
  return detail::join(inspect(fusion, arguments, target, options, where).kernels, "\n",
                      [](const KernelCode& kernel) { return kernel.loopNest; });
}

}  // namespace sinter
