// Parameters edited on the automatic path, where planning rewrites a fusion before it is scheduled.
#include <random>

#include "support/fusion_case.hpp"
#include "tune/fixtures.hpp"

namespace sinter::test::edits {

/// The fusion must be one kernel, which takes `edited` only from the edits, and is right with it.
void checkEdit(const FusionCase& c, const ParamsEdits& edits, const std::string& scheduler,
               const std::string& edited) {
  const Target target = Device::preferred().target();
  const CompileOptions options = {.edits = edits};
  CHECK_THAT(makePlan(c.fusion, c.specs, target).kernels.at(0).parameters, !has(edited));
  const Plan plan = makePlan(c.fusion, c.specs, target, options);
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].scheduler == scheduler);
  CHECK_THAT(plan.kernels[0].parameters, has(edited));
  CHECK_THAT(c.fusion, harness::MatchesReference(c.arguments, Device::preferred(), options));
}

TEST_CASE("each scheduler takes edited parameters") {
  FusionCase c;
  const TensorView x = c.random("x", {48, 64});
  SECTION("of a write into a cache") {
    const TensorView places = c.indices("places", {5, 2});
    c.fusion.update(x, indexCopy(x, 0, places, c.random("rows", {2, 64})));
    checkEdit(c, {.pointwise = [](PointwiseParams& p) { p.threads = 96; }}, "pointwise",
              "threads=96");
  }
  SECTION("of a transpose") {
    c.fusion.output(x + transpose(c.random("y", {64, 48}), 0, 1));
    checkEdit(c, {.transpose = [](TransposeParams& p) { p.threads = 32; }}, "transpose",
              "threads=32");
  }
  SECTION("of an argmax over all axes") {
    c.fusion.output(argmax(x));
    checkEdit(c, {.reduction = [](ReductionParams& p) { p.blocks = 3; }}, "reduction", "blocks=3");
  }
  SECTION("of a group norm") {
    const TensorView weight = c.random("weight", {64});
    c.fusion.output(groupNorm(c.random("images", {3, 64, 4, 4}), 4, weight, weight));
    checkEdit(c, {.innerPersistent = [](InnerPersistentParams& p) { p.rowsPerBlock = 3; }},
              "innerPersistent", "rowsPerBlock=3 ");
  }
  SECTION("of sums along both axes") {
    c.fusion.output(x - sum(x, {1}, true));
    c.fusion.output(sum(x, {0}));
    checkEdit(c, {.innerOuter = [](InnerOuterParams& p) { p.blocks = 3; }}, "innerOuter",
              "blocks=3");
  }
  SECTION("of a batch norm") {
    const TensorView weight = c.random("weight", {64});
    c.fusion.output(batchNormTraining(x, weight, weight).output);
    checkEdit(c, {.outerPersistent = [](OuterPersistentParams& p) { p.blocks = 3; }},
              "outerPersistent", "blocks=3");
  }
}

TEST_CASE("an illegal edit is an error, and no other scheduler steps in") {
  FusionCase c;
  c.fusion.output(softmax(c.random("x", {48, 64}), 1));
  const CompileOptions options = {
      .edits = {.innerPersistent = [](InnerPersistentParams& p) { p.vectorWidth = 3; }}};
  const Executable run = compile(c.fusion, Device::preferred(), options);
  CHECK_THAT(messageOf<ScheduleError>([&] { run(c.arguments); }),
             has("vectorWidth") && has("edits.innerPersistent"));
  CHECK(run.statistics().launches == 0);
}

TEST_CASE("an edited kernel with too many arguments is still cut") {
  FusionCase c;
  TensorView total = c.declare("x", {DataType::Float64, {1000}});
  for (int term = 0; term < 600; ++term) {
    total = total + c.fusion.scalarInput("s", DataType::Float64);
    c.specs.emplace_back(1.0);
  }
  c.fusion.output(total);
  const CompileOptions options = {.edits = {[](PointwiseParams& p) { p.threads = 96; }}};
  const Plan plan = makePlan(c.fusion, c.specs, Target::h100(), options);
  CHECK(plan.kernels.size() > 1);
  CHECK_THAT(plan.kernels.back().parameters, has("threads=96"));
}

TEST_CASE("tuning leaves edited parameters alone, but not those that an edit only reads") {
  const bool changes = GENERATE(false, true);
  FusionCase c;
  c.fusion.output(exp(c.random("x", {4000})));
  Tuned tuned;
  tuned.options.tuningOptions.inProcess = true;
  tuned.options.edits.pointwise = [&](PointwiseParams& p) { p.threads += changes ? 32 : 0; };
  compile(c.fusion, Device::preferred(), tuned.options)(c.arguments);
  CHECK(tuned.last().kernels.empty() == changes);
}

/// Redraws some of the fields, alike for every kernel.
void scramble(int seed, std::initializer_list<int*> numbers,
              std::initializer_list<bool*> flags = {}) {
  constexpr std::array values = {0, 1, 1, 2, 2, 3, 4, 4, 5, 8, 16, 32, 64, 96};
  std::mt19937 dice(seed);
  for (int* number : numbers) {
    if (dice() % 5 == 0) *number = values[dice() % values.size()];
  }
  for (bool* flag : flags) *flag = *flag != (dice() % 3 == 0);
}

ParamsEdits randomEdits(int seed) {
  return {[=](PointwiseParams& p) {
            scramble(seed, {&p.threads, &p.vectorWidth, &p.unroll, &p.vectorAxes, &p.breakPoint},
                     {&p.unswitch});
          },
          [=](TransposeParams& p) { scramble(seed, {&p.tile, &p.threads, &p.vectorWidth}); },
          [=](ReductionParams& p) {
            scramble(seed, {&p.vectorWidth, &p.reducedThreads, &p.keptThreads, &p.reducedUnroll,
                            &p.keptUnroll, &p.blocks, &p.march});
          },
          [=](InnerPersistentParams& p) {
            scramble(seed,
                     {&p.vectorWidth, &p.threads, &p.rowsPerBlock, &p.rowsPerThread, &p.clusterSize,
                      &p.unroll},
                     {&p.inShared, &p.staged, &p.bulk, &p.preload});
          },
          [=](InnerOuterParams& p) {
            scramble(seed, {&p.vectorWidth, &p.threads, &p.rowsPerBlock, &p.rowsPerThread,
                            &p.blocks, &p.stages});
          },
          [=](OuterPersistentParams& p) {
            scramble(seed,
                     {&p.vectorWidth, &p.reducedThreads, &p.keptThreads, &p.unroll, &p.blocks});
          }};
}

void checkRandomEdits(int count) {
  int accepted = 0;
  for (int seed = 0; seed < count; ++seed) {
    harness::RandomCase drawn = harness::randomCase(harness::RandomMode::Reductions, seed);
    drawn.mode = harness::RandomMode::Scheduled;  // which may be refused
    const harness::Judgement judgement =
        judge(drawn, Device::preferred(), {.edits = randomEdits(seed)});
    INFO("seed " << seed << ": " << judgement.message);
    CHECK(judgement.kind != harness::Judgement::Kind::Failed);
    accepted += judgement.kind == harness::Judgement::Kind::Accepted ? 1 : 0;
  }
  CHECK(accepted > count / 3);
}

TEST_CASE("random edits give right values, or are refused") { checkRandomEdits(32); }

TEST_CASE("many random edits give right values, or are refused", "[.]") { checkRandomEdits(2000); }

}  // namespace sinter::test::edits
