#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sinter/sinter.hpp"

namespace benchmarks {

/// A fusion and the dense inputs that it is timed on.
struct Workload {
  sinter::Fusion fusion;
  std::vector<sinter::TensorSpec> inputs;
  sinter::CompileOptions options = {};
  std::int64_t classes = 0;  // Int64 inputs stay below it; by default the first input's last extent
  std::int64_t updatedBytes = 0;
  std::int64_t traffic = 0;  // where that is not the bytes of its inputs, outputs and updates
  double flops = 0;          // of its products, at two for each term

  std::vector<sinter::ArgumentSpec> specs() const { return {inputs.begin(), inputs.end()}; }
};

/// `row` is a kind, its sizes and a type, as in "swiglu:4096x22016:f16".
Workload makeWorkload(const std::string& row);

/// The bytes that the copy beside it moves.
std::int64_t trafficOf(const Workload& workload, const sinter::Plan& plan);

std::int64_t bytesOf(const std::vector<sinter::TensorSpec>& tensors);

}  // namespace benchmarks
