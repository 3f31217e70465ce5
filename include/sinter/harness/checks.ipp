#pragma once

#include <string_view>

#include "sinter/cuda/nvrtc.hpp"
#include "sinter/dsl/access.hpp"
#include "sinter/harness/checks.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::checking {

/// Compares two values by their text, which is all that a report needs of them.
SINTER_DECL harness::Report expect(std::string_view subject, const std::string& actual,
                                   const std::string& wanted) {
  if (actual == wanted) return {};
  return {false, concat(subject, " is ", actual, ", not ", wanted)};
}

SINTER_DECL harness::Report expect(std::string_view subject, int actual, int wanted) {
  return expect(subject, concat(actual), concat(wanted));
}

SINTER_DECL std::string partOf(std::string_view part, const TensorView& tensor) {
  return concat("the ", part, " of `", tensor.name(), "`");
}

SINTER_DECL std::string show(const std::vector<std::int64_t>& extents) {
  const auto one = [](std::int64_t size) { return size == dynamic ? "dynamic" : concat(size); };
  return concat("[", join(extents, ", ", one), "]");
}

SINTER_DECL std::string show(const std::vector<ParallelType>& types) {
  return concat("[", join(types, ", ", [](ParallelType type) { return toString(type); }), "]");
}

SINTER_DECL int total(const Inspection& code, int KernelCode::* count) {
  int sum = 0;
  for (const KernelCode& kernel : code.kernels) sum += kernel.*count;
  return sum;
}

}  // namespace detail::checking

namespace harness {

SINTER_DECL Report isInlinedAt(const TensorView& tensor, int position) {
  return detail::checking::expect(detail::checking::partOf("compute-at position", tensor),
                                  tensor.computeAtPosition(), position);
}

SINTER_DECL Report hasMaxProducerPosition(const TensorView& tensor, int position) {
  return detail::checking::expect(detail::checking::partOf("max producer position", tensor),
                                  tensor.maxProducerPosition(), position);
}

SINTER_DECL Report hasExtents(const TensorView& tensor, const std::vector<std::int64_t>& extents) {
  using namespace detail::checking;
  std::vector<std::int64_t> actual(tensor.nDims());
  for (int axis = 0; axis < tensor.nDims(); ++axis) {
    actual[axis] = detail::Access::expr(tensor.axis(axis).extent()).constant().value_or(dynamic);
  }
  return expect(partOf("loop domain", tensor), show(actual), show(extents));
}

SINTER_DECL Report hasParallelTypes(const TensorView& tensor,
                                    const std::vector<ParallelType>& types) {
  using namespace detail::checking;
  std::vector<ParallelType> actual(tensor.nDims());
  for (int axis = 0; axis < tensor.nDims(); ++axis) actual[axis] = tensor.axis(axis).parallelType();
  return expect(partOf("loop domain", tensor), show(actual), show(types));
}

SINTER_DECL Report hasKernelCount(const Plan& plan, int count) {
  return detail::checking::expect("the number of kernels", detail::length(plan.kernels), count);
}

SINTER_DECL Report isScheduledBy(const Plan& plan, const std::string& scheduler) {
  if (plan.kernels.empty()) return {false, "the plan has no kernel"};
  for (const KernelPlan& kernel : plan.kernels) {
    Report report =
        detail::checking::expect("the scheduler of " + kernel.name, kernel.scheduler, scheduler);
    if (!report) return report;
  }
  return {};
}

SINTER_DECL Report compilesWithNvrtc(const Plan& plan, const Target& target) {
  for (const KernelPlan& kernel : plan.kernels) {
    try {
      detail::cuda::compileCubin(kernel.source, target.computeCapability);
    } catch (const CompileError& error) {
      return {false, detail::concat(kernel.name, " does not compile for sm_",
                                    target.computeCapability, ": ", error.what())};
    }
  }
  return {};
}

SINTER_DECL Report compilesWithNvrtc(const Fusion& fusion,
                                     const std::vector<ArgumentSpec>& arguments,
                                     const CompileOptions& options, Location where) {
  for (const Target& target : {Target::a100(), Target::h100()}) {
    Report report = compilesWithNvrtc(makePlan(fusion, arguments, target, options, where), target);
    if (!report) return report;
  }
  return {};
}

SINTER_DECL Report hasVectorBytes(const Inspection& code, const std::string& tensor, int bytes) {
  bool found = false;
  for (const KernelCode& kernel : code.kernels) {
    for (const TensorUse& use : kernel.accesses) {
      if (use.tensor != tensor || use.memory == MemoryType::Local) continue;
      if (use.vectorBytes != bytes) return {false, "there is a " + toString(use)};
      found = true;
    }
  }
  if (found) return {};
  return {false, detail::concat("no kernel accesses `", tensor, "` in shared or global memory")};
}

SINTER_DECL Report hasBlockBarriers(const Inspection& code, int count) {
  using namespace detail::checking;
  return expect("the number of block barriers", total(code, &KernelCode::blockBarriers), count);
}

SINTER_DECL Report hasGridBarriers(const Inspection& code, int count) {
  using namespace detail::checking;
  return expect("the number of grid barriers", total(code, &KernelCode::gridBarriers), count);
}

SINTER_DECL Report hasNoBankConflicts(const Inspection& code) {
  for (const KernelCode& kernel : code.kernels) {
    for (const TensorUse& use : kernel.accesses) {
      if (use.bankConflictWays > 1) return {false, "there is a " + toString(use)};
    }
  }
  return {};
}

}  // namespace harness
}  // namespace sinter
