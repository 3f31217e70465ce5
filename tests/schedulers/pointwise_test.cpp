#include <set>

#include "support/fusion_case.hpp"

namespace sinter::test::pointwise_scheduler {

using namespace harness;

TensorView rope(const TensorView& x, const TensorView& cosine, const TensorView& sine) {
  const std::vector<TensorView> halves = chunk(x, 2, -1);
  return x * cosine + cat({-halves[1], halves[0]}, -1) * sine;
}

TEST_CASE("large operands move in whole vectors, whatever the length of their rows") {
  const std::int64_t columns = GENERATE(8192, 8191, 8188);
  FusionCase c;
  const TensorView x = c.declare("x", {bf16, {16384, columns}});
  c.fusion.output(geluTanh(x + c.declare("bias", {bf16, {columns}})).setName("y"));
  const Inspection code = c.code();
  CHECK_THAT(code.plan, HasKernelCount(1));
  CHECK_THAT(code.plan, IsScheduledBy("pointwise"));
  CHECK_THAT(code.plan.kernels[0].parameters,
             has(columns == 8192 ? "breakPoint=0" : "breakPoint=1"));
  CHECK(widestAccess(code, "x") == 16);
  CHECK(widestAccess(code, "y") == 16);
}

TEST_CASE("one awkward operand does not narrow the others") {
  FusionCase c;
  const TensorView dense = c.declare("dense", {f32, {512, 1024}});
  const TensorView shifted = c.declare("shifted", {f32, {512, 1024}, {}, 8});
  const TensorView sparse = c.declare("sparse", {f32, {512, 1024}, {2048, 2}});
  const TensorView mask = c.declare("mask", {DataType::Bool, {512, 1024}});
  c.fusion.output(where(mask, dense + shifted, sparse).setName("y"));
  const Inspection code = c.code();
  CHECK(widestAccess(code, "dense") == 16);
  CHECK(widestAccess(code, "shifted") == 8);
  CHECK(widestAccess(code, "sparse") == 4);
  CHECK(widestAccess(code, "mask") == 4);
  CHECK(widestAccess(code, "y") == 16);
}

TEST_CASE("slices, selected pieces and gathered rows keep their vectors") {
  FusionCase c;
  SECTION("swiglu") {
    const std::vector<TensorView> halves = chunk(c.declare("x", {bf16, {8192, 28672}}), 2, -1);
    c.fusion.output((silu(halves[0]) * halves[1]).setName("y"));
  }
  SECTION("rope") {
    const TensorView x = c.declare("x", {bf16, {8, 32, 4096, 128}});
    const TensorView cosine = c.declare("cosine", {bf16, {4096, 128}});
    c.fusion.output(rope(x, cosine, c.declare("sine", {bf16, {4096, 128}})).setName("y"));
  }
  SECTION("embedding") {
    const TensorView x = c.declare("x", {bf16, {50000, 4096}});
    c.fusion.output(indexSelect(x, 0, c.declare("i", {DataType::Int64, {8, 512}})).setName("y"));
  }
  const Inspection code = c.code();
  CHECK_THAT(code.plan, HasKernelCount(1));
  CHECK(widestAccess(code, "x") == 16);
  CHECK(widestAccess(code, "y") == 16);
  CHECK_THAT(c.fusion, CompilesWithNvrtc(c.specs));
}

TEST_CASE("swapped halves take one load") {
  FusionCase c;
  const TensorView x = c.random("x", {3, 5, 16});
  const TensorView cosine = c.random("cosine", {5, 16});
  c.fusion.output(rope(x, cosine, c.random("sine", {5, 16})));
  const std::vector<TensorUse> uses = c.code().kernels.at(0).accesses;
  CHECK(std::ranges::count(uses, "x", &TensorUse::tensor) == 2);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("halves that are padded with zeros keep their zeros") {
  FusionCase c;
  const TensorView x = c.random("x", {16});
  c.fusion.output(pad(slice(x, 0, 8, 16), 0, 0, 8) - pad(slice(x, 0, 0, 8), 0, 8, 0));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a hundred row counts need at most three kernels") {
  const std::int64_t columns = GENERATE(8192, 768);
  Fusion fusion;
  const TensorView x = fusion.input("x", bf16, {dynamic, columns});
  fusion.output(geluTanh(x + fusion.input("bias", bf16, {columns})));
  std::set<std::string> sources;
  for (std::int64_t step = 0; step < 100; ++step) {
    const TensorSpec rows{bf16, {1 + step * step * step / 50 + step, columns}};
    sources.insert(
        makePlan(fusion, {rows, TensorSpec{bf16, {columns}}}, Target::h100()).kernels[0].source);
  }
  CHECK(sources.size() <= 3);
}

TEST_CASE("every form of the pointwise schedule is right") {
  const std::int64_t columns = GENERATE(64, 37);
  const PointwiseParams params =
      GENERATE(PointwiseParams{32, 4, 2, 1, 0, true}, PointwiseParams{32, 8, 3, 3, 0, true},
               PointwiseParams{16, 4, 4, 1, 2, true}, PointwiseParams{32, 4, 2, 1, 1, false},
               PointwiseParams{32, 4, 2, 3, 2, true});
  CAPTURE(columns, params);
  FusionCase c;
  const TensorView x = c.random("x", {3, 11, columns});
  const TensorView y = x + c.random("bias", {columns});
  c.fusion.output(y);
  c.fusion.output(cast(tanh(y), bf16));
  schedulePointwise(c.fusion, c.specs, Target::h100(), params);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("automatic schedules for a device that the problem fills are right") {
  const std::int64_t columns = GENERATE(512, 127);
  Target tiny = Target::h100();
  tiny.smCount = 1;
  tiny.l2Bytes = 1024;
  FusionCase c;
  const TensorView x = c.random("x", {270, columns}, bf16);
  c.fusion.output(geluTanh(x + c.random("bias", {columns}, bf16)));
  CHECK(pointwiseParams(c.fusion, c.specs, tiny).breakPoint == 1);
  schedulePointwise(c.fusion, c.specs, tiny);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("schedulePointwise schedules the user's own tensors") {
  FusionCase c;
  const TensorView x = c.random("x", {40, 64});
  const TensorView sum = x + c.random("bias", {64});
  const TensorView y = exp(sum);
  c.fusion.output(y);
  schedulePointwise(c.fusion, c.specs, Target::h100(), {32, 4, 2, 1, 0, true});
  using enum ParallelType;
  CHECK_THAT(y, HasParallelTypes({BIDx, TIDx, Unswitch, Serial, Vectorize}));
  CHECK_THAT(x.consumers().at(0), IsInlinedAt(3));
  CHECK_THAT(sum, IsInlinedAt(5));
  CHECK_THAT(y.producers().at(0), IsInlinedAt(4));
  CHECK_THAT(c.plan(), IsScheduledBy("manual"));
  CHECK_THAT(c.fusion, MatchesReference({strided({5, 7}, {1, 9}, 1), strided({7}, {2})}));
}

TEST_CASE("schedulePointwise moves views to the loads first") {
  FusionCase c;
  const TensorView x = c.random("x", {2, 3, 5, 16});
  const TensorView cosine = c.random("cosine", {5, 16});
  c.fusion.output(reshape(rope(x, cosine, c.random("sine", {5, 16})), {6, 80}));
  const Fusion original = c.fusion.clone();
  schedulePointwise(c.fusion, c.specs, Target::h100());
  CHECK(widestAccess(c.code(), "x") == 16);
  const Executable scheduled = compile(c.fusion, Device::preferred());
  CHECK(validate(original, c.arguments, scheduled).message.empty());
}

TEST_CASE("pointwise parameters are printed, listed and checked") {
  FusionCase c;
  const TensorView x = c.declare("x", {f32, {1 << 24}});
  c.fusion.output(x + 1);
  const std::vector<PointwiseParams> listed =
      pointwiseCandidates(c.fusion, c.specs, Target::h100());
  CHECK(listed.size() >= 4);
  CHECK(listed[0] == pointwiseParams(c.fusion, c.specs, Target::h100()));
  CHECK_THAT(toString(listed[0]), has("threads=128 vectorWidth=4 unroll=1"));
  CHECK_THAT(messageOf<ScheduleError>(
                 [&] { schedulePointwise(c.fusion, c.specs, Target::h100(), {.vectorWidth = 3}); }),
             has("`vectorWidth` must be a power of two"));
  CHECK_THAT(c.plan(), IsScheduledBy("pointwise"));
  CHECK_THROWS_AS(schedulePointwise(c.fusion, {}, Target::h100()), ArgumentError);
}

TEST_CASE("a scheduler says why it declines") {
  FusionCase c;
  c.fusion.output(sum(c.declare("x", {f32, {8, 8}}), {1}));
  CHECK_THAT(
      messageOf<ScheduleError>([&] { schedulePointwise(c.fusion, c.specs, Target::h100()); }),
      has("it has the reduction `sum`"));
}

TEST_CASE("a transposed operand passes through shared memory without conflicts") {
  const DataType type = GENERATE(bf16, f32);
  FusionCase c;
  const TensorView a = c.declare("a", {type, {8192, 8192}});
  const TensorView b = c.declare("b", {type, {8192, 8192}});
  c.fusion.output(contiguous(b + transpose(a, 0, 1)).setName("y"));
  const Inspection code = c.code();
  CHECK_THAT(code.plan, HasKernelCount(1));
  CHECK_THAT(code.plan, IsScheduledBy("transpose"));
  CHECK_THAT(code, HasNoBankConflicts());
  for (const char* name : {"a", "b", "y"}) CHECK(widestAccess(code, name) == 16);
  CHECK_THAT(c.fusion, CompilesWithNvrtc(c.specs));
}

TEST_CASE("transposes are right in ragged tiles, for loads and for stores") {
  const std::int64_t rows = GENERATE(72, 45);
  FusionCase c;
  const TensorView a = c.random("a", {2, 40, rows});
  const TensorView b = c.random("b", {2, rows, 40});
  const TensorView y = contiguous(b + transpose(a, 1, 2) * c.random("scale", {40}));
  c.fusion.output(y);
  c.fusion.output(contiguous(transpose(y, 1, 2)));
  c.fusion.output(contiguous(b - transpose(a, 1, 2)));
  SECTION("automatically") { CHECK_THAT(c.plan(), IsScheduledBy("transpose")); }
  SECTION("in place") {
    scheduleTranspose(c.fusion, c.specs, Target::h100(),
                      {.tile = 16, .threads = 32, .vectorWidth = 4});
  }
  CHECK_THAT(c.plan(), HasKernelCount(1));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a hand schedule computes again what a view reads from registers") {
  FusionCase c;
  const TensorView x = c.random("x", {6, 16});
  const std::vector<TensorView> halves = chunk(exp(x), 2, -1);
  const TensorView y = x + pad(slice(cat({-halves[1], halves[0]}, -1), 0, 1, 6), 0, 1, 0, 2.5);
  c.fusion.output(y);
  y.merge(0).split(0, 32).parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
  propagateTransforms(y);
  parallelizeAllLike(y);
  inlineMost(c.fusion);
  CHECK_THAT(c.fusion, c.matchesReference());
}

}  // namespace sinter::test::pointwise_scheduler
