#include <cmath>
#include <limits>

#include "schedulers/normalization_cases.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;
using Width = RowCase::Width;

namespace {

const std::vector<InnerPersistentParams> placements = {
    {.vectorWidth = 8, .threads = 4, .rowsPerBlock = 8, .rowsPerThread = 2},
    {.vectorWidth = 4, .threads = 96, .preload = true, .residentBlocks = 4},
    {.vectorWidth = 2, .threads = 32, .clusterSize = 2},
    {.threads = 1, .rowsPerBlock = 4, .rowsPerThread = 2, .staged = true},
    {.inShared = true, .threads = 8, .rowsPerBlock = 8, .staged = true},
    {.inShared = true, .vectorWidth = 8, .threads = 4, .rowsPerBlock = 2, .unroll = 2},
    {.inShared = true, .threads = 16, .rowsPerBlock = 3, .bulk = true},
    {.inShared = true, .vectorWidth = 8, .threads = 8, .clusterSize = 4, .unroll = 2, .bulk = true},
};

bool suits(const InnerPersistentParams& params, const Target& target) {
  return target.computeCapability >= 90 || (!params.bulk && params.clusterSize == 1);
}

void checkForced(RowCase rows, const InnerPersistentParams& params) {
  const Target target = Device::preferred().target();
  if (!suits(params, target)) return;
  CAPTURE(params, toString(rows.sizes));
  scheduleInnerPersistent(rows.fusion, rows.specs(), target, params);
  CHECK_THAT(rows.fusion, MatchesReference(rows.arguments()));
}

void checkAutomatic(const RowCase& rows) {
  const Plan plan = rows.plan();
  CAPTURE(toString(rows.sizes), plan);
  CHECK_THAT(plan, HasKernelCount(1));
  CHECK_THAT(plan, IsScheduledBy("innerPersistent"));
  CHECK_THAT(rows.fusion, MatchesReference(rows.arguments()));
}

std::string refusalOf(const RowCase& rows, const Target& target = Target::h100()) {
  return messageOf<ScheduleError>(
      [&] { innerPersistentParams(rows.fusion, rows.specs(), target); });
}

}  // namespace

TEST_CASE("every placement of a row gives the reference's values", "[normalization]") {
  const InnerPersistentParams params = GENERATE(from_range(placements));
  checkForced({layerNormRows, {19, 136}}, params);
  checkForced({softmaxRows, {11, 61}}, params);
  if (params.inShared)
    checkForced({addRmsNormRows, {5, 76}, DataType::Float32, Width::Dynamic}, params);
}

TEST_CASE("normalizations of any width are one kernel", "[normalization]") {
  for (const std::int64_t width : {9, 128, 509, 4096, 50257})
    checkAutomatic({softmaxRows, {3, width}});
  checkAutomatic({softmaxRows, {1, 40000}, DataType::Float32});
  checkAutomatic({layerNormRows, {2, 70, 1024}, DataType::Float16, Width::Dynamic});
  checkAutomatic({layerNormRows, {300, 13}, DataType::Float64, Width::Dynamic});
  checkAutomatic({addRmsNormRows, {140, 768}});
  checkAutomatic({addRmsNormRows, {5, 768}, DataType::Float32});
}

TEST_CASE("compositions of reductions along rows are one kernel", "[normalization]") {
  const auto groups = [](RowCase& c) {
    const TensorView x = c.input("x");
    const TensorView weight = c.input("weight", {c.sizes[1]}, c.type);
    c.fusion.output(silu(groupNorm(x, 4, weight, c.input("bias", {c.sizes[1]}, c.type))));
  };
  const auto backward = [](RowCase& c) {
    const TensorView gradient = c.input("gradient");
    c.fusion.output(softmaxBackward(gradient, c.input("y"), -1));
  };
  const auto causal = [](RowCase& c) {
    const TensorView x = c.input("x");
    const TensorView visible = iotaLike(x, -1) <= iotaLike(x, -2);
    c.fusion.output(logSoftmax(where(visible, x, -1e4), -1));
  };
  const auto dropped = [](RowCase& c) {
    const TensorView x = dropout(cast(c.input("x"), DataType::Float32), 0.25, 7);
    c.fusion.output(rmsNorm(x, c.row("weight")));
  };
  const auto range = [](RowCase& c) {
    const TensorView x = c.input("x");
    const TensorView low = min(x, {1, 2}, true);
    c.fusion.output((x - low) / (max(x, {1, 2}, true) - low));
  };
  checkAutomatic({groups, {3, 12, 5, 8}});
  checkAutomatic({groups, {2, 8, 130, 256}});
  checkAutomatic({backward, {7, 1000}});
  checkAutomatic({causal, {2, 33, 33}, DataType::Float32});
  checkAutomatic({dropped, {6, 200}});
  checkAutomatic({range, {5, 6, 20}, DataType::Float32, Width::Dynamic});
}

TEST_CASE("a normalization takes arguments of any layout", "[normalization]") {
  const auto define = [](DataType type) {
    return std::move(RowCase(layerNormRows, {2, 2}, type, Width::Dynamic).fusion);
  };
  const SweepReport report = sweep(define, {.cases = 10});
  INFO(report.message);
  CHECK(report.ok);
}

