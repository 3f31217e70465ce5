#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sinter/harness/catch2.hpp"
#include "sinter/sinter.hpp"
#include "support/test.hpp"

namespace sinter::test {

/// A fusion over rows, with random arguments for it.
struct RowCase {
  enum class Width { Constant, Dynamic };
  using Definition = std::function<void(RowCase&)>;

  RowCase(const Definition& define, const Shape& shape, DataType dtype = DataType::BFloat16,
          Width rowWidth = Width::Constant)
      : sizes(shape), type(dtype), width(rowWidth) {
    define(*this);
  }

  TensorView input(const std::string& name, const Shape& shape, DataType dtype) {
    std::vector<std::int64_t> declared(shape.size(), dynamic);
    if (width == Width::Constant || shape.back() == 1) declared.back() = shape.back();
    shapes.push_back({dtype, shape});
    return fusion.input(name, dtype, declared);
  }
  TensorView input(const std::string& name) { return input(name, sizes, type); }
  TensorView row(const std::string& name) { return input(name, {sizes.back()}, type); }
  TensorView statistic(const std::string& name) {
    Shape shape = sizes;
    shape[shape.size() - 1] = 1;
    return input(name, shape, DataType::Float32);
  }

  std::vector<ArgumentSpec> specs() const { return {shapes.begin(), shapes.end()}; }
  std::vector<Argument> arguments() const {
    std::vector<Argument> all;
    all.reserve(shapes.size());
    for (const TensorSpec& spec : shapes) {
      all.emplace_back(Tensor::randn(Device::preferred(), spec.dtype, spec.sizes, all.size()));
    }
    return all;
  }
  Plan plan(const Target& target = Target::h100()) const {
    return makePlan(fusion, specs(), target);
  }

  Shape sizes;
  DataType type;
  Width width;
  Fusion fusion;
  std::vector<TensorSpec> shapes;
};

inline void softmaxRows(RowCase& c) { c.fusion.output(softmax(c.input("x"), -1).setName("y")); }

inline void layerNormRows(RowCase& c) {
  const TensorView x = c.input("x");
  const TensorView weight = c.row("weight");
  const NormResult result = layerNormForward(x, weight, c.row("bias"));
  for (const TensorView& output : {result.output, result.mean, result.rstd})
    c.fusion.output(output);
}

inline void addRmsNormRows(RowCase& c) {
  const TensorView x = c.input("x");
  const TensorView h = x + c.input("residual");
  c.fusion.output(h);
  c.fusion.output(rmsNorm(h, c.row("weight")));
}

inline void layerNormBackwardRows(RowCase& c) {
  const TensorView gradient = c.input("gradient");
  const TensorView x = c.input("x");
  const TensorView mean = c.statistic("mean");
  const TensorView rstd = c.statistic("rstd");
  const NormGradients result = layerNormBackward(gradient, x, mean, rstd, c.row("weight"));
  for (const TensorView& output : {result.input, result.weight, result.bias})
    c.fusion.output(output);
}

}  // namespace sinter::test
