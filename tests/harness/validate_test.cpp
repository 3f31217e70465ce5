#include "exec/fixtures.hpp"
#include "sinter/harness/catch2.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;

namespace {

Verdict flat(Fusion& fusion, const std::vector<ArgumentSpec>&, const Target&) {
  scheduleFlat(fusion);
  return Verdict::accept();
}

/// Assumes that any input can be read in vectors of two.
Verdict careless(Fusion& fusion, const std::vector<ArgumentSpec>&, const Target&) {
  const TensorView loaded = fusion.inputs()[0].cacheAfter();
  fusion.outputs()[0].split(-1, 2);
  propagateTransforms(fusion.outputs()[0]);
  loaded.parallelize(-1, ParallelType::Vectorize);
  inlineMost(fusion);
  return Verdict::accept();
}

Fusion scaledRows(DataType type) {
  Fusion fusion;
  const TensorView x = fusion.input("x", type, {dynamic, dynamic});
  const TensorView row = fusion.input("row", type, {dynamic});
  fusion.output(x * row + fusion.scalarInput("shift", f32));
  return fusion;
}

/// A 32 x 32 transpose by one block, through shared memory.
Fusion tiledTranspose(bool swizzled) {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {32, 32});
  const TensorView y = contiguous(transpose(x, 0, 1));
  fusion.output(y);
  const TensorView tile = x.cacheAfter().setName("tile").setMemoryType(MemoryType::Shared);
  if (swizzled) tile.swizzle(SwizzleType::XOR, 0, 1);
  for (const TensorView& tensor : {tile, y.producers()[0], y}) {
    tensor.parallelize(0, ParallelType::TIDy).parallelize(1, ParallelType::TIDx);
  }
  return fusion;
}

}  // namespace

TEST_CASE("validate names the output, the element and both values of a mismatch") {
  // An executable of another fusion stands in for a faulty compiler.
  Fusion other;
  const TensorView x = other.input("x", f32, {dynamic, dynamic});
  other.output(where(x == 5, 99, x * 2 + 1));
  const Fusion fusion = affine({dynamic, dynamic});
  const Report report = validate(fusion, {counting({2, 4})}, compiled(other));
  CHECK_FALSE(report.ok);
  CHECK_THAT(report.message, has("(`y`) is wrong in 1 of 8") && has("at [1, 1] it is 99") &&
                                 has("the reference is 11"));

  Fusion reshaped;
  reshaped.output(transpose(reshaped.input("x", f32, {dynamic, dynamic}), 0, 1));
  CHECK_THAT(validate(fusion, {counting({2, 4})}, compiled(reshaped)).message,
             has("Float32[4, 2]") && has("Float32[2, 4]"));
  CHECK_THAT(fusion, MatchesReference({counting({2, 4})}));
}

TEST_CASE("validate checks updated inputs, and puts their old contents back") {
  const auto incrementing = [](int step) {
    Fusion fusion;
    const TensorView x = fusion.input("x", f32, {dynamic});
    fusion.update(x, x + step);
    return fusion;
  };
  const Tensor memory = counting({6});
  const Tensor x = memory.asStrided({3}, {-2}, 5);
  CHECK(validate(incrementing(1), {x}, x.device()));
  CHECK(valuesOf(memory) == Values{0, 1, 2, 3, 4, 5});
  CHECK_THAT(validate(incrementing(1), {x}, compiled(incrementing(2))).message,
             has("updated input `x` is wrong in 3 of 3"));
  CHECK(valuesOf(memory) == Values{0, 1, 2, 3, 4, 5});
}

TEST_CASE("validate lets typed errors through") {
  const Device device = Device::preferred();
  CHECK_THROWS_AS(validate(affine({4}), {counting({5})}, device), ArgumentError);
  CHECK_THROWS_AS(validate(affine({4}), {}, device), ArgumentError);

  Fusion fusion;
  const TensorView table = fusion.input("table", f32, {dynamic});
  fusion.output(gather(table, 0, fusion.input("index", DataType::Int64, {dynamic})));
  const Executable run = compiled(fusion);
  CHECK_THROWS_AS(validate(fusion, {counting({4}), filled({2}, 4, DataType::Int64)}, run),
                  ArgumentError);
  CHECK(validate(fusion, {counting({4}), filled({2}, 3, DataType::Int64)}, run));
}

