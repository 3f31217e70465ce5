// Reductions that feed reductions or their own columns: the single-pass forms, and the outer
// persistent scheduler.
#include "schedulers/reduction_cases.hpp"

namespace sinter::test::reductions {
namespace {

using namespace harness;

bool mentions(const Plan& plan, const std::string& word) {
  return std::ranges::any_of(plan.kernels, [&](const KernelPlan& kernel) {
    return kernel.source.find(word) != std::string::npos;
  });
}

Outputs totalOfPowers(const TensorView& x) { return {sum(exp(x - max(x, {1}, true)), {1})}; }

Outputs squaredDeviations(const TensorView& x) {
  const TensorView centre = sum(x, {1}, true) / x.size(1);
  return {centre, sum(pow(centre - x, 2), {1})};
}

Fusion batchNormOf(DataType type, std::int64_t channels) {
  Fusion fusion;
  const TensorView x = fusion.input("x", type, {dynamic, dynamic, channels});
  const TensorView weight = fusion.input("weight", f32, {channels});
  const NormResult result = batchNormTraining(x, weight, weight, {.channelAxis = 2});
  for (const TensorView& output : {relu(result.output), result.mean, result.rstd})
    fusion.output(output);
  return fusion;
}

TEST_CASE("cross entropy streams long rows through one kernel") {
  const std::int64_t classes = GENERATE(20000, 20011);
  Fusion fusion;
  const TensorView logits = fusion.input("logits", bf16, {dynamic, classes});
  const TensorView labels = fusion.input("labels", DataType::Int64, {dynamic});
  fusion.output(crossEntropy(logits, labels, LossReduction::None));
  const Plan plan =
      planOf(fusion, {TensorSpec{bf16, {2048, classes}}, TensorSpec{DataType::Int64, {2048}}});
  CHECK(schedulersOf(plan) == "reduction");
  CHECK_THAT(fusion, MatchesReference({noise(bf16, {3, classes}),
                                       Tensor::fromHost(Device::preferred(), DataType::Int64, {3},
                                                        {19999, -100, 0})}));
}

TEST_CASE("a softmax that fits nowhere is two kernels") {
  const Fusion fusion =
      fusionOf(f32, {dynamic, dynamic}, [](const TensorView& x) { return Outputs{softmax(x, 1)}; });
  CHECK(schedulersOf(planOf(fusion, {TensorSpec{f32, {4, 1 << 24}}})) == "reduction pointwise");
}

TEST_CASE("single-pass forms keep the meaning of infinities and NaN") {
  constexpr std::int64_t width = 9000;
  const Tensor x = filled(f32, {6, width}, [](std::int64_t k) {
    const std::int64_t column = k % width;
    const std::vector<double> usual = {-infinity, -infinity, 1, 1, 1, 7};
    const std::vector<double> rare = {-infinity, 5, infinity, notANumber, -infinity, 7};
    return (column == 100 || column == 8000 ? rare : usual)[k / width];
  });
  const Fusion powers = fusionOf(f32, {dynamic, dynamic}, totalOfPowers);
  CHECK(mentions(planOf(powers, {x}), "MaxSumExp"));
  CHECK(shown(results(powers, {x})[0]) == "nan 2 nan nan 8998 9000");

  const Fusion squares = fusionOf(f32, {dynamic, dynamic}, squaredDeviations);
  CHECK(mentions(planOf(squares, {x}), "Welford"));
  const auto values = results(squares, {x});
  CHECK(shown(values[0]) == "-inf -inf inf nan -inf 7");
  CHECK(shown(values[1]) == "nan nan nan nan nan 0");
}

TEST_CASE("a user's own compositions become one pass") {
  const DataType type = GENERATE(DataType::Float32, DataType::BFloat16, DataType::Float64);
  const Tensor x = noise(type, {2, 10007});
  const Body otherCentre = [](const TensorView& t) {
    const TensorView gap = t - sum(t, {1}, true) * 0.25;
    return Outputs{sum(gap * gap, {1})};
  };
  for (const Body& body : {Body(totalOfPowers), Body(squaredDeviations), otherCentre}) {
    const Fusion fusion = fusionOf(type, {dynamic, dynamic}, body);
    CHECK(schedulersOf(planOf(fusion, {x})) == "reduction");
    CHECK_THAT(fusion, MatchesReference({x}));
  }
}

TEST_CASE("what only looks like a pair is left alone") {
  const std::vector<Body> bodies = {
      [](const TensorView& x) { return Outputs{sum(exp(x - max(x, {1})), {1})}; },
      [](const TensorView& x) { return Outputs{sum(exp(x - max(x, {0}, true)), {1})}; },
      [](const TensorView& x) {
        return Outputs{sum(exp(transpose(x, 0, 1) - max(x, {1}, true)), {1})};
      },
      [](const TensorView& x) { return Outputs{sum(exp(max(x, {1}, true) - x), {1})}; },
      [](const TensorView& x) { return Outputs{sum(exp(x - max(-x, {1}, true)), {1})}; },
      [](const TensorView& x) { return Outputs{sum(exp(cast(x - max(x, {1}, true), bf16)), {1})}; },
      [](const TensorView& x) { return Outputs{sum((x - mean(x, {1}, true)) * x, {1})}; },
  };
  for (const Body& body : bodies) {
    const Plan plan =
        planOf(fusionOf(f32, {20000, 20000}, body), {TensorSpec{f32, {20000, 20000}}});
    CHECK_FALSE(mentions(plan, "MaxSumExp"));
    CHECK_FALSE(mentions(plan, "Welford"));
  }
}

TEST_CASE("a batch norm stays in shared memory while it fits") {
  const auto planFor = [](std::int64_t batch) {
    return planOf(batchNormOf(bf16, 256),
                  {TensorSpec{bf16, {batch, 784, 256}}, TensorSpec{f32, {256}}});
  };
  const Plan plan = planFor(64);
  REQUIRE(schedulersOf(plan) == "outerPersistent");
  CHECK(plan.kernels[0].cooperative);
  CHECK(plan.kernels[0].grid[0] * plan.kernels[0].grid[1] <= Target::h100().smCount);
  CHECK(plan.kernels[0].sharedBytes <= Target::h100().sharedBytesPerBlock);
  CHECK(schedulersOf(planFor(256)) == "reduction pointwise");
}

TEST_CASE("a batch norm is right within a block and across blocks") {
  const auto [type, rows, channels] = GENERATE(table<DataType, std::int64_t, std::int64_t>(
      {{bf16, 700, 72}, {f32, 33, 40}, {f32, 2500, 3}}));
  CAPTURE(rows, channels);
  const Fusion fusion = batchNormOf(type, channels);
  const Tensor x = noise(type, {3, rows, channels});
  const Tensor weight = noise(f32, {channels});
  CHECK(schedulersOf(planOf(fusion, {x, weight})) == "outerPersistent");
  CHECK_THAT(fusion, MatchesReference({x, weight}));
}

TEST_CASE("no batch makes the running statistics NaN") {
  const Device device = Device::preferred();
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 1});
  const TensorView old = fusion.input("old", bf16, {1});
  const BatchNormResult norm = batchNormTraining(x, old, old, old, old, {.momentum = 0.5});
  for (const TensorView& output : {norm.runningMean, norm.runningVariance}) fusion.output(output);
  const Executable run = compile(fusion, device);
  const auto after = [&](const std::vector<double>& batch) {
    const std::vector<Tensor> outputs =
        run({Tensor::fromHost(device, f32, {std::ssize(batch), 1}, batch),
             Tensor::fromHost(device, bf16, {1}, {1.0})});
    return std::pair(outputs[0].toHost<double>().at(0), outputs[1].toHost<double>().at(0));
  };
  CHECK(after({2, 6}) == std::pair(2.5, 4.5));
  CHECK(after({}) == std::pair(1.0, 1.0));
  CHECK_THAT(messageOf<ArgumentError>([&] { after({2}); }), has("one value for each channel"));
}

