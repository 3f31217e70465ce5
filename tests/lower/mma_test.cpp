#include <cmath>
#include <limits>

#include "../../examples/tiled_matmul.hpp"
#include "lower/schedules.hpp"

using namespace sinter;
using namespace sinter::harness;
using namespace sinter::test;

namespace {

constexpr DataType bf16 = DataType::BFloat16;
constexpr DataType f16 = DataType::Float16;
constexpr lessons::Tiling small = {.rows = 32, .columns = 128, .warpRows = 16};

/// A product in which one warp takes all of each tile, whose last axis is its operand's.
struct OneWarp {
  Fusion fusion;
  std::vector<TensorView> tiles;
  TensorView total;

  TensorView operand(const Shape& declared, DataType type = bf16) {
    return fusion.input(fusion.inputs().empty() ? "a" : "b", type, declared);
  }
  void define(const TensorView& a, const TensorView& b, const Axes& axes) {
    total = mma(a, b, axes).setName("total");
    fusion.output(total);
  }
  /// Each block holds both operands whole.
  void share() {
    for (const TensorView& input : fusion.inputs()) {
      tiles.push_back(input.cacheAfter().setMemoryType(MemoryType::Shared));
      tiles.back().split(-1, 32).parallelize(-1, TIDx);
    }
  }
  /// Cuts the instruction's tile from these root axes.
  void cut(int rows, int columns, int steps) const {
    std::vector<int> places = {rows, columns, steps};
    for (const int k : {0, 1, 2}) {
      total.split(places[k], k == 1 ? 8 : 16).reorder({{places[k] + 1, -1}});
    }
    scheduleMmaTile(total);
  }
};

OneWarp plainProduct() {
  OneWarp made;
  const TensorView a = made.operand({32, 32});
  made.define(broadcast(a, {1}), broadcast(made.operand({32, 32}), {0}), {2});
  return made;
}

}  // namespace

TEST_CASE("an mma that is not scheduled is a sum of products") {
  Fusion fusion;
  const TensorView a = fusion.input("a", f16, {dynamic, 1, dynamic});
  fusion.output(mma(a, fusion.input("b", f16, {dynamic, dynamic}), {2}));
  CHECK(fusion.outputs()[0].dtype() == DataType::Float32);
  CHECK_THAT(fusion, MatchesReference({noise({5, 1, 19}, f16), noise({7, 19}, f16, 2)}));
  CHECK_THAT(messageOf<DefinitionError>([&] { mma(a, cast(a, bf16), {2}); }),
             has("Float16 and BFloat16"));
}

TEST_CASE("the tiled matmul is right at any size") {
  const lessons::Product product;
  lessons::scheduleTiled(product, small);
  const Shape size = GENERATE(Shape{32, 128, 256}, Shape{40, 72, 88}, Shape{13, 67, 71},
                              Shape{1, 1, 1}, Shape{3, 5, 0}, Shape{0, 5, 3});
  CAPTURE(size[0], size[1], size[2]);
  CHECK_THAT(product.fusion, MatchesReference({noise({size[0], size[2]}, bf16),
                                               noise({size[2], size[1]}, bf16, 2)}));
}

TEST_CASE("the tiled matmul is fed by cp.async and ldmatrix, without bank conflicts") {
  const lessons::Product product;
  lessons::scheduleTiled(product);
  const std::int64_t size = GENERATE(4096, 4008);
  const std::vector<ArgumentSpec> specs(2, TensorSpec{bf16, {size, size}});
  const Inspection code = codeOf(product.fusion, specs);
  CHECK_THAT(code, HasNoBankConflicts());
  CHECK_THAT(code, HasBlockBarriers(3));
  CHECK_THAT(code, HasVectorBytes("c", 16));
  CHECK_THAT(code.plan.kernels[0].source, has("copyAsync<16>(&a_tile"));
  // Ragged sizes need no second path.
  const std::string& nest = code.kernels[0].loopNest;
  CHECK(occurrences(nest, "4 matrices from a_tile") == 1);
  CHECK(occurrences(nest, "4 transposed matrices from b_tile") == 1);
  CHECK(occurrences(nest, "accumulates mma") == 1);
  // The copies for a later stage start while the first fragments are on their way.
  const std::string& source = code.plan.kernels[0].source;
  CHECK(source.rfind("loadMatrices<") < source.rfind("copyAsync<"));
  CHECK(source.rfind("copyAsync<") < source.rfind("mmaBf16("));
  CHECK_THAT(product.fusion, CompilesWithNvrtc(specs));
}

