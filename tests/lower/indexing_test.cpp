#include "lower/schedules.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;

namespace {
constexpr DataType f32 = DataType::Float32;
}

TEST_CASE("a split of a split's inner part has a guard of its own") {
  Fusion fusion;
  const TensorView total = sum(fusion.input("x", f32, {dynamic}));
  fusion.output(total);
  total.split(0, 6).split(1, 4);
  CHECK_THAT(fusion, MatchesReference({noise({GENERATE(0, 1, 5, 6, 23)})}));
}

TEST_CASE("an axis can be split and merged again twelve times") {
  Fusion fusion;
  const TensorView y = (fusion.input("x", f32, {dynamic}) + 1) * 2;
  fusion.output(y);
  for (int round = 0; round < 12; ++round) y.split(0, 2 + round % 3).merge(0);
  y.split(0, 2);
  CHECK_THAT(messageOf<ScheduleError>([&] { y.merge(0); }), has("8192 paths"));
  propagateTransforms(y);
  inlineMost(fusion);
  CHECK_THAT(fusion, MatchesReference({noise({9})}));
}

TEST_CASE("any index into an empty Local tensor is reported") {
  Fusion fusion;
  const TensorView table = fusion.input("x", f32, {0}) + 1;
  const TensorView y = gather(table, 0, fusion.input("places", DataType::Int32, {2}));
  const TensorView output = GENERATE(false, true) ? pad(y, 0, 1, 0) : y;
  fusion.output(output.split(0, 2));
  const Device device = Device::preferred();
  const Executable run = compile(fusion, device);
  CHECK_THROWS_AS(run({noise({0}), Tensor::zeros(device, DataType::Int32, {2})})[0].toHost<float>(),
                  ArgumentError);
}

TEST_CASE("a split that divides has no guard, and adjacent axes no division") {
  Fusion fusion;
  const TensorView y = fusion.input("x", f32, {dynamic, 256}) * 2;
  fusion.output(y);
  y.merge(0).split(0, 128).parallelize(0, BIDx).parallelize(1, TIDx);
  const std::string loops = codeOf(fusion, {TensorSpec{f32, {7, 256}}}).kernels[0].loopNest;
  CHECK_THAT(loops, !has("if") && !has("/") && !has("%"));
  CHECK_THAT(codeOf(fusion, {TensorSpec{f32, {7, 256}, {300, 1}}}).kernels[0].loopNest, has("/"));
  CHECK_THAT(fusion, MatchesReference({noise({7, 300}).asStrided({7, 256}, {300, 1})}));
}

TEST_CASE("a tensor inlined across a merged broadcast runs over the resolved axis") {
  const MemoryType memory = GENERATE(MemoryType::Local, MemoryType::Shared);
  Fusion fusion;
  const TensorView row = copy(fusion.input("v", f32, {dynamic})).setName("row");
  const TensorView y = broadcast(row, {1}) + fusion.input("x", f32, {dynamic, dynamic});
  fusion.output(y);
  y.merge(0).split(0, 4);
  propagateTransforms(y);
  inlineAllAt(y, 1);
  row.setMemoryType(memory);
  CHECK_THAT(fusion, MatchesReference({noise({6}), noise({6, 10})}));
  CHECK_THAT(fusion, MatchesReference({noise({7}), noise({7, 3})}));
}

TEST_CASE("an output inlined across a broadcast is written once") {
  Fusion fusion;
  const TensorView small = exp(fusion.input("v", f32, {dynamic})).setName("small");
  const TensorView y = broadcast(small, {1}) * fusion.input("x", f32, {dynamic, dynamic});
  fusion.output(small);
  fusion.output(y);
  y.merge(0).split(0, 32);
  propagateTransforms(y);
  y.parallelize(0, BIDx).parallelize(1, TIDx);
  inlineMost(fusion);
  CHECK_THAT(fusion, MatchesReference({noise({9}), noise({9, 13})}));

  const auto callWithNoColumns = [&] {
    compile(fusion, Device::preferred())({noise({9}), noise({9, 0})});
  };
  CHECK_THAT(messageOf<ArgumentError>(callWithNoColumns), has("`small`") && has("empty"));
}

