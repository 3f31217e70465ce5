#include "lower/schedules.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;

namespace {

constexpr DataType f32 = DataType::Float32;

/// Each block transposes the 32 x 32 matrices of a batch in turn, through `tile`.
struct BatchTranspose {
  Fusion fusion;
  TensorView tile = copy(fusion.input("x", f32, {dynamic, 32, 32})).setName("tile");
  TensorView turned = transpose(tile, 1, 2);
  std::vector<ArgumentSpec> specs = {TensorSpec{f32, {5, 32, 32}}};

  BatchTranspose() {
    fusion.output(turned);
    tile.setMemoryType(MemoryType::Shared).inlineAt(1);
  }
  void bindThreads() const {
    tile.parallelize(2, TIDx);
    turned.parallelize(2, TIDx);
  }
};

}  // namespace

TEST_CASE("threads exchange through shared memory behind as few barriers as will do") {
  BatchTranspose test;
  test.bindThreads();
  SECTION("a loop that rewrites the tile needs a second") {
    CHECK_THAT(codeOf(test.fusion, test.specs), HasBlockBarriers(2));
  }
  SECTION("one block for each tile needs one") {
    test.turned.parallelize(0, BIDx);
    CHECK_THAT(codeOf(test.fusion, test.specs), HasBlockBarriers(1));
  }
  CHECK_THAT(test.fusion, MatchesReference({noise({5, 32, 32})}));
  CHECK_THAT(test.fusion, CompilesWithNvrtc(test.specs));
}

TEST_CASE("an exchange through registers is refused") {
  BatchTranspose test;
  test.bindThreads();
  test.tile.setMemoryType(MemoryType::Local);
  CHECK_THAT(refusalOf(test.fusion),
             has("`tile` is Local") && has("axis 2") && has("MemoryType::Shared"));
}

TEST_CASE("data that stays in its thread needs no barrier") {
  Fusion fusion;
  const TensorView staged =
      exp(fusion.input("x", f32, {dynamic, 64})).setMemoryType(MemoryType::Shared);
  const TensorView y = staged + 1;
  fusion.output(y);
  staged.inlineAt(1).parallelize(1, TIDx);
  y.parallelize(1, TIDx);
  CHECK_THAT(codeOf(fusion, {TensorSpec{f32, {3, 64}}}), HasBlockBarriers(0));
  CHECK_THAT(fusion, MatchesReference({noise({3, 64})}));
}

TEST_CASE("blocks exchange through global memory behind a grid barrier") {
  Fusion fusion;
  const TensorView staged = exp(fusion.input("x", f32, {dynamic, dynamic})).setName("staged");
  const TensorView y = transpose(staged, 0, 1);
  fusion.output(y);
  for (const TensorView& tensor : {staged, y}) tensor.parallelize(0, BIDx).parallelize(1, TIDx);
  staged.setMemoryType(MemoryType::Shared);
  CHECK_THAT(refusalOf(fusion), has("`staged` is Shared") && has("MemoryType::Global"));
  staged.setMemoryType(MemoryType::Global);
  const Inspection code = codeOf(fusion, {TensorSpec{f32, {9, 20}}});
  CHECK_THAT(code, HasGridBarriers(1));
  CHECK(code.plan.kernels[0].cooperative);
  CHECK_THAT(fusion, MatchesReference({noise({9, 20})}));
}

TEST_CASE("a choice between an input and what the kernel wrote is no read-only load") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView written = exp(x).setMemoryType(MemoryType::Global);
  fusion.output(where(x > 0, written, x));
  inlineMost(fusion);
  CHECK_THAT(codeOf(fusion, {TensorSpec{f32, {300}}}).plan.kernels[0].source, !has("__restrict__"));
  CHECK_THAT(fusion, MatchesReference({noise({300})}));
}

TEST_CASE("a Local tensor of dynamic size is refused") {
  Fusion fusion;
  const TensorView y = exp(fusion.input("x", f32, {dynamic})).setName("whole") + 1;
  fusion.output(y);
  y.split(0, 4);
  CHECK_THAT(refusalOf(fusion), has("`whole` is Local") && has("axis 0") && has("not constant"));
}

