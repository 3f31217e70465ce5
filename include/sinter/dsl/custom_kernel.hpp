#pragma once

#include <array>
#include <string>
#include <vector>

#include "sinter/dsl/tensor_view.hpp"

namespace sinter {

/// Your own CUDA kernel. `name` is a `__global__` function that `source` defines.
struct CustomKernel {
  std::string name, source;
  std::array<Scalar, 3> grid = {1, 1, 1}, block = {1, 1, 1};
};

/// Adds a launch of `kernel` to the fusion, and returns the new values of `mutates`.
///
/// The kernel's parameters are a pointer to each of `reads`, a pointer to each of `mutates`, and
/// then `scalars`, as `long long` or `double`. Each tensor is row-major and aligned to 16 bytes.
/// The handles in `mutates` keep their old values. Mutating an input, or what an earlier call made
/// of one, updates the caller's memory. A grid with no blocks changes nothing.
std::vector<TensorView> call(const CustomKernel& kernel, const std::vector<TensorView>& reads,
                             const std::vector<TensorView>& mutates,
                             const std::vector<Scalar>& scalars = {},
                             Location where = Location::current());

}  // namespace sinter
