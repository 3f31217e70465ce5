#include "lower/schedules.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;

namespace {

constexpr DataType f32 = DataType::Float32;

KernelPlan kernelOf(const Fusion& fusion, const Shape& sizes) {
  return makePlan(fusion, {TensorSpec{f32, sizes}}, Target::h100()).kernels[0];
}

}  // namespace

TEST_CASE("a serial reduction accumulates in registers, or in place if its axes are too many") {
  const DataType type = GENERATE(DataType::Float32, DataType::Int32);
  Fusion fusion;
  const TensorView total = sum(cast(fusion.input("x", f32, {dynamic, dynamic}) * 9, type), {0});
  fusion.output(total);
  if (GENERATE(false, true)) total.reorder({{0, 1}});
  propagateTransforms(total);
  inlineMost(fusion);
  for (const int rows : {0, 7}) CHECK_THAT(fusion, MatchesReference({noise({rows, 5})}));
}

TEST_CASE("a block reduction works for any block size, beside other thread axes") {
  const int threads = GENERATE(1, 7, 16, 32, 45, 128);
  const bool outer = GENERATE(false, true);
  Fusion fusion;
  const TensorView total = max(fusion.input("x", f32, {dynamic, dynamic}), {1});
  fusion.output(total);
  total.split(1, threads).split(0, 3).parallelize(0, BIDx);
  total.parallelize(1, outer ? TIDx : TIDy).parallelize(3, outer ? TIDy : TIDx);
  CHECK_THAT(fusion, MatchesReference({noise({8, 100})}));
}

TEST_CASE("a warp reduces by shuffles alone, and a block behind one barrier") {
  const int threads = GENERATE(32, 256);
  Fusion fusion;
  const TensorView total = sum(fusion.input("x", f32, {dynamic, dynamic}), {1});
  fusion.output(total);
  total.split(1, threads).parallelize(0, BIDx).parallelize(2, TIDx);
  const std::vector<ArgumentSpec> specs = {TensorSpec{f32, {8, 1000}}};
  CHECK_THAT(codeOf(fusion, specs), HasBlockBarriers(threads == 32 ? 0 : 1));
  CHECK_THAT(fusion, CompilesWithNvrtc(specs));
}

TEST_CASE("a reduction that is broadcast back is one allreduce") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView y = x - sum(x, {1}, true);
  fusion.output(y);
  y.split(1, 64);
  propagateTransforms(y);
  y.parallelize(2, TIDx);
  SECTION("in a block") {
    y.parallelize(0, BIDx);
    parallelizeAllLike(y);
    inlineMost(fusion);
    CHECK_THAT(codeOf(fusion, {TensorSpec{f32, {3, 200}}}), HasBlockBarriers(1));
  }
  SECTION("across the grid, in a loop") {
    y.parallelize(1, BIDx);
    parallelizeAllLike(y);
    inlineMost(fusion);
    CHECK(kernelOf(fusion, {3, 200}).cooperative);
    CHECK_THROWS_AS(compile(fusion, Device::preferred())({noise({2, 1 << 20})}), LimitError);
  }
  CHECK_THAT(fusion, MatchesReference({noise({3, 200})}));
  CHECK_THAT(fusion, CompilesWithNvrtc({TensorSpec{f32, {3, 200}}}));
}

TEST_CASE("a cluster reduces through shared memory") {
  if (lacksSm90()) return;
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 250});
  const TensorView total = sum(x, {1});
  const TensorView y = x - broadcast(total, {1});
  fusion.output(y);
  y.split(1, 64);
  propagateTransforms(y);
  y.parallelize(0, BIDy).parallelize(1, BIDx).parallelize(2, TIDx);
  parallelizeAllLike(y);
  total.axis(1).cluster();
  inlineMost(fusion);
  const KernelPlan kernel = kernelOf(fusion, {3, 250});
  CHECK(kernel.clusterSize == 4);
  CHECK(kernel.workBytes == 0);
  CHECK_THAT(fusion, MatchesReference({noise({3, 250})}));
}