TEST_CASE("shared buffers that a barrier keeps apart use the same memory") {
  Fusion fusion;
  TensorView value = fusion.input("x", f32, {16, 16});
  for (int stage = 0; stage < 4; ++stage) {
    value = transpose(value, 0, 1).setMemoryType(MemoryType::Shared).parallelize(1, TIDx);
  }
  fusion.output(transpose(value, 0, 1).parallelize(1, TIDx));
  CHECK(codeOf(fusion, {TensorSpec{f32, {16, 16}}}).plan.kernels[0].sharedBytes == 2048);
  CHECK_THAT(fusion, MatchesReference({noise({16, 16})}));
}

TEST_CASE("a buffer that a serial loop reads again over a broadcast is not reused") {
  const int stepsToResolution = GENERATE(0, 2);
  Fusion fusion;
  const TensorView row =
      exp(fusion.input("v", f32, {16})).setMemoryType(MemoryType::Shared).parallelize(0, TIDx);
  TensorView spread = broadcast(flip(row, 0), {0});
  for (int step = 0; step < stepsToResolution; ++step) spread = spread + 1;
  const TensorView first = spread * fusion.input("x", f32, {dynamic, 16});
  const TensorView second = flip(first, 1);
  const TensorView y = flip(second, 1);
  fusion.output(y);
  first.setMemoryType(MemoryType::Shared);
  second.setMemoryType(MemoryType::Shared);
  for (const TensorView& tensor : fusion.tensors()) tensor.parallelize(-1, TIDx);
  inlineMost(fusion);
  CHECK_THAT(fusion, MatchesReference({noise({16}), noise({5, 16})}));
}

TEST_CASE("a Data swizzle removes a transpose's bank conflicts") {
  BatchTranspose test;
  const SwizzleType type = GENERATE(SwizzleType::XOR, SwizzleType::CyclicShift);
  SECTION("without") {
    test.bindThreads();
    const std::vector<TensorUse> conflicts = bankConflicts(test.fusion, test.specs, Target::h100());
    REQUIRE(conflicts.size() == 1);
    CHECK(conflicts[0].bankConflictWays == 32);
  }
  SECTION("with") {
    test.tile.swizzle(type, 1, 2);
    test.bindThreads();
    CHECK_THAT(codeOf(test.fusion, test.specs), HasNoBankConflicts());
    CHECK_THAT(test.fusion, MatchesReference({noise({5, 32, 32})}));
  }
}

TEST_CASE("every swizzle keeps the values, on data and on loops") {
  const SwizzleType type = GENERATE(SwizzleType::XOR, SwizzleType::CyclicShift, SwizzleType::ZShape,
                                    SwizzleType::Transpose);
  const SwizzleMode mode = GENERATE(SwizzleMode::Data, SwizzleMode::Loop);
  Fusion fusion;
  const TensorView middle = exp(fusion.input("x", f32, {dynamic}));
  const TensorView y = middle + 1;
  fusion.output(y);
  y.split(0, 4).split(0, 4);
  propagateTransforms(y);
  (mode == SwizzleMode::Data ? middle : y).swizzle(type, 1, 2, mode);
  middle.inlineAt(mode == SwizzleMode::Data ? 1 : 3);
  CHECK_THAT(fusion, MatchesReference({noise({37})}));
}

TEST_CASE("a Loop swizzle that is inlined into a reduction may reorder only its terms") {
  const SwizzleType type = GENERATE(SwizzleType::XOR, SwizzleType::CyclicShift, SwizzleType::ZShape,
                                    SwizzleType::Transpose);
  const int reduced = GENERATE(0, 1);
  Fusion fusion;
  TensorView terms = exp(fusion.input("x", f32, {4, 4}));
  fusion.output(sum(terms, {reduced}).setName("total"));
  terms.swizzle(type, 0, 1, SwizzleMode::Loop).inlineAt(2);
  if (reduced == 1 && type != SwizzleType::Transpose) {
    CHECK_THAT(fusion, MatchesReference({noise({4, 4})}));
  } else {
    CHECK_THAT(refusalOf(fusion), has("`total`") && has("is being reduced"));
  }
}

