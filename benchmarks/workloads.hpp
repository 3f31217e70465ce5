#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinter/sinter.hpp"

namespace benchmarks {

/// A fusion and the dense inputs that it is timed on. An Int64 input holds class labels below the
/// first input's last extent.
struct Workload {
  sinter::Fusion fusion;
  std::vector<sinter::TensorSpec> inputs;
  std::int64_t updatedBytes = 0;
  double flops = 0;  // of its products, at two for each term

  std::vector<sinter::ArgumentSpec> specs() const { return {inputs.begin(), inputs.end()}; }
};

/// `row` is a kind, its sizes and a type, as in "swiglu:4096x22016:f16".
Workload makeWorkload(const std::string& row);

std::int64_t bytesOf(const std::vector<sinter::TensorSpec>& tensors);

}  // namespace benchmarks