TEST_CASE("a broadcast that is resolved in two ways cannot share one loop") {
  Fusion fusion;
  const TensorView both = broadcast(exp(fusion.input("v", f32, {dynamic})), {1}).setName("both");
  const TensorView a = both + fusion.input("x", f32, {dynamic, dynamic});
  const TensorView b = both * fusion.input("y", f32, {dynamic, dynamic});
  fusion.output(a);
  fusion.output(b);
  SECTION("but can be inlined left of it") {
    inlineMost(fusion);
    CHECK_THAT(fusion, MatchesReference({noise({5}), noise({5, 3}), noise({5, 7})}));
  }
  SECTION("merged") {
    for (const TensorView& tensor : {both, a, b}) tensor.merge(0);
    both.inlineAt(1);
    CHECK_THAT(refusalOf(fusion), has("`both`") && has("two ways") && has("fix: inline"));
  }
}

TEST_CASE("a schedule passes through reshapes in both directions") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 12});
  const TensorView y = reshape(sin(reshape(exp(x), {-1})), {x.size(0), 3, 4}) + 1;
  fusion.output(y);
  y.merge(1).merge(0).split(0, 32);
  propagateTransforms(y);
  y.parallelize(0, BIDx).parallelize(1, TIDx);
  parallelizeAllLike(y);
  inlineMost(fusion);
  CHECK_THAT(fusion, MatchesReference({noise({GENERATE(0, 1, 11), 12})}));
}

TEST_CASE("a reshape takes the loops of a producer that merges a broadcast") {
  Fusion fusion;
  const TensorView inlined = exp(fusion.input("x", f32, {25, 5, 1}));
  const TensorView flat = reshape(inlined, {125, 1});
  const bool isRead = GENERATE(false, true);
  const TensorView y = isRead ? flat + 1 : flat;
  fusion.output(y);
  inlined.merge(1).merge(0).split(0, 16);
  MaxRootDomainInfoSpanningTree(inlined, SetSelector({flat}))
      .traverse(TransformPropagator(inlined));
  inlined.inlineAt(2);
  CHECK_THAT(fusion, MatchesReference({noise({25, 5, 1})}));
}

TEST_CASE("an unswitched loop has one copy without guards") {
  Fusion fusion;
  const TensorView y = fusion.input("x", f32, {dynamic, dynamic}) + 1;
  fusion.output(y);
  // The merged index wraps inside the region, so its last value is not its largest remainder.
  y.split(1, 5).merge(0).split(0, 3).parallelize(1, Unswitch);
  CHECK_THAT(fusion, MatchesReference({noise({4, GENERATE(7, 10, 11)})}));
  const std::string loops = codeOf(fusion, {TensorSpec{f32, {4, 7}}}).kernels[0].loopNest;
  CHECK(occurrences(loops, "add(") == 2);
  CHECK(occurrences(loops.substr(0, loops.find("else")), "if ") == 1);
}

TEST_CASE("vectors") {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::BFloat16, {dynamic, dynamic});
  const TensorView y = (x * 2).setName("y");
  fusion.output(y);
  const TensorView loaded = x.cacheAfter();
  y.cacheBefore();
  y.merge(0).split(0, 8).split(0, 32);
  propagateTransforms(y);
  y.parallelize(0, BIDx).parallelize(1, TIDx).parallelize(2, Vectorize);
  loaded.parallelize(2, Vectorize);
  inlineMost(fusion);
  const Tensor pool = noise({2000}, DataType::BFloat16);
  const Tensor odd = pool.asStrided({9, 31}, {31, 1});
  const Tensor shifted = pool.asStrided({9, 32}, {32, 1}, 3);
  const Tensor gapped = pool.asStrided({8, 36}, {40, 1});
  const Tensor transposed = pool.asStrided({8, 32}, {1, 8});

  SECTION("may span rows that are adjacent") {
    const Tensor dense = pool.asStrided({8, 31}, {31, 1});
    CHECK_THAT(fusion, MatchesReference({dense}));
    CHECK_THAT(codeOf(fusion, {dense}), HasVectorBytes("x", 16) && HasVectorBytes("y", 16));
    CHECK_THAT(fusion, CompilesWithNvrtc({dense}));
  }
  SECTION("that are Strict refuse other arguments") {
    const Executable run = compile(fusion, Device::preferred());
    const auto errorFor = [&](const Tensor& input) {
      return messageOf<ArgumentError>([&] { run({input}); });
    };
    CHECK_THAT(errorFor(odd), has("`x`") && has("not a multiple of 8"));
    CHECK_THAT(errorFor(shifted), has("`x`") && has("16 bytes"));
    CHECK_THAT(errorFor(gapped), has("`x`") && has("not adjacent"));
    CHECK_THAT(errorFor(transposed), has("`x`") && has("not adjacent"));
    CHECK(run.statistics().launches == 0);
  }
  SECTION("that are Ragged take any") {
    loaded.setVectorMode(VectorMode::Ragged);
    y.setVectorMode(VectorMode::Ragged);
    for (const Tensor& input : {odd, shifted, gapped, transposed})
      CHECK_THAT(fusion, MatchesReference({input}));
    CHECK_THAT(fusion, CompilesWithNvrtc({gapped}));
  }
}

