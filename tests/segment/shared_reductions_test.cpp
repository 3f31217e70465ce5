// Independent reductions that run side by side in one launch.
#include <numeric>

#include "support/candidates.hpp"
#include "support/fusion_case.hpp"

namespace sinter::test::shared_reductions {

using namespace harness;

/// Enough Float32 elements for three blocks, with a ragged end.
constexpr std::int64_t large = 70001;

void clip(Fusion& fusion, const std::vector<TensorView>& gradients) {
  TensorView squares = sum(gradients[0] * gradients[0]);
  for (std::size_t k = 1; k < gradients.size(); ++k) {
    squares = squares + sum(gradients[k] * gradients[k]);
  }
  const TensorView scale = minimum(rsqrt(squares), 1.0);
  for (const TensorView& gradient : gradients) fusion.update(gradient, gradient * scale);
}

int countOf(const Plan& plan, const std::string& scheduler) {
  return static_cast<int>(std::ranges::count(plan.kernels, scheduler, &KernelPlan::scheduler));
}

TEST_CASE("small sums take one launch, and a block each") {
  FusionCase c;
  for (int k = 0; k < 32; ++k) {
    const TensorView x = c.random("x" + std::to_string(k), {768});
    c.fusion.output(sum(x * x));
  }
  const Plan plan = c.plan();
  REQUIRE_THAT(plan, HasKernelCount(1));
  CHECK(plan.kernels[0].grid == std::array<std::int64_t, 3>{32, 1, 1});
  CHECK(plan.kernels[0].workBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("full reductions of any sizes, types and kinds share a launch") {
  FusionCase c;
  c.fusion.output(sum(exp(c.random("a", {5}))));
  c.fusion.output(sqrt(sum(abs(c.random("b", {large})))));
  c.fusion.output(max(c.random("c", {300, 520}, bf16)));
  c.fusion.output(sum(c.add("d", strided({33, 1100}, {1103, 1}, 1))));
  c.fusion.output(variance(c.random("e", {large / 2}, DataType::Float64), {0}));
  c.fusion.output(argmax(c.random("f", {large}), 0));
  const TensorView kept = tanh(c.random("g", {40000}));
  c.fusion.output(kept);
  c.fusion.output(min(kept));
  const Plan plan = c.plan();
  REQUIRE_THAT(plan, HasKernelCount(1));
  CHECK(plan.kernels[0].zeroedBytes > 0);
  CHECK_FALSE(plan.kernels[0].cooperative);
  CHECK(plan.intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
  CHECK_THAT(c.fusion, CompilesWithNvrtc(c.specs));
}

TEST_CASE("a large tensor keeps its blocks and its vectors beside small ones") {
  FusionCase c;
  c.fusion.output(sum(c.declare("large", {f32, {1 << 26}})));
  const std::int64_t alone = c.plan().kernels[0].grid[1];
  c.fusion.output(sum(c.declare("small", {bf16, {768}})));
  const Plan plan = c.plan();
  REQUIRE_THAT(plan, HasKernelCount(1));
  CHECK(plan.kernels[0].grid[0] == alone + 1);
  CHECK(widestAccess(c.code(), "large") == 16);
  CHECK(widestAccess(c.code(), "small") == 16);

  c.fusion.output(sum(c.declare("huge", {f32, {std::int64_t{1} << 32}})));
  CHECK(c.plan().kernels[0].indexBits == 64);
}

TEST_CASE("one executable takes sums of changing and empty sizes") {
  Fusion fusion;
  std::vector<TensorView> sums;
  for (const char* name : {"a", "b", "c"}) {
    sums.push_back(reshape(sum(fusion.input(name, DataType::Int64, {dynamic})), {1}));
  }
  fusion.output(cat(sums, 0));
  const Device device = Device::preferred();
  const Executable executable = compile(fusion, device);
  for (const Shape& sizes : std::vector<Shape>{{7, 40000, 20000},
                                               {7, 33000, 32000},
                                               {40000, 0, 20001},
                                               {0, 0, 0},
                                               {1, 20000, 2},
                                               {7, 40000, 20000}}) {
    std::vector<Argument> arguments;
    std::vector<std::int64_t> expected;
    for (const std::int64_t size : sizes) {
      std::vector<std::int64_t> values(size);
      std::iota(values.begin(), values.end(), 1);
      arguments.emplace_back(Tensor::fromHost(device, DataType::Int64, {size}, values));
      expected.push_back(size * (size + 1) / 2);
    }
    CHECK(executable(arguments)[0].toHost<std::int64_t>() == expected);
  }
}

TEST_CASE("a sum has the same bits on every run, and wherever its blocks start") {
  std::vector<std::vector<float>> results;
  const Device device = Device::preferred();
  for (const std::int64_t neighbour : {10, 40000}) {
    Fusion fusion;
    for (const char* name : {"a", "b", "c"}) fusion.output(sum(fusion.input(name, f32, {dynamic})));
    const Executable executable = compile(fusion, device);
    const Tensor other = Tensor::randn(device, f32, {neighbour}, 1);
    const Tensor x = Tensor::randn(device, f32, {large}, 2);
    for (int run = 0; run < 2; ++run) {
      results.push_back(executable({other, x, other})[1].toHost<float>());
    }
  }
  for (const std::vector<float>& result : results) CHECK(result == results[0]);
}

TEST_CASE("reductions that keep axes share a launch if their blocks are alike") {
  const int axis = GENERATE(0, 1);
  const Shape sizes = axis == 0 ? Shape{1100, 260} : Shape{3, large};
  FusionCase c;
  c.fusion.output(sum(c.random("a", sizes), {axis}));
  const Plan alone = c.plan();
  REQUIRE(alone.kernels[0].grid[0] > 1);
  REQUIRE(alone.kernels[0].grid[1] > 1);
  c.fusion.output(max(c.random("b", sizes), {axis}));
  c.fusion.output(mean(c.random("c", sizes), {axis}));
  const Plan plan = c.plan();
  REQUIRE_THAT(plan, HasKernelCount(1));
  CHECK(plan.kernels[0].parameters == alone.kernels[0].parameters);
  c.fusion.output(sum(c.random("unlike", {9, 20}), {axis}));
  CHECK_THAT(c.plan(), HasKernelCount(2));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("large reductions that keep axes stay apart") {
  FusionCase c;
  for (const char* name : {"a", "b"})
    c.fusion.output(sum(c.declare(name, {f32, {8192, 8192}}), {1}));
  CHECK_THAT(c.plan(), HasKernelCount(2));
}

TEST_CASE("sums that share a launch are right under each candidate") {
  FusionCase c;
  c.fusion.output(sum(c.random("a", {100})));
  c.fusion.output(sum(c.random("b", {large})));
  underEachCandidate([&] { CHECK_THAT(c.fusion, c.matchesReference()); });
}

TEST_CASE("an edit that gives reductions different blocks keeps them apart") {
  FusionCase c;
  c.fusion.output(sum(c.random("a", {large})));
  c.fusion.output(sum(c.random("b", {100})));
  CompileOptions options;
  options.edits.reduction = [](ReductionParams& params) {
    params.reducedThreads = params.blocks > 1 ? 128 : 64;
  };
  CHECK_THAT(makePlan(c.fusion, c.specs, Target::h100(), options), HasKernelCount(2));
}

TEST_CASE("clipping by the norm of many tensors sums them all in one launch") {
  FusionCase c;
  std::vector<TensorView> gradients;
  for (int k = 0; k < 20; ++k) {
    gradients.push_back(c.random("g" + std::to_string(k), {k % 7 == 3 ? large : 96 * (k % 5)}));
  }
  for (int k = 0; k < 4; ++k) gradients.push_back(c.random("h" + std::to_string(k), {8, 12}));
  clip(c.fusion, gradients);
  CHECK(countOf(c.plan(), "reduction") == 1);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("clipping GPT-2's gradients takes a few launches, and stores only numbers") {
  constexpr std::int64_t width = 768;
  std::vector<std::int64_t> sizes = {50257 * width, 1024 * width, width, width};
  for (int layer = 0; layer < 12; ++layer) {
    for (const std::int64_t factor : {1, 1, 1, 1, 1, 1, 3, 4}) sizes.push_back(factor * width);
    for (const std::int64_t factor : {1, 3, 4, 4}) sizes.push_back(factor * width * width);
  }
  FusionCase c;
  std::vector<TensorView> gradients;
  for (const std::int64_t size : sizes) {
    gradients.push_back(c.declare("g" + std::to_string(gradients.size()), {f32, {size}}));
  }
  clip(c.fusion, gradients);
  const Plan plan = c.plan();
  CHECK(countOf(plan, "reduction") <= 2);
  CHECK(plan.kernels.size() <= 7);
  CHECK(plan.intermediateBytes < 65536);
}

}  // namespace sinter::test::shared_reductions