TEST_CASE("what a stage held before does not reach a sum past the end of K") {
  const lessons::Product product;
  lessons::scheduleTiled(product, small);
  // The fourth step takes the first one's stage, and fills only 8 of its 64 places.
  constexpr std::int64_t steps = 3 * 64 + 8;
  const auto ones = [](const Shape& sizes, std::int64_t infinite) {
    std::vector<float> values(2 * steps, 1);
    values[infinite] = std::numeric_limits<float>::infinity();
    return Tensor::fromHost(Device::preferred(), bf16, sizes, values);
  };
  const Executable run = compile(product.fusion, Device::preferred());
  const float inf = std::numeric_limits<float>::infinity();
  CHECK(run({ones({2, steps}, 9), ones({steps, 2}, 2 * 10)})[0].toHost<float>() ==
        std::vector<float>{inf, inf, inf, steps});
}

TEST_CASE("either operand may be stored either way round, or be read from global memory") {
  const bool aByRows = GENERATE(false, true);
  const bool bByRows = GENERATE(false, true);
  const bool isShared = GENERATE(false, true);
  OneWarp made;
  const TensorView a = made.operand({32, 32}, f16);
  const TensorView b = made.operand({32, 32}, f16);
  made.define(broadcast(aByRows ? a : transpose(a, 0, 1), {1}),
              broadcast(bByRows ? b : transpose(b, 0, 1), {0}), {2});
  if (isShared) made.share();
  // The rows may as well belong to the second operand.
  made.cut(aByRows ? 0 : 1, aByRows ? 1 : 0, 2);
  const std::vector<Argument> arguments = {noise({32, 32}, f16), noise({32, 32}, f16, 2)};
  CHECK_THAT(made.fusion, MatchesReference(arguments));
  const std::string nest =
      loopNest(made.fusion, {TensorSpec{f16, {32, 32}}, TensorSpec{f16, {32, 32}}}, Target::h100());
  CHECK(occurrences(nest, "matrices from") == (isShared ? 2 : 0));
  CHECK(occurrences(nest, "transposed") == (isShared ? !aByRows + !bByRows : 0));
}

TEST_CASE("an mma takes strided batches") {
  OneWarp made;
  const TensorView a = made.operand({dynamic, dynamic, dynamic});  // [M, batch, K]
  const TensorView b = made.operand({dynamic, dynamic, dynamic});  // [batch, N, K]
  made.define(broadcast(a, {2}), broadcast(b, {0}), {3});
  made.share();
  made.cut(0, 2, 3);
  made.total.parallelize(1, BIDx);
  const Tensor everyOther = noise({6, 12, 20}, bf16, 2).asStrided({3, 12, 20}, {480, 20, 1});
  CHECK_THAT(made.fusion, MatchesReference({noise({18, 3, 20}, bf16), everyOther}));
}

TEST_CASE("an mma takes several M, N and K axes, merged or not") {
  OneWarp made;
  const TensorView a = made.operand({2, 3, 9, 8});                  // [M0, K0, M1, K1]
  const TensorView b = made.operand({3, 2, 8, 5});                  // [K0, N0, K1, N1]
  made.define(broadcast(a, {3, 5}), broadcast(b, {0, 2}), {1, 4});  // [M0, K0, M1, N0, K1, N1]
  made.share();
  if (GENERATE(false, true)) {
    made.total.merge(3, 5).merge(1, 4).merge(0, 2);
    made.cut(0, 2, 1);
  } else {
    made.cut(2, 5, 4);
  }
  CHECK_THAT(made.fusion,
             MatchesReference({noise({2, 3, 9, 8}, bf16), noise({3, 2, 8, 5}, bf16, 2)}));
}

