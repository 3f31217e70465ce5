#pragma once

#include <vector>

#include "sinter/dsl/access.hpp"
#include "sinter/harness/reference.hpp"
#include "sinter/sinter.hpp"

namespace sinter::test {

using detail::Expected;
using detail::HostArgument;
using detail::Number;

inline std::vector<Expected> referenceOf(const Fusion& fusion,
                                         const std::vector<HostArgument>& arguments) {
  return evaluateReference(detail::Access::graph(fusion), arguments).outputs;
}

inline Tensor upload(DataType type, const HostArgument& host) {
  std::vector<double> reals;
  std::vector<std::int64_t> integers;
  for (const Number& value : host.values) {
    reals.push_back(value.asReal());
    integers.push_back(value.integer);
  }
  return isFloating(type) ? Tensor::fromHost(Device::preferred(), type, host.sizes, reals)
                          : Tensor::fromHost(Device::preferred(), type, host.sizes, integers);
}

inline std::vector<Number> download(const Tensor& tensor) {
  if (isFloating(tensor.dtype())) {
    const std::vector<double> values = tensor.toHost<double>();
    return {values.begin(), values.end()};
  }
  const std::vector<std::int64_t> values = tensor.toHost<std::int64_t>();
  return {values.begin(), values.end()};
}

/// Runs a fusion whose inputs are all tensors.
inline std::vector<Tensor> runOn(const Fusion& fusion, const std::vector<HostArgument>& arguments) {
  std::vector<Argument> tensors;
  for (const TensorView& input : fusion.inputs()) {
    tensors.emplace_back(upload(input.dtype(), arguments[tensors.size()]));
  }
  return compile(fusion, Device::preferred())(tensors);
}

}  // namespace sinter::test