TEST_CASE("matchers see positions, domains and plans") {
  Fusion fusion = affine({dynamic, 8});
  const TensorView y = fusion.outputs()[0];
  const TensorView doubled = y.producers()[0];
  scheduleFlat(fusion);
  CHECK_THAT(doubled, IsInlinedAt(2) && !IsInlinedAt(1));
  CHECK_THAT(y, HasMaxProducerPosition(2) && !HasMaxProducerPosition(0));
  CHECK_THAT(y, HasExtents({dynamic, 32}) && !HasExtents({32, dynamic}));
  CHECK_THAT(doubled, HasParallelTypes({ParallelType::BIDx, ParallelType::TIDx}));
  CHECK(hasExtents(y, {4}).message == "the loop domain of `y` is [dynamic, 32], not [4]");
  CHECK_FALSE(hasParallelTypes(y, {ParallelType::TIDx, ParallelType::BIDx}));

  const TensorSpec x = {f32, {100, 8}};
  Plan plan = makePlan(fusion, {x}, Target::h100());
  CHECK_THAT(plan, HasKernelCount(1) && !HasKernelCount(2));
  CHECK_THAT(plan, IsScheduledBy("manual") && !IsScheduledBy("pointwise"));
  CHECK_THAT(fusion, CompilesWithNvrtc({x}));
  plan.kernels[0].source += "not CUDA";
  CHECK_THAT(compilesWithNvrtc(plan, Target::a100()).message, has("does not compile for sm_80"));

  const auto matcher = HasKernelCount(3);
  CHECK_FALSE(matcher.match(plan));
  CHECK_THAT(matcher.describe(), has("is 1, not 3"));
}

TEST_CASE("inspection shows vectors, barriers and bank conflicts") {
  const Target target = Target::h100();
  const Fusion pointwise = affine({dynamic});
  const Inspection aligned = inspect(pointwise, {TensorSpec{f32, {1 << 20}}}, target);
  CHECK_THAT(aligned, HasVectorBytes("x", 16) && HasVectorBytes("y", 16));
  CHECK_THAT(aligned, !HasVectorBytes("x", 8) && !HasVectorBytes("nothing", 16));
  CHECK_THAT(aligned, HasBlockBarriers(0) && HasGridBarriers(0));
  CHECK_THAT(inspect(pointwise, {TensorSpec{f32, {1 << 20}, {3}}}, target), HasVectorBytes("x", 4));

  const TensorSpec x = {f32, {32, 32}};
  CHECK_THAT(inspect(tiledTranspose(true), {x}, target),
             HasNoBankConflicts() && HasBlockBarriers(1));
  CHECK_THAT(inspect(tiledTranspose(false), {x}, target), !HasNoBankConflicts());
  const std::vector<TensorUse> conflicts = bankConflicts(tiledTranspose(false), {x}, target);
  REQUIRE(conflicts.size() == 1);
  CHECK(toString(conflicts[0]) ==
        "read of `tile` in Shared memory, 4 bytes wide, 32-way bank conflict");
  CHECK_THAT(loopNest(tiledTranspose(true), {x}, target), has("tile"));
}

TEST_CASE("a sweep ties equal axes, and meets every type and arrangement") {
  std::vector<TensorSpec> seen;
  const auto watching = [&](Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                            const Target&) {
    seen.push_back(*arguments[0].tensor());
    CHECK(arguments[1].tensor()->sizes[0] == seen.back().sizes[1]);
    CHECK(fusion.inputs()[0].dtype() == seen.back().dtype);
    return Verdict::decline("it only watches");
  };
  const SweepReport report = sweep(scaledRows, {"watching", watching}, {.scalars = {0.5}});
  CHECK_FALSE(report.ok);
  CHECK(report.declined == 42);
  CHECK_THAT(report.message, has("0 passed") && has("it only watches"));
  const auto met = [&](auto test) { return std::any_of(seen.begin(), seen.end(), test); };
  CHECK(met([](const TensorSpec& x) { return x.dtype == DataType::BFloat16; }));
  CHECK(met([](const TensorSpec& x) { return x.sizes[1] == 0; }));
  CHECK(met([](const TensorSpec& x) { return x.sizes[1] == 1031; }));
  CHECK(met([](const TensorSpec& x) { return x.alignment < 16; }));
  CHECK(met([](const TensorSpec& x) { return x.strides[0] == 0; }));
  CHECK(met([](const TensorSpec& x) { return x.strides[1] == -1; }));
  CHECK(met([](const TensorSpec& x) { return x.strides[1] == 2; }));
  CHECK(met([](const TensorSpec& x) { return x.strides[1] > x.strides[0] && x.strides[0] == 1; }));
  CHECK(met([](const TensorSpec& x) { return x.strides[0] == x.sizes[1] + 1; }));
  CHECK_THROWS_AS(sweep(scaledRows, {"watching", watching}), ArgumentError);
}

TEST_CASE("a sweep passes a sound scheduler, and describes the case that breaks a careless one") {
  const SweepOptions options = {.types = {f32}, .sizes = {2, 34}, .scalars = {0.5}, .cases = 8};
  const SweepReport sound = sweep(scaledRows, {"flat", flat}, options);
  CHECK(sound);
  CHECK(sound.passed == 8);
  const SweepReport broken = sweep(scaledRows, {"careless", careless}, options);
  CHECK_FALSE(broken.ok);
  CHECK(broken.passed >= 2);
  CHECK_THAT(broken.message, has("case ") && has("x: Float32[") && has("strides"));
}

TEST_CASE("a sweep takes given shapes, and skips those that the fusion does not allow") {
  const SweepReport report =
      sweep(scaledRows,
            {.types = {f32}, .shapes = {{{3, 5}, {5}}, {{3, 5}, {4}}}, .scalars = {1}, .cases = 2});
  CHECK(report);
  CHECK(report.passed == 1);
  CHECK(report.skipped == 1);
}
