// Holds the kernels to the bounds in docs/operations.md.
#include <cmath>

#include "operations/host_values.hpp"
#include "operations/pytorch_operations.hpp"
#include "sinter/harness.hpp"
#include "sinter/harness/reference_values.hpp"
#include "support/test.hpp"

namespace sinter::test {
namespace {

using detail::OpInfo;
using detail::reference::Precision;

/// What an error is counted in ULPs of, where that is more than the result.
enum class Floor { None, Tiny, Input, Gradient };

struct Bound {
  std::string name;
  int float32Ulps;
  Floor floor = Floor::None;
};

// clang-format off
std::vector<Bound> bounds() {
  return {
      {"divide", 0}, {"reciprocal", 0}, {"sqrt", 0}, {"rsqrt", 2},
      {"exp", 2}, {"exp2", 2}, {"expm1", 1}, {"log", 1}, {"log2", 1}, {"log1p", 1},
      {"sin", 2}, {"cos", 2}, {"tanh", 2}, {"erf", 2}, {"pow", 4}, {"atan2", 3},
      {"sigmoid", 4, Floor::Tiny}, {"silu", 5, Floor::Tiny},
      {"gelu", 3, Floor::Input}, {"geluTanh", 3, Floor::Input},
      {"geluBackward", 4, Floor::Gradient}, {"geluTanhBackward", 32, Floor::Gradient},
  };
}
// clang-format on

const OpInfo& rowOf(const std::string& name) {
  for (const OpInfo& row : detail::opTable()) {
    if (row.name == (name == "divide" ? "div" : name)) return row;
  }
  throw std::runtime_error("no operation is called " + name);
}

/// Every value of a 16-bit type, or as many of Float32: half from all over, half near 0. The order
/// depends on the odd number `stride`.
HostArgument sweep(DataType type, std::uint32_t stride) {
  HostArgument values{{65'536}};
  for (std::uint32_t k = 0; k < 65'536; ++k) {
    const std::uint32_t bits = k * stride;
    const bool near = type == DataType::Float32 && k % 2 != 0;
    values.values.push_back(near ? detail::convert(bits * 0x1p-27 - 16, type)
                                 : detail::loadNumber(&bits, type));
  }
  return values;
}

double floorOf(Floor floor, DataType type, double x) {
  if (type != DataType::Float32)
    return floor == Floor::Gradient && std::fabs(x + 0.75) < 0.05 ? 0x1p-8 : 0;
  if (floor == Floor::Input) return std::fmin(std::fabs(x), 6);
  if (floor == Floor::Gradient) return 1;
  return floor == Floor::Tiny && x < -87 ? 0x1p-97 : 0;
}

/// The distance from the correctly rounded result.
double ulpsBetween(double actual, double exact, double floor, const Precision& precision) {
  const double wanted = precision.rounded(exact);
  if (std::isnan(actual) || std::isnan(wanted))
    return std::isnan(actual) == std::isnan(wanted) ? 0 : INFINITY;
  const int top = std::ilogb(precision.greatest);
  const auto finite = [&](double x) {
    return std::isinf(x) ? std::copysign(std::ldexp(2.0, top), x) : x;
  };
  const double magnitude = std::max({std::fabs(wanted), floor, precision.leastNormal});
  return std::fabs(finite(actual) - finite(wanted)) /
         std::ldexp(precision.epsilon, std::min(std::ilogb(magnitude), top));
}

TEST_CASE("each function keeps to its documented error", "[accuracy][kernels]") {
  const DataType type = GENERATE(DataType::Float16, DataType::BFloat16, DataType::Float32);
  const std::vector<HostArgument> arguments = {sweep(type, 0x9e3779b1), sweep(type, 0x85ebca6b)};
  const Operations operations = pointwiseOperations();
  Fusion fusion;
  const TensorView x = fusion.input("x", type, {dynamic});
  const TensorView y = fusion.input("y", type, {dynamic});
  for (const Bound& bound : bounds()) {
    const Tensors operands =
        bound.floor == Floor::Gradient ? Tensors{fullLike(x, 1), x} : Tensors{x, y};
    fusion.output(operations.at(bound.name)(operands).at(0));
  }
  const std::vector<Tensor> outputs = runOn(fusion, arguments);

  const Precision precision(type);
  std::size_t output = 0;
  for (const Bound& bound : bounds()) {
    const std::vector<double> actual = outputs[output++].toHost<double>();
    const OpInfo& row = rowOf(bound.name);
    double worst = 0;
    double worstInput = 0;
    for (std::size_t k = 0; k < actual.size(); ++k) {
      const double input = arguments[0].values[k].real;
      std::array operands = {input, arguments[1].values[k].real};
      if (bound.floor == Floor::Gradient) operands = {1, input};
      const double ulps = ulpsBetween(actual[k], row.real(operands.data()),
                                      floorOf(bound.floor, type, input), precision);
      if (ulps > worst) worstInput = input;
      worst = std::max(worst, ulps);
    }
    CAPTURE(type, bound.name, worstInput);
    CHECK(worst <= (type == DataType::Float32 ? bound.float32Ulps : 1));
  }
}

TEST_CASE("approximate forms stay within the reference's bounds", "[accuracy][kernels]") {
  // Subtracting the rounded result leaves the low bits of a Float32 one to be seen in 16.
  const Operations operations = pointwiseOperations();
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic});
  const TensorView y = fusion.input("y", DataType::Float32, {dynamic});
  std::vector<HostArgument> arguments = {sweep(DataType::Float32, 0x9e3779b1),
                                         sweep(DataType::Float32, 0x85ebca6b)};
  for (HostArgument& argument : arguments) {
    argument.sizes = {4096};
    argument.values.resize(4096);
  }
  for (const Bound& bound : bounds()) {
    const OpInfo& row = rowOf(bound.name);
    if (row.cuda.approximate.empty()) continue;
    HostArgument rounded{{4096}};
    for (std::size_t k = 0; k < 4096; ++k) {
      const std::array operands = {arguments[0].values[k].real, arguments[1].values[k].real};
      rounded.values.push_back(detail::convert(row.real(operands.data()), DataType::Float32));
    }
    arguments.push_back(rounded);
    const TensorView result = operations.at(bound.name)({x, y}).at(0);
    const TensorView rest = result - fusion.input(bound.name, DataType::Float32, {dynamic});
    fusion.output(cast(rest, DataType::BFloat16).setName(bound.name + "Error"));
  }
  std::vector<Argument> tensors;
  tensors.reserve(arguments.size());
  for (const HostArgument& argument : arguments)
    tensors.emplace_back(upload(DataType::Float32, argument));
  CHECK(harness::validate(fusion, tensors, Device::preferred()));
}

TEST_CASE("casts round every 16-bit value as the host does", "[accuracy][kernels]") {
  const DataType type = GENERATE(DataType::Float16, DataType::BFloat16, DataType::Float32);
  const HostArgument values = sweep(type, 0x9e3779b1);
  Fusion fusion;
  const TensorView x = fusion.input("x", type, {dynamic});
  for (const DataType to : allTypes()) fusion.output(cast(x, to));
  for (const Tensor& output : runOn(fusion, {values})) {
    const std::vector<Number> actual = download(output);
    const DataType to = output.dtype();
    int wrong = 0;
    for (std::size_t k = 0; k < actual.size(); ++k) {
      const Number wanted = detail::convert(values.values[k], to);
      const bool same = actual[k].integer == wanted.integer && actual[k].real == wanted.real &&
                        std::signbit(actual[k].real) == std::signbit(wanted.real);
      wrong += same || (std::isnan(actual[k].real) && std::isnan(wanted.real)) ? 0 : 1;
    }
    CAPTURE(type, to);
    CHECK(wrong == 0);
  }
}

TEST_CASE("integer division is defined where PyTorch's is not", "[kernels]") {
  const DataType type = GENERATE(DataType::Int8, DataType::Int32, DataType::Int64);
  const std::int64_t lowest = detail::info(type).lowest;
  Fusion fusion;
  const TensorView a = fusion.input("a", type, {3});
  const TensorView b = fusion.input("b", type, {3});
  for (const TensorView& result :
       {floorDivide(a, b), truncDivide(a, b), remainder(a, b), fmod(a, b)}) {
    fusion.output(result);
  }
  const std::vector<Tensor> outputs = runOn(fusion, {{{3}, {lowest, -7, 0}}, {{3}, {-1, 0, 0}}});
  for (int k = 0; k < 4; ++k) {
    CHECK(outputs[k].toHost<std::int64_t>() == std::vector<std::int64_t>{k < 2 ? lowest : 0, 0, 0});
  }
}

TEST_CASE("an approximate quotient never reaches a step", "[kernels]") {
  HostArgument numbers{{255}};
  for (int k = 1; k < 256; ++k) numbers.values.emplace_back(k);
  const int step = GENERATE(0, 1, 2, 3);
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::BFloat16, {dynamic});
  const TensorView one = x / fusion.input("y", DataType::BFloat16, {dynamic});
  const Tensors results = {floor(one), cast(one, DataType::Int32), one == 1, 1 + sign(one - 1)};
  fusion.output(results[step]);
  fusion.output(x + 1);
  CAPTURE(step);
  CHECK(runOn(fusion, {numbers, numbers})[0].toHost<double>() == std::vector<double>(255, 1));
}

TEST_CASE("kernels draw the reference's random numbers", "[kernels]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::BFloat16, {dynamic, dynamic});
  const TensorView onDevice = fusion.input("onDevice", DataType::Int64, {1});
  const Scalar seed = fusion.scalarInput("seed", DataType::Int64);
  fusion.output(dropout(x, fusion.scalarInput("rate", DataType::Float64), onDevice));
  fusion.output(uniformLike(x, seed));
  fusion.output(normal(fusion, x.sizes(), DataType::Float32, seed));
  const Device device = Device::preferred();
  const Shape sizes = GENERATE(Shape{7, 13}, Shape{6, 64});
  CHECK(harness::validate(fusion,
                          {Tensor::randn(device, DataType::BFloat16, sizes),
                           upload(DataType::Int64, {{1}, {-3}}), 0x123456789abcdef, 0.25},
                          device));
}

}  // namespace
}  // namespace sinter::test
