#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "sinter/harness.hpp"
#include "support/test.hpp"

namespace sinter::test {

using Values = std::vector<double>;

inline constexpr DataType f32 = DataType::Float32;
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline Tensor tensorOf(const Shape& sizes, const Values& values, DataType type = f32) {
  return Tensor::fromHost(Device::preferred(), type, sizes, values);
}

inline Tensor filled(const Shape& sizes, double value, DataType type = f32) {
  return tensorOf(sizes, Values(detail::elementCount(sizes), value), type);
}

/// 0, 1, 2...
inline Tensor counting(const Shape& sizes, DataType type = f32) {
  Values values(detail::elementCount(sizes));
  std::iota(values.begin(), values.end(), 0);
  return tensorOf(sizes, values, type);
}

inline Values valuesOf(const Tensor& tensor) { return tensor.toHost<double>(); }

/// Equality under which NaN equals NaN.
inline bool same(const Values& a, const Values& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

inline Executable compiled(const Fusion& fusion, const CompileOptions& options = {}) {
  return compile(fusion, Device::preferred(), options);
}

/// y = 2x + 1
inline Fusion affine(const Shape& sizes, DataType type = f32) {
  Fusion fusion;
  fusion.output((fusion.input("x", type, sizes) * 2 + 1).setName("y"));
  return fusion;
}

/// Flattens the first output over blocks of 32 threads, and inlines the rest into it.
inline void scheduleFlat(Fusion& fusion) {
  const TensorView out = fusion.outputs()[0];
  while (out.nDims() > 1) out.merge(0);
  out.split(0, 32).parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
  propagateTransforms(out);
  parallelizeAllLike(out);
  inlineMost(fusion);
}

}  // namespace sinter::test