TEST_CASE("transposed loops need both of their axes in a buffer, or neither") {
  const ParallelType other = GENERATE(BIDx, Serial, TIDy);
  Fusion fusion;
  const TensorView staged = exp(fusion.input("x", f32, {4, 4})).setName("staged");
  const TensorView y = staged + 1;
  fusion.output(y);
  y.swizzle(SwizzleType::Transpose, 0, 1, SwizzleMode::Loop);
  y.parallelize(0, other).parallelize(1, TIDx);
  staged.setMemoryType(MemoryType::Shared).inlineAt(2);
  if (other != TIDy) {
    CHECK_THAT(refusalOf(fusion), has("axis 1 of `staged`") && has("Global"));
    staged.setMemoryType(MemoryType::Global);
  }
  CHECK_THAT(fusion, MatchesReference({noise({4, 4})}));
}

TEST_CASE("a read under a Loop swizzle waits for the block that computed its element") {
  Fusion fusion;
  const TensorView staged = exp(fusion.input("x", f32, {4, 4})).setName("staged");
  const TensorView y = staged + 1;
  fusion.output(y);
  staged.swizzle(SwizzleType::Transpose, 0, 1, SwizzleMode::Loop);
  staged.parallelize(0, BIDx).parallelize(1, TIDx);
  y.parallelize(0, TIDx);  // the row that this thread computed, but its columns are other blocks'
  staged.setMemoryType(MemoryType::Global);
  CHECK_THAT(codeOf(fusion, {TensorSpec{f32, {4, 4}}}), HasGridBarriers(1));
  CHECK_THAT(fusion, MatchesReference({noise({4, 4})}));
}

TEST_CASE("points that are no elements leave a swizzled reduction's registers alone") {
  const SwizzleType type =
      GENERATE(SwizzleType::XOR, SwizzleType::CyclicShift, SwizzleType::ZShape);
  Fusion fusion;
  TensorView total = sum(fusion.input("x", f32, {4, 4, 40}), {2});
  const TensorView y = total + 1;
  fusion.output(y);
  SECTION("the holes of a split") {
    total.swizzle(type, 0, 1, SwizzleMode::Data).split(1, 3);
    if (GENERATE(false, true)) total.parallelize(-1, TIDx);
    CHECK_THAT(fusion, MatchesReference({noise({4, 4, 40})}));
  }
  SECTION("surplus threads") {
    total.swizzle(type, 0, 1, GENERATE(SwizzleMode::Data, SwizzleMode::Loop)).parallelize(0, TIDx);
    y.parallelize(0, TIDx);
    fusion.output(exp(fusion.input("wider", f32, {16})).parallelize(0, TIDx));
    CHECK_THAT(fusion, MatchesReference({noise({4, 4, 40}), noise({16})}));
  }
}

TEST_CASE("a circular buffer loads a broadcast element once") {
  Fusion fusion;
  const TensorView rows = fusion.input("rows", f32, {5, 1, 4});
  fusion.output((fusion.input("x", f32, {5, 3, 4}) + rows).parallelize(2, TIDx));
  rows.cacheAfter().setMemoryType(MemoryType::Shared).inlineAt(3).circularBuffer(2);
  CHECK_THAT(fusion, MatchesReference({noise({5, 1, 4}), noise({5, 3, 4})}));
}

TEST_CASE("a circular buffer loads ahead, and never past the end") {
  const int stages = GENERATE(2, 4);
  const MemoryType memory = GENERATE(MemoryType::Shared, MemoryType::Local);
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic, 32});
  const TensorView y = memory == MemoryType::Shared ? flip(x, 2) : x + 1;
  fusion.output(y);
  const TensorView ring = x.cacheAfter().setMemoryType(memory).inlineAt(2).circularBuffer(stages);
  ring.parallelize(2, TIDx);
  y.parallelize(2, TIDx);
  for (const int steps : {1, 3, 9}) CHECK_THAT(fusion, MatchesReference({noise({2, steps, 32})}));
  const std::vector<ArgumentSpec> specs = {TensorSpec{f32, {2, 9, 32}}};
  CHECK_THAT(fusion, CompilesWithNvrtc(specs));
  if (memory == MemoryType::Shared) {
    const KernelPlan kernel = codeOf(fusion, specs).plan.kernels[0];
    CHECK(kernel.sharedBytes == stages * 128);
    CHECK_THAT(kernel.source, has("cp.async"));
  }
}

