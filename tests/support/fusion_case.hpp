// A fusion together with arguments for it, for tests of automatic planning.
#pragma once

#include <string>
#include <vector>

#include "sinter/harness/catch2.hpp"
#include "sinter/sinter.hpp"
#include "support/test.hpp"

namespace sinter::test {

inline constexpr DataType f32 = DataType::Float32;
inline constexpr DataType bf16 = DataType::BFloat16;

struct FusionCase {
  Fusion fusion;
  std::vector<ArgumentSpec> specs;
  std::vector<Argument> arguments;

  /// An input whose extents are all dynamic, for planning only.
  TensorView declare(const std::string& name, const TensorSpec& spec) {
    specs.emplace_back(spec);
    return fusion.input(name, spec.dtype, std::vector<std::int64_t>(spec.sizes.size(), dynamic));
  }
  TensorView add(const std::string& name, const Tensor& tensor) {
    arguments.emplace_back(tensor);
    return declare(name, tensor.spec());
  }
  TensorView random(const std::string& name, const Shape& sizes, DataType type = f32) {
    return add(name, Tensor::randn(Device::preferred(), type, sizes, specs.size() + 1));
  }
  TensorView indices(const std::string& name, const std::vector<std::int64_t>& values) {
    const Shape sizes = {static_cast<std::int64_t>(values.size())};
    return add(name, Tensor::fromHost(Device::preferred(), DataType::Int64, sizes, values));
  }

  Plan plan() const { return makePlan(fusion, specs, Target::h100()); }
  Inspection code() const { return inspect(fusion, specs, Target::h100()); }
  auto matchesReference() const { return harness::MatchesReference(arguments); }
  std::vector<Tensor> run() const { return compile(fusion, Device::preferred())(arguments); }
};

/// Random values that start `offset` elements past an aligned address.
inline Tensor strided(const Shape& sizes, const Shape& strides, std::int64_t offset = 0,
                      DataType type = f32) {
  std::int64_t span = offset + 1;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    span += (sizes[axis] - 1) * std::max<std::int64_t>(strides[axis], 0);
  }
  return Tensor::randn(Device::preferred(), type, {span}, 7).asStrided(sizes, strides, offset);
}

/// The widest access that any kernel makes to `tensor` in global memory, in bytes.
inline int widestAccess(const Inspection& code, const std::string& tensor) {
  int widest = 0;
  for (const KernelCode& kernel : code.kernels) {
    for (const TensorUse& use : kernel.accesses) {
      if (use.tensor == tensor && use.memory == MemoryType::Global) {
        widest = std::max(widest, use.vectorBytes);
      }
    }
  }
  return widest;
}

}  // namespace sinter::test
