// The kernel of sm_90a, under parameters that are forced.
#include <functional>
#include <vector>

#include "matmul/cases.hpp"

namespace sinter::test::hopper {

constexpr MatmulKernel wgmma = MatmulKernel::Wgmma;

bool lacksHopper() {
  const bool lacks = Device::preferred().target().computeCapability != 90;
  if (lacks) WARN("skipped: this needs sm_90");
  return lacks;
}

TEST_CASE("each way of dividing a ragged product updates every element once") {
  if (lacksHopper()) return;
  const MatmulParams params = GENERATE(
      MatmulParams{.kernel = wgmma, .tileColumns = 256, .cluster = 2},
      MatmulParams{.kernel = wgmma, .tileColumns = 48, .stages = 2, .band = 2, .pingPong = true},
      MatmulParams{
          .kernel = wgmma, .tileRows = 256, .tileColumns = 32, .cluster = 2, .streamK = true},
      MatmulParams{.kernel = wgmma, .tileRows = 64, .tileColumns = 64, .splitK = 3},
      MatmulParams{
          .kernel = wgmma, .tileRows = 104, .tileColumns = 64, .swap = true, .streamK = true});
  INFO(params);
  FusionCase c;
  const TensorView sums = linear(c.random("x", {265, 520}, bf16), c.random("w", {136, 520}, bf16));
  const TensorView state = c.random("state", {265, 136}, bf16);
  c.fusion.update(state, state + sums * c.random("scales", {265, 1}, bf16));
  scheduleMatmul(sums, params);
  checkOneKernel(c);
  CHECK(matmulParams(c.fusion, c.specs, Target::h100()) == params);
}

TEST_CASE("weights that cannot stay in L2 are streamed") {
  if (lacksHopper()) return;
  FusionCase c;
  const Shape sizes = {8392, 3208};
  const bool runs = !Device::preferred().isEmulator();
  c.fusion.output(linear(c.random("x", {2, sizes[1]}, bf16),
                         runs ? c.random("w", sizes, bf16) : c.declare("w", {bf16, sizes})));
  scheduleMatmul(c.fusion.outputs()[0],
                 {.kernel = wgmma, .tileRows = 16, .tileColumns = 64, .swap = true});
  CHECK_THAT(c.plan().kernels.at(0).source, has("prefetchTile(&bMap") && has("<Eviction::First>("));
  if (runs) CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a kernel that starts early promises nothing that lets loads start early too") {
  FusionCase c;
  c.fusion.output(linear(c.declare("x", {bf16, {256, 256}}), c.declare("w", {bf16, {256, 256}}),
                         c.declare("bias", {bf16, {256}})));
  CHECK_THAT(makePlan(c.fusion, c.specs, Target::h100()).kernels.at(0).source,
             has("waitForEarlierKernel();") && !has("__restrict__"));
}

TEST_CASE("a kernel lets a product that follows it start early") {
  FusionCase c;
  const TensorView normed = rmsNorm(c.random("x", {2, 256}, bf16), c.random("gain", {256}, bf16));
  c.fusion.output(softmax(linear(normed, c.random("w", {256, 256}, bf16)), 1));
  const Plan plan = makePlan(c.fusion, c.specs, Target::h100());
  REQUIRE(plan.kernels.size() == 3);
  CHECK_THAT(plan.kernels[0].source, has("allowNextKernel();"));
  CHECK_THAT(plan.kernels[2].source, !has("allowNextKernel"));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("parameters that do not suit a product are refused with the reason") {
  const std::pair<MatmulParams, const char*> cases[] = {
      {{.kernel = wgmma, .tileRows = 96}, "64, 128 or 256 rows"},
      {{.kernel = wgmma, .tileColumns = 100}, "a multiple of 8"},
      {{.kernel = wgmma, .tileRows = 256, .tileColumns = 256}, "registers"},
      {{.kernel = wgmma, .stages = 12}, "shared memory"},
      {{.kernel = wgmma, .cluster = 3}, "1 or 2 blocks"},
      {{.kernel = wgmma, .band = 0}, "band"},
      {{.kernel = wgmma, .pingPong = true, .streamK = true}, "not split"},
  };
  FusionCase c;
  const TensorView x = c.declare("x", {bf16, {512, 512}});
  CHECK_THAT(messageOf<ScheduleError>([&] { scheduleMatmul(x, {}); }), has("no matmul"));
  const TensorView y = linear(x, x);
  c.fusion.output(y);
  for (const auto& [params, reason] : cases) {
    scheduleMatmul(y, params);
    CHECK_THAT(messageOf<ScheduleError>([&] { c.plan(); }), has(reason));
  }
  scheduleMatmul(y, {.kernel = wgmma});
  CHECK_THAT(messageOf<ScheduleError>([&] { makePlan(c.fusion, c.specs, Target::a100()); }),
             has("sm_90"));
}

TEST_CASE("a last wave that is mostly empty is divided, on work memory that the plan declares") {
  FusionCase c;
  c.fusion.output(
      linear(c.declare("x", {bf16, {1792, 8192}}), c.declare("w", {bf16, {2560, 8192}})));
  const std::vector<MatmulParams> listed = matmulCandidates(c.fusion, c.specs, Target::h100());
  CHECK((listed.at(0).streamK || listed[0].splitK > 1));
  CHECK(std::ranges::any_of(listed, &MatmulParams::streamK));
  const KernelPlan kernel = c.plan().kernels.at(0);
  CHECK(kernel.zeroedBytes > 0);
  CHECK(kernel.workBytes > kernel.zeroedBytes);
}

/// A product with a factor that warpgroup instructions cannot transpose.
TensorView withTurnedFactor(bool paired,
                            const std::function<TensorView(const char*, DataType)>& in) {
  const DataType type = paired ? bf16 : f32;
  const TensorView x = in("x", type);
  const TensorView y = matmul(x, in("turned", type), {.allowTf32 = !paired});
  return paired ? y - linear(x, in("straight", type)) : y;
}

TEST_CASE("a factor that lies in the wrong order is packed, if the product is large or forced") {
  const bool paired = GENERATE(false, true);
  CAPTURE(paired);
  for (const std::int64_t side : {256, 2048}) {
    FusionCase c;
    c.fusion.output(withTurnedFactor(paired, [&](const char* name, DataType type) {
      return c.declare(name, {type, {side, side}});
    }));
    CHECK(kernelsOf(c.plan()) == (side == 256 ? "matmul" : "transpose+matmul"));
    CHECK((matmulParams(c.fusion, c.specs, Target::h100()).kernel == wgmma) == (side != 256));
    CHECK(kernelsOf(makePlan(c.fusion, c.specs, Target::a100())) == "matmul");
  }
  if (lacksHopper()) return;
  FusionCase c;
  c.fusion.output(withTurnedFactor(
      paired, [&](const char* name, DataType type) { return c.random(name, {72, 72}, type); }));
  scheduleMatmul(c.fusion.outputs()[0], {.kernel = wgmma, .tileColumns = 64});
  CHECK_THAT(c.fusion, c.matchesReference());
}

}  // namespace sinter::test::hopper
