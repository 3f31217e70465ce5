#include <cmath>

#include "matmul/cases.hpp"

namespace sinter::test {
namespace {

constexpr int channelsLast = 1;
constexpr int channelsFirst = 3;

struct Convolution {
  DataType type;
  int innermost;
  Shape image, filter;
  Conv2dOptions options;
};

struct Images : FusionCase {
  TensorView laidOut(const std::string& name, const Shape& sizes, int innermost,
                     DataType type = f16) {
    return add(name, randomLaidOut(type, sizes, innermost, detail::length(specs)));
  }
};

TEST_CASE("a convolution is right with any window, in both layouts") {
  const std::vector<Convolution> cases = some<Convolution>(
      {{f16, channelsLast, {2, 64, 9, 7}, {24, 64, 3, 3}, {.padding = 1}},
       {bf16, channelsFirst, {2, 5, 11, 13}, {7, 5, 2, 3}, {{2, 1}, {1, 3}, {3, 2}}}},
      {{bf16, channelsLast, {3, 72, 11, 13}, {40, 72, 2, 3}, {{2, 1}, {1, 3}, {3, 2}}},
       {f16, channelsLast, {2, 128, 14, 14}, {136, 128, 3, 3}, {.stride = 2, .padding = 1}},
       {f16, channelsLast, {2, 64, 8, 8}, {32, 64, 1, 1}, {}},
       {f16, channelsLast, {2, 64, 9, 9}, {32, 64, 1, 1}, {.stride = 2, .padding = 2}},
       {f16, channelsLast, {1, 3, 20, 20}, {16, 3, 7, 7}, {.stride = 2, .padding = 3}},
       {f16, channelsLast, {1, 8, 3, 3}, {1, 8, 3, 3}, {}},
       {f16, channelsLast, {1, 64, 2, 40}, {8, 64, 1, 2}, {{1, 9}, {0, 130}, {1, 140}}},
       {f16, channelsFirst, {1, 1, 1, 1}, {1, 1, 1, 1}, {.padding = 1}},
       {f32, channelsFirst, {2, 6, 9, 9}, {5, 6, 3, 3}, {.padding = 1}},
       {f32, channelsLast, {2, 32, 9, 9}, {16, 32, 3, 3}, {.padding = 1, .allowTf32 = true}},
       {f64, channelsLast, {2, 6, 9, 9}, {5, 6, 3, 3}, {.stride = 2}},
       {f16, channelsFirst, {0, 3, 5, 5}, {4, 3, 3, 3}, {}},
       {f16, channelsFirst, {2, 0, 5, 5}, {4, 0, 3, 3}, {}},
       {f16, channelsFirst, {2, 3, 0, 5}, {4, 3, 2, 2}, {.padding = 1}}});
  for (const auto& [type, innermost, image, filter, options] : cases) {
    CAPTURE(type, innermost, image, filter);
    Images c;
    const TensorView x = c.laidOut("x", image, innermost, type);
    const TensorView weight = c.laidOut("weight", filter, innermost, type);
    c.fusion.output(conv2d(x, weight, c.random("bias", {filter[0]}, type), options));
    CHECK_THAT(c.fusion, c.matchesReference());
  }
}

TEST_CASE("a convolution takes its epilogue, and keeps its image's layout") {
  const int innermost = GENERATE(channelsLast, channelsFirst);
  Images c;
  const TensorView x = c.laidOut("x", {2, 64, 6, 6}, innermost);
  const TensorView weight = c.laidOut("weight", {64, 64, 3, 3}, innermost);
  c.fusion.output(relu(conv2d(x, weight, c.random("bias", {64}, f16), {.padding = 1}) + x));
  CHECK(c.plan().kernels.size() == 1);
  CHECK(c.plan().outputs[0].strides == stridesOf({2, 64, 6, 6}, innermost));
  if (isThorough()) checkEveryCandidate(c);
}

TEST_CASE("a convolution's padding stays zero after a prologue") {
  Images c;
  const TensorView x = c.laidOut("x", {1, 16, 5, 5}, channelsLast);
  c.fusion.output(conv2d(x + 1, c.laidOut("weight", {8, 16, 3, 3}, channelsLast), 1, 1));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("two convolutions write their slices of a cat") {
  const int innermost = GENERATE(from_range(some<int>({channelsLast}, {channelsFirst})));
  Images c;
  const TensorView x = c.laidOut("x", {2, 64, 7, 7}, innermost);
  const TensorView narrow = relu(conv2d(x, c.laidOut("narrow", {24, 64, 1, 1}, innermost)));
  c.fusion.output(cat({narrow, conv2d(x, c.laidOut("wide", {16, 64, 3, 3}, innermost), 1, 1)}, 1));
  const Plan plan = c.plan();
  INFO(plan);
  CHECK(plan.kernels.size() == 2);
  CHECK(plan.intermediateBytes == 0);
  CHECK(plan.outputs[0].strides == stridesOf({2, 40, 7, 7}, innermost));
  if (isThorough()) {
    checkEveryCandidate(c);
  } else {
    CHECK_THAT(c.fusion, c.matchesReference());
  }
}

/// Small integers keep every sum exact, so that one term in 262,144 shows.
Tensor smallIntegers(DataType type, const Shape& sizes, int seed) {
  Reals values = Tensor::randn(Device::preferred(), f32, sizes, seed).toHost<double>();
  for (double& value : values) value = std::trunc(value);
  return Tensor::fromHost(Device::preferred(), type, sizes, values);
}

TEST_CASE("a convolution, a reshape and a linear layer are right for every candidate") {
  const DataType type = GENERATE(from_range(some<DataType>({f16}, {f32})));
  const bool full = !Device::preferred().isEmulator();
  const std::int64_t batch = full ? 32 : 3;
  const std::int64_t side = full ? 64 : 6;
  const std::int64_t features = 64 * side * side;
  FusionCase c;
  const TensorView x = c.add("x", smallIntegers(type, {batch, 3, side, side}, 1));
  const TensorView filter = c.add("filter", smallIntegers(type, {64, 3, 3, 3}, 2));
  const TensorView weight = c.add("weight", smallIntegers(type, {100, features}, 3));
  const TensorView bias = c.add("bias", smallIntegers(type, {100}, 4));
  const TensorView flat = reshape(conv2d(x, filter, 1, 1), {batch, features});
  c.fusion.output(relu(linear(flat, weight, bias, {.resultType = f32})));
  checkEveryCandidate(c);
}

}  // namespace
}  // namespace sinter::test