TEST_CASE("a reduction over a cluster is refused in a wider grid") {
  Fusion fusion;
  const TensorView total = sum(fusion.input("x", f32, {4}), {0}).setName("total");
  const TensorView y = fusion.input("y", f32, {GENERATE(std::int64_t{8}, dynamic)}) + total;
  fusion.output(y.parallelize(0, BIDx));
  total.parallelize(0, BIDx).axis(0).cluster();
  CHECK_THAT(refusalOf(fusion), has("`total`") && has("cluster of 4"));
}

TEST_CASE("a grid reduction finishes in the last block, with the same bits on every run") {
  const ParallelType rows = GENERATE(Serial, Unswitch, BIDy);
  Fusion fusion;
  const TensorView total = sum(fusion.input("x", f32, {dynamic, dynamic}), {1}).setName("total");
  const TensorView y = sqrt(abs(total));
  fusion.output(y);
  total.split(1, 32).split(1, 5, SplitSide::Outer).split(0, 2);
  total.parallelize(2, BIDx).parallelize(4, TIDx);
  propagateTransforms(total);
  if (rows == Serial) {
    Fusion unfactored = fusion.clone();
    inlineMost(unfactored);
    CHECK_THAT(refusalOf(unfactored), has("`total`") && has("rFactor"));
  }
  total.rFactor({3});
  y.parallelize(1, rows);
  inlineMost(fusion);
  CHECK_FALSE(kernelOf(fusion, {5, 999}).cooperative);
  CHECK_THAT(fusion, CompilesWithNvrtc({TensorSpec{f32, {5, 999}}}));

  const Tensor input = noise({5, 999});
  CHECK_THAT(fusion, MatchesReference({input}));
  const Executable run = compile(fusion, Device::preferred());
  const std::vector<float> first = run({input})[0].toHost<float>();
  for (int again = 0; again < 5; ++again) CHECK(run({input})[0].toHost<float>() == first);
}

TEST_CASE("a sum over the steps of a grid reduction's loop is not left to the last block") {
  const bool factors = GENERATE(false, true);
  Fusion fusion;
  const TensorView x = copy(fusion.input("x", f32, {3, 4}));
  const TensorView total = factors ? sum(x) : sum(sum(x, {1}), {0});
  fusion.output(total);
  // The wait for this makes another block come last in each step, even on the emulator.
  if (GENERATE(false, true)) fusion.output(x - max(x, {1}, true));
  if (factors) total.rFactor({1});
  parallelizeAllLike(x.parallelize(1, BIDx));
  inlineAllAt(x, 1, true);
  CHECK(kernelOf(fusion, {3, 4}).cooperative);
  CHECK_THAT(fusion, MatchesReference({noise({3, 4})}));
}

TEST_CASE("a sum whose accumulators outlive those steps is not left to the last block") {
  Fusion fusion;
  const TensorView x = copy(fusion.input("x", f32, {3, 2, 4}));
  fusion.output(sum(sum(x, {2}), {1}));
  if (GENERATE(false, true)) fusion.output(x - max(x, {2}, true));
  SECTION("its steps cross threads together") {
    parallelizeAllLike(x.parallelize(1, TIDx).parallelize(2, BIDx));
    inlineAllAt(x, 1, true);
  }
  SECTION("it has a loop of one step outside them") {
    propagateTransforms(x.split(1, 2).reorder({{1, 0}}));
    parallelizeAllLike(x.parallelize(3, BIDx));
    inlineAllAt(x, 2, true);
  }
  CHECK(kernelOf(fusion, {3, 2, 4}).cooperative);
  CHECK_THAT(fusion, MatchesReference({noise({3, 2, 4})}));
}

TEST_CASE("a reduction across threads or blocks may have no results") {
  const bool isGrouped = GENERATE(false, true);
  Fusion fusion;
  const TensorView rows = sum(fusion.input("x", f32, {0, 4}), {1});
  fusion.output(rows);
  fusion.output(sum(rows) + 1);
  if (isGrouped) {
    rows.parallelize(1, BIDx).parallelize(0, Group);
  } else {
    rows.split(1, 2).parallelize(2, TIDx).reorder({{0, 1}});
  }
  CHECK_THAT(fusion, CompilesWithNvrtc({TensorSpec{f32, {0, 4}}}));
  CHECK_THAT(fusion, MatchesReference({noise({0, 4})}));
}

