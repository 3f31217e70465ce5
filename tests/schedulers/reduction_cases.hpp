// What the tests of the reduction schedulers share.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "sinter/harness/catch2.hpp"
#include "sinter/sinter.hpp"
#include "support/test.hpp"

namespace sinter::test::reductions {

inline constexpr DataType f32 = DataType::Float32;
inline constexpr DataType bf16 = DataType::BFloat16;
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

using Outputs = std::vector<TensorView>;
using Body = std::function<Outputs(const TensorView&)>;

/// A fusion of one input, `x`.
inline Fusion fusionOf(DataType type, const Shape& sizes, const Body& body) {
  Fusion fusion;
  for (const TensorView& output : body(fusion.input("x", type, sizes))) fusion.output(output);
  return fusion;
}

inline Tensor noise(DataType type, const Shape& sizes, std::uint64_t seed = 1) {
  return Tensor::randn(Device::preferred(), type, sizes, seed);
}

/// `value` gets each element's row-major number.
inline Tensor filled(DataType type, const Shape& sizes,
                     const std::function<double(std::int64_t)>& value) {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= size;
  std::vector<double> values;
  for (std::int64_t k = 0; k < count; ++k) values.push_back(value(k));
  return Tensor::fromHost(Device::preferred(), type, sizes, values);
}

inline std::vector<std::vector<double>> results(const Fusion& fusion,
                                                const std::vector<Argument>& arguments) {
  std::vector<std::vector<double>> values;
  for (const Tensor& output : compile(fusion, Device::preferred())(arguments)) {
    values.push_back(output.toHost<double>());
  }
  return values;
}

/// The values as text, in which NaN equals NaN.
inline std::string shown(const std::vector<double>& values) {
  return detail::join(values, " ", [](double value) {
    return std::isnan(value) ? std::string("nan") : detail::concat(value);
  });
}

inline Plan planOf(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments) {
  return makePlan(fusion, arguments, Target::h100());
}

inline std::string schedulersOf(const Plan& plan) {
  return detail::join(plan.kernels, " ", [](const KernelPlan& kernel) { return kernel.scheduler; });
}

}  // namespace sinter::test::reductions
