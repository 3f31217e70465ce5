// Checks of schedules, plans and code, for any test framework. None needs a device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinter/exec/inspect.hpp"
#include "sinter/harness/validate.hpp"

namespace sinter::harness {

using sinter::inspect;

Report isInlinedAt(const TensorView& tensor, int position);
Report hasMaxProducerPosition(const TensorView& tensor, int position);
/// The loop domain's extents. `dynamic` stands for one that depends on the call.
Report hasExtents(const TensorView& tensor, const std::vector<std::int64_t>& extents);
Report hasParallelTypes(const TensorView& tensor, const std::vector<ParallelType>& types);

Report hasKernelCount(const Plan& plan, int count);
/// That there are kernels, and that `scheduler` made each.
Report isScheduledBy(const Plan& plan, const std::string& scheduler);
/// Puts each kernel through NVRTC for `target`, which should be the one that it was planned for.
Report compilesWithNvrtc(const Plan& plan, const Target& target);
/// Plans and compiles for an A100 (sm_80) and for an H100 (sm_90a).
Report compilesWithNvrtc(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                         const CompileOptions& options = {}, Location where = Location::current());

/// That `tensor` is accessed in shared or global memory, and always `bytes` at a time.
Report hasVectorBytes(const Inspection& code, const std::string& tensor, int bytes);
/// In all kernels together.
Report hasBlockBarriers(const Inspection& code, int count);
Report hasGridBarriers(const Inspection& code, int count);
Report hasNoBankConflicts(const Inspection& code);

}  // namespace sinter::harness