TEST_CASE("rFactor splits an mma's K axis across warps and across blocks") {
  const ParallelType spread = GENERATE(TIDy, TIDz, BIDx);
  OneWarp made;
  const TensorView a = made.operand({20, dynamic});
  made.define(broadcast(a, {1}), broadcast(made.operand({12, dynamic}), {0}), {2});
  made.share();
  made.cut(0, 1, 2);
  made.total.split(2, 3).parallelize(3, spread);  // [2, 2, r(K/48), r3, r16, 32, 2, 2]
  if (spread == BIDx) CHECK_THAT(refusalOf(made.fusion), has("`total`") && has("rFactor"));

  Fusion wrong = made.fusion.clone();
  wrong.find(made.total).rFactor({2});
  CHECK_THAT(refusalOf(wrong),
             has("axis 3 of `total` is Mma") && has("name this axis in any rFactor"));

  const TensorView partial = made.total.rFactor({2, 4});
  CHECK_THAT(partial, HasParallelTypes({Serial, Serial, Serial, spread, Mma, TIDx, Mma, Mma}));
  CHECK_THAT(made.total, HasParallelTypes({Serial, Serial, spread, TIDx, Mma, Mma}));
  // With 20, one of the three parts gets no term.
  for (const int steps : {20, 100}) {
    const std::vector<Argument> arguments = {noise({20, steps}, bf16), noise({12, steps}, bf16, 2)};
    CHECK_THAT(made.fusion, MatchesReference(arguments));
    const Executable run = compile(made.fusion, Device::preferred());
    CHECK(run(arguments)[0].toHost<float>() == run(arguments)[0].toHost<float>());
  }
}

TEST_CASE("scheduleMmaTile refuses other loops, and changes nothing") {
  const OneWarp made = plainProduct();
  const auto refusal = [&] {
    return messageOf<ScheduleError>([&] { scheduleMmaTile(made.total); });
  };
  CHECK_THAT(refusal(),
             has("axis 0 of `total` is not the 16 rows") && has("split 16 off an M axis"));
  made.total.split(2, 16).split(1, 8).split(0, 16).reorder({{1, 3}, {3, 4}});
  made.total.parallelize(-1, Unroll);
  CHECK_THAT(refusal(), has("axis 5 of `total` is bound to Unroll"));
  CHECK_THAT(made.total, HasExtents({2, 4, 2, 16, 8, 16}));
}

TEST_CASE("compile refuses a tile that is not cut from an M, an N and a K axis") {
  OneWarp made;
  const TensorView a = made.operand({16, 16, 16, 16});  // [batch, M0, M1, K]
  const TensorView b = made.operand({16, 16, 16});      // [batch, N, K]
  SECTION("a batch axis") {
    made.define(broadcast(a, {3}), broadcast(b, {1, 2}), {4});
    made.cut(0, 3, 4);
    CHECK_THAT(refusalOf(made.fusion), has("`total` cuts its tile's rows from its root axis 0") &&
                                           has("both operands have"));
  }
  SECTION("two M axes") {
    made.define(broadcast(a, {3}), broadcast(b, {1, 2}), {4});
    made.cut(1, 2, 4);
    CHECK_THAT(refusalOf(made.fusion),
               has("`a` vary both") && has("root axis 1") && has("root axis 2"));
  }
  SECTION("a sum over an M axis") {
    made.define(broadcast(a, {3}), broadcast(b, {1, 2}), {2, 4});
    made.cut(1, 3, 4);
    CHECK_THAT(refusalOf(made.fusion), has("root axis 2, which `b` lacks"));
  }
}

TEST_CASE("compile refuses a layout that is not the instruction's") {
  OneWarp made = plainProduct();
  made.share();
  made.cut(0, 1, 2);
  SECTION("a lane's results in another order") {
    made.total.reorder({{-1, -2}});
    CHECK_THAT(refusalOf(made.fusion), has("`total`") && has("scheduleMmaTile"));
  }
  SECTION("too few results") {
    made.total.parallelize(-1, Serial);
    CHECK_THAT(refusalOf(made.fusion), has("do not multiply to 4"));
  }
  SECTION("lanes that are not TIDx") {
    made.total.parallelize(-3, TIDy);
    CHECK_THAT(refusalOf(made.fusion), has("no iteration axis of 32 that is TIDx"));
  }
  SECTION("a wider TIDx") {
    made.tiles[0].parallelize(-1, Serial).merge(0).merge(0).parallelize(0, TIDx);
    CHECK_THAT(refusalOf(made.fusion), has("axis 0 of `a_cache` is TIDx") && has("TIDy"));
  }
}

TEST_CASE("an operand that is computed must be Shared") {
  OneWarp made;
  const TensorView scaled = (made.operand({16, 16}) * 0.5).setName("scaled");
  made.define(broadcast(scaled, {1}), broadcast(made.operand({8, 16}), {0}), {2});
  made.cut(0, 1, 2);
  CHECK_THAT(refusalOf(made.fusion), has("`scaled` is Local") && has("MemoryType::Shared"));
  scaled.setMemoryType(MemoryType::Shared);
  CHECK_THAT(made.fusion, MatchesReference({noise({16, 16}, bf16), noise({8, 16}, bf16, 2)}));
}
