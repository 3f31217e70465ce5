// What the tests of products share.
#pragma once

#include <cstring>
#include <future>
#include <limits>

#include "operations/host_values.hpp"
#include "support/candidates.hpp"
#include "support/fusion_case.hpp"

namespace sinter::test {

inline constexpr DataType f16 = DataType::Float16;
inline constexpr DataType f64 = DataType::Float64;
inline constexpr DataType e4m3 = DataType::Float8E4M3;

using X = const TensorView&;
using Reals = std::vector<double>;

template <class T>
std::vector<T> some(std::vector<T> always, const std::vector<T>& ifThorough) {
  if (isThorough()) always.insert(always.end(), ifThorough.begin(), ifThorough.end());
  return always;
}

/// Dense but for `gap` elements after each run along `innermost`.
inline Shape stridesOf(const Shape& sizes, int innermost, std::int64_t gap = 0) {
  Shape strides = sizes;
  std::int64_t stride = sizes[innermost] + gap;
  for (int axis = detail::length(sizes) - 1; axis >= 0; --axis) {
    strides[axis] = axis == innermost ? 1 : stride;
    if (axis != innermost) stride *= std::max<std::int64_t>(sizes[axis], 1);
  }
  return strides;
}

inline Tensor randomLaidOut(DataType type, const Shape& sizes, int innermost, int seed = 0) {
  return Tensor::randn(Device::preferred(), type, sizes, seed)
      .asStrided(sizes, stridesOf(sizes, innermost));
}

inline Tensor filled(DataType type, const Shape& sizes, double value) {
  return Tensor::fromHost(Device::preferred(), type, sizes,
                          Reals(detail::elementCount(sizes), value));
}

inline Tensor poisoned(const TensorSpec& spec) {
  const std::int64_t span = detail::offsetRange(spec.sizes, spec.strides).end;
  return filled(spec.dtype, {span}, std::numeric_limits<double>::quiet_NaN())
      .asStrided(spec.sizes, spec.strides);
}

/// Each kernel's scheduler, as in "matmul+pointwise".
inline std::string kernelsOf(const Plan& plan) {
  return detail::join(plan.kernels, "+", [](const KernelPlan& kernel) { return kernel.scheduler; });
}

/// Checks that the case is right, and is one kernel with no intermediate on an H100.
inline void checkOneKernel(const FusionCase& product) {
  const Plan plan = product.plan();
  INFO(plan);
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(product.fusion, product.matchesReference());
}

/// Runs a case of tensors with each parameter set that its schedulers list, twice, into outputs
/// full of NaN. The results must be right, and the same both times.
inline void checkEveryCandidate(const FusionCase& product) {
  const Device device = Device::preferred();
  std::vector<HostArgument> host;
  for (const Argument& argument : product.arguments) {
    host.push_back({argument.tensor()->sizes(), download(*argument.tensor())});
  }
  const std::vector<Expected> expected = referenceOf(product.fusion, host);
  const auto attempt = [&](int place) {
    const detail::Trial trial(place);
    const Plan plan = makePlan(product.fusion, product.specs, device.target());
    const Executable executable = compile(product.fusion, device);
    std::array<std::vector<Tensor>, 2> runs;
    for (std::vector<Tensor>& outputs : runs) {
      for (const TensorSpec& spec : plan.outputs) outputs.push_back(poisoned(spec));
      executable.runInto(product.arguments, outputs);
    }
    for (std::size_t output = 0; output < expected.size(); ++output) {
      const Reals first = runs[0][output].toHost<double>();
      const Reals second = runs[1][output].toHost<double>();
      for (std::size_t k = 0; k < first.size(); ++k) {
        if (expected[output].matches(k, first[k]) && first[k] == second[k]) continue;
        return detail::concat("element ", k, " of output ", output, " is ", first[k], " and then ",
                              second[k], ", not ", expected[output].describe(k), ", with ",
                              toString(plan));
      }
    }
    return std::string();
  };
  int count = 1;
  for (int place = 0; place < count; ++place) {
    const detail::Trial trial(place);
    makePlan(product.fusion, product.specs, device.target());
    count = std::max(count, trial.listed());
  }
  std::vector<std::future<std::string>> faults;
  for (int place = 0; place < count; place += candidateStep(count)) {
    faults.push_back(std::async(device.isEmulator() ? std::launch::deferred : std::launch::async,
                                attempt, place));
  }
  for (std::future<std::string>& fault : faults) CHECK(fault.get() == "");
}

}  // namespace sinter::test