TEST_CASE("an unswitched grid reduction has one set of work buffers") {
  Fusion fusion;
  const TensorView total = sum(fusion.input("x", f32, {dynamic, dynamic}), {1});
  fusion.output(total);
  total.split(1, 32).split(0, 40).parallelize(0, BIDy).parallelize(2, BIDx).parallelize(3, TIDx);
  const std::int64_t plain = kernelOf(fusion, {90, 100}).workBytes;
  total.parallelize(1, Unswitch);
  const KernelPlan unswitched = kernelOf(fusion, {90, 100});
  CHECK(unswitched.workBytes == plain);
  CHECK(occurrences(unswitched.source, "= lastBlockReduce<") == 2);
  CHECK_THAT(fusion, MatchesReference({noise({90, 100})}));
}

TEST_CASE("rFactor can be repeated, and a partial that gets no element is the identity") {
  Fusion fusion;
  const TensorView least = min(abs(fusion.input("x", DataType::BFloat16, {dynamic})) + 1, {0});
  fusion.output(least);
  least.split(0, 4).split(0, 8).split(0, 3, SplitSide::Outer);
  const TensorView first = least.rFactor({1});
  least.rFactor({2});
  propagateTransforms(first);
  least.parallelize(0, BIDx).parallelize(1, TIDx);
  parallelizeAllLike(least);
  inlineMost(fusion);
  CHECK_THAT(fusion, MatchesReference({noise({GENERATE(2, 50, 777)}, DataType::BFloat16)}));
}

TEST_CASE("Welford's siblings are reduced together, at every level") {
  const int levels = GENERATE(0, 1, 2);
  Fusion fusion;
  const WelfordResult moments = welford(fusion.input("x", f32, {dynamic, dynamic}), {1});
  fusion.output(moments.mean);
  fusion.output(moments.m2);
  if (levels != 1) fusion.output(moments.count);
  moments.mean.split(1, 16).split(1, 3);
  propagateTransforms(moments.mean);
  moments.mean.rFactor({2});
  if (levels >= 1) moments.mean.parallelize(2, TIDx);
  if (levels >= 2) moments.mean.parallelize(1, BIDx);
  parallelizeAllLike(moments.mean);
  inlineMost(fusion);
  CHECK_THAT(fusion, MatchesReference({noise({3, 100})}));
  CHECK_THAT(fusion, CompilesWithNvrtc({TensorSpec{f32, {3, 100}}}));
}

TEST_CASE("grouped reductions and grouped iterations share one exchange") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView total = sum(x, {0}).setName("total");
  const TensorView most = max(x, {0});
  const TensorView y = (x - total) * most;
  fusion.output(y);
  const int group = GENERATE(4, 16);
  y.split(1, group).split(0, 8).reorder({{2, 0}});
  propagateTransforms(y);
  y.parallelize(1, BIDx).parallelize(2, TIDx);
  parallelizeAllLike(y);
  groupReductions({total, most});
  total.parallelize(3, Group);
  inlineMost(fusion);
  if (group == 16) {
    CHECK_THAT(refusalOf(fusion), has("groups 32") && has("limit is 16"));
    return;
  }
  CHECK(occurrences(codeOf(fusion, {TensorSpec{f32, {30, 10}}}).kernels[0].loopNest, "combine") ==
        1);
  CHECK_THAT(fusion, MatchesReference({noise({30, 10})}));
}

TEST_CASE("a long loop of block reductions is not unrolled") {
  Fusion fusion;
  const TensorView spread = welford(fusion.input("x", DataType::Float64, {79, 32}), {1}).m2;
  fusion.output(-spread);
  spread.parallelize(1, TIDx);
  const std::string source =
      codeOf(fusion, {TensorSpec{DataType::Float64, {79, 32}}}).plan.kernels[0].source;
  const std::size_t loop = source.rfind("< 79;", source.rfind("blockAllReduce<"));
  REQUIRE(loop != std::string::npos);
  const std::size_t line = source.rfind('\n', loop);
  CHECK_FALSE(source.substr(0, line).ends_with("#pragma unroll"));
}