TEST_CASE("a large mean does not swamp a small spread", "[normalization]") {
  const Device device = Device::preferred();
  std::vector<double> values(32, 3000);
  for (int k = 0; k < 16; ++k) values[k] += k / 8.0;
  const RowCase rows(layerNormRows, {2, 16}, DataType::Float32);
  const std::vector<Tensor> outputs = compile(
      rows.fusion, device)({Tensor::fromHost(device, rows.type, rows.sizes, values),
                            Tensor::fromHost(device, rows.type, {16}, std::vector<double>(16, 1)),
                            Tensor::zeros(device, rows.type, {16})});
  const std::vector<double> normalized = outputs[0].toHost<double>();
  for (int k = 0; k < 16; ++k) {
    CHECK(std::abs(normalized[k] - 1.62695 * (k / 7.5 - 1)) < 2e-3);
    CHECK(normalized[16 + k] == 0);
  }
  CHECK(outputs[1].toHost<double>() == std::vector<double>{3000.9375, 3000});
}

TEST_CASE("masked entries of a softmax weigh exactly nothing", "[normalization]") {
  constexpr int width = 5000;
  const Device device = Device::preferred();
  std::vector<double> values(2 * width, -std::numeric_limits<double>::infinity());
  values[width - 1] = values[width - 2] = 0;
  std::vector<double> expected(width);
  expected[width - 1] = expected[width - 2] = 0.5;

  RowCase rows(softmaxRows, {2, width}, DataType::Float32);
  if (GENERATE(false, true) && suits(placements.back(), device.target())) {
    scheduleInnerPersistent(rows.fusion, rows.specs(), device.target(), placements.back());
  }
  const Tensor x = Tensor::fromHost(device, rows.type, rows.sizes, values);
  const std::vector<double> result = compile(rows.fusion, device)({x})[0].toHost<double>();
  CHECK(std::vector(result.begin(), result.begin() + width) == expected);
  CHECK(std::all_of(result.begin() + width, result.end(), [](double y) { return std::isnan(y); }));
}

TEST_CASE("a row's size decides where it is kept", "[normalization]") {
  const auto chosen = [](std::int64_t width, const Target& target) {
    const RowCase rows(softmaxRows, {100'000, width});
    return innerPersistentParams(rows.fusion, rows.specs(), target);
  };
  CHECK(chosen(13, Target::h100()).staged);
  CHECK(chosen(128, Target::h100()).threads < 32);
  CHECK_FALSE(chosen(4096, Target::h100()).inShared);
  CHECK(chosen(65536, Target::a100()).inShared);
  CHECK(suits(chosen(65536, Target::a100()), Target::a100()));
  CHECK(chosen(131072, Target::h100()).clusterSize > 1);

  const RowCase many(softmaxRows, {100'000, 131072});
  CHECK_THAT(many.plan(), HasKernelCount(1));
  CHECK(many.plan(Target::a100()).kernels.size() > 1);
  CHECK_THAT(inspect(many.fusion, many.specs(), Target::h100()), HasVectorBytes("y", 16));
  CHECK_THAT(many.fusion, CompilesWithNvrtc(many.specs()));
}

TEST_CASE("a few short rows stay in registers, whatever their vectors", "[normalization]") {
  for (const std::int64_t width : {2052, 2056, 3084, 3088, 4096}) {
    CAPTURE(width);
    const RowCase rows(layerNormRows, {8, width});
    CHECK_FALSE(innerPersistentParams(rows.fusion, rows.specs(), Target::h100()).inShared);
  }
}

TEST_CASE("every candidate of the inner persistent scheduler has a plan", "[normalization]") {
  const std::int64_t width = GENERATE(17, 768, 50257);
  const RowCase rows(layerNormRows, {4096, width});
  for (const auto& params : innerPersistentCandidates(rows.fusion, rows.specs(), Target::h100())) {
    CAPTURE(params);
    Fusion fusion = rows.fusion.clone();
    scheduleInnerPersistent(fusion, rows.specs(), Target::h100(), params);
    CHECK_THAT(makePlan(fusion, rows.specs(), Target::h100()), HasKernelCount(1));
  }
}

TEST_CASE("the inner persistent scheduler says why it declines", "[normalization]") {
  const auto total = [](RowCase& c) { c.fusion.output(sum(c.input("x"), {1})); };
  const auto columns = [](RowCase& c) { c.fusion.output(softmax(c.input("x"), 0)); };
  CHECK_THAT(refusalOf({total, {8, 64}}), has("nothing along a row waits"));
  CHECK_THAT(refusalOf({columns, {8, 64}}), has("innermost axis"));
  CHECK_THAT(refusalOf({layerNormBackwardRows, {8, 64}}), has("down the columns"));
  CHECK_THAT(refusalOf({softmaxRows, {8, 1 << 21}}), has("shared memory of a cluster"));
  CHECK_THAT(refusalOf({softmaxRows, {8, 1 << 17}}, Target::a100()), has("of a block"));

  RowCase rows(softmaxRows, {8, 64}, DataType::Float32, Width::Dynamic);
  const auto illegal = [&](const InnerPersistentParams& params) {
    return messageOf<ScheduleError>(
        [&] { scheduleInnerPersistent(rows.fusion, rows.specs(), Target::a100(), params); });
  };
  CHECK_THAT(illegal({}), has("constant length"));
  CHECK_THAT(illegal({.inShared = true, .bulk = true}), has("sm_90"));
  CHECK_THAT(illegal({.inShared = true, .threads = 0}), has("`threads`"));
}