TEST_CASE("an illegal vector is refused by compile") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {4, 8});
  const TensorView y = exp(x).setName("y");
  fusion.output(y);
  SECTION("no copy") {
    y.split(1, 4).parallelize(2, Vectorize);
    CHECK_THAT(refusalOf(fusion), has("axis 2 of `y`") && has("only a copy"));
  }
  SECTION("too wide") {
    y.cacheBefore();
    y.parallelize(1, Vectorize);
    CHECK_THAT(refusalOf(fusion), has("axis 1 of `y`") && has("32 bytes"));
  }
  SECTION("across rows") {
    y.cacheBefore();
    y.parallelize(0, Vectorize);
    CHECK_THAT(refusalOf(fusion), has("axis 0 of `y`") && has("innermost"));
  }
}

TEST_CASE("a tensor that is paired with its own transpose is refused as a hand schedule") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView y = x + transpose(x, 0, 1);
  fusion.output(y);
  CHECK_THAT(fusion, MatchesReference({noise({5, 5})}));
  y.parallelize(0, BIDx);
  CHECK_THAT(refusalOf(fusion), has("`x`") && has("transpose"));
}

TEST_CASE("indices have 32 bits exactly while every offset and padded extent fits") {
  Fusion fusion;
  const TensorView y = fusion.input("x", DataType::Int8, {dynamic}) + 1;
  fusion.output(y);
  y.split(0, 1000).parallelize(0, BIDx).parallelize(1, TIDx);
  const auto bits = [&](std::int64_t size, std::int64_t stride) {
    return makePlan(fusion, {TensorSpec{DataType::Int8, {size}, {stride}}}, Target::h100())
        .kernels[0]
        .indexBits;
  };
  CHECK(bits(2'147'483'000, 1) == 32);
  CHECK(bits(2'147'483'001, 1) == 64);
  CHECK(bits(1000, 2'000'000) == 32);
  CHECK(bits(1000, 3'000'000) == 64);
  CHECK(bits(1000, -3'000'000) == 64);
}

TEST_CASE("a launch that is too large names the kernel if its results have no names") {
  Fusion fusion;
  fusion.output(exp(fusion.input("x", DataType::Float32, {dynamic})).parallelize(0, TIDx));
  const auto plan = [&] { codeOf(fusion, {TensorSpec{DataType::Float32, {1025}}}); };
  CHECK_THAT(messageOf<ArgumentError>(plan), has("the kernel `manual_exp` cannot"));
}

TEST_CASE("users' names reach the source as identifiers, whatever they hold") {
  Fusion fusion;
  const TensorView x = fusion.input("int", f32, {dynamic});
  const TensorView y =
      (exp(x).setName("a \"b\"\n*/ é") + sin(x).setName("threadIdx")).setName("tx");
  fusion.output(y);
  y.parallelize(0, TIDx);
  inlineMost(fusion);
  CHECK_THAT(fusion, MatchesReference({noise({9})}));
  CHECK_THAT(fusion, CompilesWithNvrtc({TensorSpec{f32, {9}}}));
  CHECK_THAT(codeOf(fusion, {TensorSpec{f32, {9}}}).plan.kernels[0].source, has("float a_b ="));
}
