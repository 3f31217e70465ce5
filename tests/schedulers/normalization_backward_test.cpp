#include "schedulers/normalization_cases.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;
using Width = RowCase::Width;

namespace {

/// Adds the weight's gradient to an old one, which only the last stage reads.
void rmsNormBackwardRows(RowCase& c) {
  const TensorView gradient = c.input("gradient");
  const TensorView x = c.input("x");
  const TensorView rstd = c.statistic("rstd");
  const TensorView weight = c.row("weight");
  const NormGradients result = rmsNormBackward(gradient, x, rstd, weight);
  c.fusion.output(result.input);
  c.fusion.output(result.weight + c.row("old") * weight);
}

}  // namespace

TEST_CASE("any sharing of rows and columns gives the reference's gradients", "[normalization]") {
  const InnerOuterParams params =
      GENERATE(InnerOuterParams{.vectorWidth = 8, .threads = 8, .rowsPerBlock = 4, .blocks = 3},
               InnerOuterParams{
                   .vectorWidth = 4, .threads = 64, .rowsPerThread = 2, .blocks = 2, .stages = 3},
               InnerOuterParams{.threads = 32, .rowsPerBlock = 2, .blocks = 5, .stages = 2});
  RowCase cases[] = {{layerNormBackwardRows, {37, 136}},
                     {rmsNormBackwardRows, {3, 7, 61}, DataType::Float32},
                     {layerNormBackwardRows, {29, 300}, DataType::Float16, Width::Dynamic}};
  for (RowCase& rows : cases) {
    CAPTURE(params, toString(rows.sizes));
    scheduleInnerOuter(rows.fusion, rows.specs(), Device::preferred().target(), params);
    CHECK_THAT(rows.fusion, MatchesReference(rows.arguments()));
  }
}

TEST_CASE("the backward pass of a norm is one cooperative kernel", "[normalization]") {
  const RowCase cases[] = {{layerNormBackwardRows, {70, 1024}},
                           {layerNormBackwardRows, {9, 5, 77}, DataType::Float32, Width::Dynamic},
                           {rmsNormBackwardRows, {300, 8}}};
  for (const RowCase& rows : cases) {
    const Plan plan = rows.plan();
    CAPTURE(plan);
    REQUIRE_THAT(plan, HasKernelCount(1));
    CHECK_THAT(plan, IsScheduledBy("innerOuter"));
    CHECK(plan.kernels[0].cooperative);
    CHECK_THAT(rows.fusion, MatchesReference(rows.arguments()));
  }
}

TEST_CASE("many rows are loaded ahead by blocks that are all resident", "[normalization]") {
  const Target target = GENERATE(Target::a100(), Target::h100());
  const RowCase rows(layerNormBackwardRows, {16384, 8192});
  CHECK(innerOuterParams(rows.fusion, rows.specs(), target).stages > 1);
  for (const InnerOuterParams& params : innerOuterCandidates(rows.fusion, rows.specs(), target)) {
    CAPTURE(params);
    Fusion fusion = rows.fusion.clone();
    scheduleInnerOuter(fusion, rows.specs(), target, params);
    const KernelPlan kernel = makePlan(fusion, rows.specs(), target).kernels.at(0);
    CHECK(kernel.grid[0] % target.smCount == 0);
    CHECK(kernel.sharedBytes * kernel.grid[0] <=
          std::int64_t{target.sharedBytesPerBlock} * target.smCount);
  }
}

TEST_CASE("the inner and outer scheduler says why it declines", "[normalization]") {
  const auto refusalOf = [](const RowCase& rows) {
    return messageOf<ScheduleError>(
        [&] { innerOuterParams(rows.fusion, rows.specs(), Target::h100()); });
  };
  const auto centred = [](RowCase& c) {
    const TensorView x = c.input("x");
    c.fusion.output(x - mean(x, {0}, true) - mean(x, {1}, true));
  };
  const RowCase wide(layerNormBackwardRows, {3, 40000});
  CHECK_THAT(refusalOf({softmaxRows, {8, 64}}), has("does not reduce down the columns"));
  CHECK_THAT(refusalOf({centred, {8, 64}}), has("its rows need a reduction down the columns"));
  CHECK_THAT(refusalOf(wide), has("registers"));
  CHECK_THAT(wide.fusion, MatchesReference(wide.arguments()));

  RowCase rows(layerNormBackwardRows, {8, 64});
  CHECK_THAT(messageOf<ScheduleError>([&] {
               scheduleInnerOuter(rows.fusion, rows.specs(), Target::h100(), {.blocks = 100'000});
             }),
             has("resident"));
}