TEST_CASE("an asynchronous copy is waited for before other threads read it") {
  BatchTranspose test;
  test.bindThreads();
  test.tile.setCopyMode(CopyMode::Async);
  CHECK_THAT(test.fusion, MatchesReference({noise({3, 32, 32})}));
  CHECK_THAT(codeOf(test.fusion, test.specs).plan.kernels[0].source, has("cp.async"));
  CHECK_THAT(test.fusion, CompilesWithNvrtc(test.specs));
}

TEST_CASE("a bulk copy moves runs of any length and alignment") {
  if (lacksSm90()) return;
  const ParallelType tiles = GENERATE(Serial, BIDx);
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float16, {dynamic, dynamic});
  const TensorView y = x * 2;
  fusion.output(y);
  y.split(0, 3).parallelize(0, tiles).merge(1);
  const TensorView tile = x.cacheAfter().setMemoryType(MemoryType::Shared);
  propagateTransforms(y);
  tile.parallelize(1, Bulk).inlineAt(1);
  y.split(1, 32).parallelize(2, TIDx);
  const Tensor pool = noise({1000}, DataType::Float16);
  for (const int width : {1, 2, 37, 64}) {
    for (const int offset : {0, 3}) {
      CHECK_THAT(fusion, MatchesReference({pool.asStrided({8, width}, {width, 1}, offset)}));
    }
  }
  const auto callWithGaps = [&] {
    compile(fusion, Device::preferred())({pool.asStrided({8, 37}, {40, 1})});
  };
  CHECK_THAT(messageOf<ArgumentError>(callWithGaps), has("`x`") && has("contiguous"));
  CHECK_THROWS_AS(makePlan(fusion, {TensorSpec{DataType::Float16, {8, 37}}}, Target::a100()),
                  LimitError);
}

TEST_CASE("a bulk copy waits for a lone reader before it loads the next tile") {
  if (lacksSm90()) return;
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  fusion.output(x * 2);
  fusion.output((fusion.input("w", f32, {32}) + 1).parallelize(0, TIDx));
  x.cacheAfter().setMemoryType(MemoryType::Shared).parallelize(1, Bulk).inlineAt(1);
  CHECK_THAT(fusion, MatchesReference({noise({4, 7}), noise({32})}));
}

TEST_CASE("an update is written in place only if inlining computes it once") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView step = exp(fusion.input("g", f32, {dynamic}));
  const TensorView wide = fusion.input("w", f32, {dynamic, dynamic}) + step;
  fusion.update(x, x * 2 + step);
  fusion.output(wide);
  std::size_t kernels = 2;
  SECTION("inside the loop of a larger tensor") { inlineMost(fusion); }
  SECTION("in threads that run over a larger tensor") {
    wide.merge(0).split(0, 4).parallelize(0, BIDx).parallelize(1, TIDx);
    propagateTransforms(wide);
    parallelizeAllLike(wide);
    inlineMost(fusion);
  }
  SECTION("around the loop of a larger tensor") {
    wide.reorder({{0, 1}});
    propagateTransforms(wide);
    inlineMost(fusion);
    kernels = 1;
  }
  CHECK_THAT(fusion, MatchesReference({noise({5}), noise({5}, f32, 2), noise({3, 5})}));
  const TensorSpec row{f32, {5}};
  CHECK(codeOf(fusion, {row, row, TensorSpec{f32, {3, 5}}}).plan.kernels.size() == kernels);
}

TEST_CASE("loops over a Local array that fits in no registers are not unrolled") {
  Fusion fusion;
  const TensorView kept = exp(fusion.input("x", f32, {12, 28, 12}));
  fusion.output(sin(kept));
  kept.reorder({{0, 1}});
  const std::string source = codeOf(fusion, {TensorSpec{f32, {12, 28, 12}}}).plan.kernels[0].source;
  CHECK_THAT(source, has("#pragma unroll 1\n") && !has("#pragma unroll\n"));
  CHECK_THAT(fusion, MatchesReference({noise({12, 28, 12})}));
}