TEST_CASE("a softmax down columns and a batch norm's gradients are one kernel each") {
  const Tensor x = noise(f32, {1300, 20});
  const Fusion columns =
      fusionOf(f32, {dynamic, 20}, [](const TensorView& t) { return Outputs{softmax(t, 0)}; });
  CHECK(schedulersOf(planOf(columns, {x})) == "outerPersistent");
  CHECK_THAT(columns, MatchesReference({x}));

  Fusion fusion;
  const TensorView gradient = fusion.input("gradient", f32, {dynamic, 20});
  const TensorView input = fusion.input("x", f32, {dynamic, 20});
  const TensorView each = fusion.input("each", f32, {20});
  const NormGradients found = batchNormBackward(gradient, input, each, each, each);
  for (const TensorView& output : {found.input, found.weight, found.bias}) fusion.output(output);
  const std::vector<Argument> arguments = {noise(f32, {1300, 20}, 2), x, noise(f32, {20})};
  CHECK(schedulersOf(planOf(fusion, {arguments.begin(), arguments.end()})) == "outerPersistent");
  CHECK_THAT(fusion, MatchesReference(arguments));
}

TEST_CASE("the outer persistent scheduler can be called, and says why it declines") {
  const Target target = Device::preferred().target();
  const Tensor x = noise(f32, {900, 24});
  const auto centred = [](int axis) {
    return fusionOf(f32, {dynamic, dynamic}, [&](const TensorView& t) {
      const TensorView y = exp(t);
      return Outputs{y, y - mean(y, {axis}, true)};
    });
  };
  Fusion fusion = centred(0);
  OuterPersistentParams params = outerPersistentParams(fusion, {x}, target);
  params.blocks = 3;
  params.unroll = 2;
  scheduleOuterPersistent(fusion, {x}, target, params);
  CHECK_THAT(fusion, MatchesReference({x}));

  const auto reason = [&](const Fusion& declined, const ArgumentSpec& argument) {
    return messageOf<ScheduleError>([&] { outerPersistentParams(declined, {argument}, target); });
  };
  CHECK_THAT(reason(centred(1), x), has("innermost axis"));
  CHECK_THAT(reason(centred(0), TensorSpec{f32, {1 << 22, 24}}), has("do not fit"));
}

}  // namespace
}  // namespace sinter::test::reductions
