// Fusions that random testing once found wrong or refused.
#include <limits>

#include "support/fusion_case.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

Tensor floats(const Shape& sizes, const std::vector<float>& values) {
  return Tensor::fromHost(Device::preferred(), f32, sizes, values);
}

}  // namespace

TEST_CASE("a sum of squares that just fits does not overflow on the way", "[segment]") {
  FusionCase c;
  const TensorView x = c.add("x", floats({4, 2}, {1e19F, 0, -9e18F, 1, -9e18F, 2, -9e18F, 3}));
  c.fusion.output(welford(x, {0}).m2);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a zero gradient times a slope that underflows is a zero of either sign", "[segment]") {
  FusionCase c;
  const TensorView gradient = c.add("gradient", floats({2}, {0, 0}));
  c.fusion.output(1 / geluBackward(gradient, c.add("x", floats({2}, {-20, 1}))));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("an infinite gradient may meet a slope that underflows", "[segment]") {
  FusionCase c;
  const TensorView gradient = c.add("gradient", floats({3}, {infinity, -infinity, infinity}));
  const TensorView x = c.add("x", floats({3}, {-16, -11, 1}));
  c.fusion.output(geluBackward(gradient, x));
  c.fusion.output(geluTanhBackward(gradient, x));
  CHECK_THAT(c.fusion, c.matchesReference());
  CHECK(c.run()[0].toHost<float>()[2] == infinity);
}

TEST_CASE("the squared deviation of a lone infinity is NaN", "[segment]") {
  FusionCase c;
  const TensorView x = c.add("x", floats({2, 1}, {infinity, 3}));
  c.fusion.output(welford(x, {1}).mean.siblings().at(0));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a reduction may keep an axis along which its operand repeats", "[segment]") {
  FusionCase c;
  c.fusion.output(variance(c.add("x", strided({2, 2}, {0, 1})), {1}, 0, false));
  c.fusion.output(logSoftmax(c.add("y", strided({2, 2}, {8, 0})), 0));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("the search for repeated indices stays within them, wherever it is cut", "[segment]") {
  FusionCase c;
  const TensorView x = c.add("x", strided({2, 2, 2}, {93, 0, 1}));
  const TensorView indices = c.indices("indices", {1, 1});
  c.fusion.output(indexCopy(x + welford(x, {0}).mean, 2, indices, c.random("rows", {2, 2, 2})));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a normalization may repeat a padded operand along its rows", "[segment]") {
  FusionCase c;
  const TensorView x = c.random("x", {3, 12, 32}, bf16);
  const TensorView padded = pad(pad(x, 2, -1, 1, 1), 1, 0, 3, 1);
  const TensorView repeated = expand(broadcast(padded, {2}), {-1, -1, 2, -1});
  const TensorView weight = c.random("weight", {15}, bf16);
  c.fusion.output(groupNorm(repeated, 3, weight, c.random("bias", {15}, bf16)));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("outputs that share only a repeated value share a kernel", "[segment]") {
  FusionCase c;
  const TensorView y = exp(c.add("x", strided({13, 9, 11}, {9, 1, 0})));
  c.fusion.output(y);
  c.fusion.output(indexCopy(y, 0, c.indices("indices", {4}), c.random("rows", {1, 9, 11})));
  CHECK(c.plan().kernels.size() == 2);  // the second scatters
  CHECK_THAT(c.fusion, c.matchesReference());
}
