#include <array>
#include <sstream>

#include "exec/fixtures.hpp"
#include "sinter/exec/overlap.hpp"
#include "support/streams.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

/// The message of the ArgumentError, once it is clear that nothing ran.
template <class Call>
std::string refusalOf(const Executable& executable, Call call) {
  const std::int64_t before = executable.statistics().launches;
  std::string message = messageOf<ArgumentError>(call);
  CHECK(executable.statistics().launches == before);
  return message;
}

Fusion scaledSum() {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 4});
  const TensorView y = fusion.input("y", f32, {dynamic, 4});
  fusion.output((x + y * fusion.scalarInput("count", DataType::Int8)).setName("z"));
  return fusion;
}

Fusion twoResults() {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  fusion.output((x + 1).setName("first"));
  fusion.output((x * 2).setName("second"));
  return fusion;
}

}  // namespace

TEST_CASE("an input that does not fit is refused by name, with its cause and line") {
  const Executable run = compiled(scaledSum());
  const Tensor good = counting({3, 4});
  const auto refusal = [&](const std::vector<Argument>& arguments) {
    return refusalOf(run, [&] { run(arguments); });
  };

  CHECK_THAT(refusal({good, good}), has("has 3 inputs, but the call gives 2") &&
                                        has("`x`, `y`, `count`") && has("arguments_test.cpp:"));
  CHECK_THAT(refusal({good, 1, 1}), has("`y` is a tensor"));
  CHECK_THAT(refusal({good, good, good}), has("`count` is a scalar"));
  CHECK_THAT(refusal({good, counting({3, 4}, DataType::Float16), 1}),
             has("`y` has the wrong type") && has("Float16[3, 4]") && has("Float32[dynamic, 4]"));
  CHECK_THAT(refusal({counting({12}), good, 1}), has("`x` has the wrong rank"));
  CHECK_THAT(refusal({good, counting({3, 5}), 1}), has("`y` has the wrong size along axis 1"));
  CHECK_THAT(refusal({good, good, 128}), has("`count` is 128") && has("-128 to 127"));
  CHECK_THAT(refusal({good, good, 1.5}), has("`count`") && has("floating value 1.5"));
  CHECK_THAT(refusal({good, counting({2, 4}), 1}), has("`x`") && has("3") && has("2"));
  CHECK(run.statistics().compilations == 0);

  // The same holds once there is a variant, and the executable goes on working.
  CHECK(valuesOf(run({good, good, -128})[0]).back() == 11 - 11 * 128);
  CHECK_THAT(refusal({good, counting({2, 4}), 1}), has("`x`"));
  CHECK(valuesOf(run({good, good, 2})[0]).back() == 33);
}

TEST_CASE("a tensor on another device is refused") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  const Executable run = compiled(affine({dynamic}));
  const Tensor onHost = Tensor::zeros(Device::emulator(), f32, {4});
  CHECK_THAT(refusalOf(run, [&] { run({onHost}); }),
             has("`x` is on the wrong device") && has("emulator"));
  CHECK_THAT(refusalOf(run, [&] { run.runInto({counting({4})}, {onHost}); }),
             has("(`y`) is on the wrong device"));
}

TEST_CASE("a destination that does not fit is refused") {
  const Executable run = compiled(twoResults());
  const Tensor x = counting({3, 4});
  const Tensor good = filled({3, 4}, 7);
  const auto refusal = [&](const std::vector<Tensor>& outputs) {
    return refusalOf(run, [&] { run.runInto({x}, outputs); });
  };
  const Tensor other = filled({3, 4}, 7);
  const Tensor readOnly =
      Tensor::wrap(x.device(), static_cast<const void*>(other.data()), other.spec());

  CHECK_THAT(refusal({good}), has("has 2 outputs, but the call gives 1"));
  CHECK_THAT(refusal({good, counting({3, 4}, DataType::Int32)}),
             has("(`second`) has the wrong type"));
  CHECK_THAT(refusal({good, counting({12})}), has("(`second`) has the wrong rank"));
  CHECK_THAT(refusal({good, counting({4, 3})}), has("`second`") && has("[4, 3]") && has("[3, 4]"));
  CHECK_THAT(refusal({good, counting({1, 4})}), has("wrong sizes"));
  CHECK_THAT(refusal({good, readOnly}), has("`second`") && has("read-only"));
  CHECK_THAT(refusal({good, other.asStrided({3, 4}, {0, 1})}), has("overlaps itself"));
  CHECK_THAT(refusal({good, other.asStrided({3, 4}, {2, 1})}), has("overlaps itself"));
  CHECK_THAT(refusal({good, good}), has("`first`") && has("`second`") && has("both written"));
  CHECK(valuesOf(good) == Values(12, 7));

  run.runInto({x}, {good, other});
  CHECK_THAT(refusal({good, counting({4, 4})}), has("wrong sizes"));
}

TEST_CASE("an updated input must be writable, distinct and its own") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.update(x, x + 1);
  fusion.output(x * 2);
  const Executable run = compiled(fusion);
  const Tensor data = counting({4});
  const Tensor readOnly =
      Tensor::wrap(data.device(), static_cast<const void*>(data.data()), data.spec());
  CHECK_THAT(refusalOf(run, [&] { run({readOnly}); }), has("`x` is written") && has("read-only"));
  CHECK_THAT(refusalOf(run, [&] { run({data.asStrided({4}, {0})}); }), has("overlaps itself"));
  CHECK_THAT(refusalOf(run, [&] { run.runInto({data}, {data}); }), has("both written"));
  CHECK(valuesOf(run({data})[0]) == Values{0, 2, 4, 6});
  CHECK(valuesOf(data) == Values{1, 2, 3, 4});
}

TEST_CASE("destinations may interleave in one tensor") {
  const Executable run = compiled(twoResults());
  const Tensor x = counting({2, 2});
  const Tensor both = filled({2, 4}, notANumber);
  run.runInto({x}, {both.asStrided({2, 2}, {4, 1}), both.asStrided({2, 2}, {4, 1}, 2)});
  CHECK(valuesOf(both) == Values{1, 2, 0, 2, 3, 4, 4, 6});
  run.runInto({x}, {both.asStrided({2, 2}, {4, 2}), both.asStrided({2, 2}, {4, 2}, 1)});
  CHECK(valuesOf(both) == Values{1, 0, 2, 2, 3, 4, 4, 6});
  CHECK_THROWS_AS(
      run.runInto({x}, {both.asStrided({2, 2}, {4, 1}), both.asStrided({2, 2}, {4, 1}, 1)}),
      ArgumentError);
}

TEST_CASE("views are never called disjoint if they share a byte") {
  std::uint64_t state = 1;
  const auto draw = [&](std::int64_t low, std::int64_t high) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return low + static_cast<std::int64_t>(state >> 40U) % (high - low + 1);
  };
  int proved = 0;
  int wrong = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::array<TensorSpec, 2> specs{};
    std::array<detail::Binding, 2> views;
    std::vector<int> owners(1024);
    for (int side = 0; side < 2; ++side) {
      const DataType type = draw(0, 3) == 0 ? DataType::Float16 : f32;
      const TensorSpec& spec =
          specs[side] = {type, {draw(1, 4), draw(1, 3)}, {4 * draw(-3, 3), draw(-2, 4)}};
      views[side] = {&spec, 512 + sizeOf(type) * draw(0, 7)};
      for (std::int64_t element = 0; element < spec.sizes[0] * spec.sizes[1]; ++element) {
        const std::int64_t offset =
            element / spec.sizes[1] * spec.strides[0] + element % spec.sizes[1] * spec.strides[1];
        for (int byte = 0; byte < sizeOf(type); ++byte) {
          owners[views[side].bits + offset * sizeOf(type) + byte] |= 1 << side;
        }
      }
    }
    if (!detail::interleaveDisjointly(views[0], views[1])) continue;
    ++proved;
    wrong += static_cast<int>(detail::contains(owners, 3));
  }
  CHECK(proved > 1000);
  CHECK(wrong == 0);
}

TEST_CASE("an output that overlaps an input sees the input's old contents") {
  const Executable run = compiled(affine({dynamic}));
  constexpr std::int64_t size = 3000;
  // The same call comes first and last, so that no variant may serve another kind of overlap.
  for (const std::int64_t shift : {size, std::int64_t{0}, std::int64_t{1}, std::int64_t{4}, size}) {
    CAPTURE(shift);
    const Tensor memory = counting({2 * size});
    const Tensor output = memory.asStrided({size}, {1}, shift);
    run.runInto({memory.asStrided({size}, {1})}, {output});
    Values expected(size);
    for (std::int64_t place = 0; place < size; ++place) expected[place] = 2.0 * place + 1;
    CHECK(valuesOf(output) == expected);
  }
}

TEST_CASE("a dynamic axis of size 1 broadcasts, unless the fusion is scheduled") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  fusion.output(x + fusion.input("y", f32, {dynamic}));
  const Executable automatic = compiled(fusion);
  CHECK(valuesOf(automatic({counting({3}), counting({3})})[0]) == Values{0, 2, 4});
  CHECK(valuesOf(automatic({counting({3}), filled({1}, 5)})[0]) == Values{5, 6, 7});
  CHECK(valuesOf(automatic({filled({1}, 5), counting({3})})[0]) == Values{5, 6, 7});
  CHECK(automatic({filled({1}, 5), counting({0})})[0].sizes() == Shape{0});

  scheduleFlat(fusion);
  const Executable byHand = compiled(fusion);
  CHECK(valuesOf(byHand({counting({3}), counting({3})})[0]) == Values{0, 2, 4});
  CHECK_THAT(refusalOf(byHand, [&] { byHand({counting({3}), filled({1}, 5)}); }),
             has("does not broadcast in a scheduled fusion"));
}

TEST_CASE("a hand schedule's launch limits are checked for each call") {
  Fusion fusion = affine({dynamic, dynamic});
  const TensorView y = fusion.outputs()[0];
  y.parallelize(0, ParallelType::BIDy).parallelize(1, ParallelType::TIDx);
  parallelizeAllLike(y);
  inlineMost(fusion);
  const Executable run = compiled(fusion);
  CHECK(valuesOf(run({counting({2, 3})})[0]).back() == 11);
  CHECK_THAT(refusalOf(run, [&] { run({counting({2, 1025})}); }),
             has("`y`") && has("TIDx needs 1025 threads"));
  CHECK_THAT(refusalOf(run, [&] { run({counting({65536, 3})}); }), has("BIDy needs 65536 blocks"));
  CHECK_THAT(messageOf<ArgumentError>(
                 [&] { makePlan(fusion, {TensorSpec{f32, {2, 1025}}}, Target::h100()); }),
             has("TIDx needs 1025 threads"));
}

TEST_CASE("arguments that break a hand schedule's vectors are refused") {
  Fusion fusion = affine({dynamic});
  const TensorView loaded = fusion.inputs()[0].cacheAfter();
  const TensorView y = fusion.outputs()[0];
  y.split(0, 4).parallelize(0, ParallelType::TIDx);
  propagateTransforms(y);
  parallelizeAllLike(y);
  loaded.parallelize(1, ParallelType::Vectorize);
  inlineMost(fusion);
  const Executable run = compiled(fusion);
  const Tensor memory = counting({32});
  CHECK(valuesOf(run({memory.asStrided({8}, {1})})[0]).back() == 15);
  CHECK_THAT(refusalOf(run, [&] { run({memory.asStrided({8}, {1}, 1)}); }), has("`x`"));
  CHECK_THAT(refusalOf(run, [&] { run({memory.asStrided({8}, {2})}); }), has("`x`"));
  CHECK_THROWS_AS(run({memory.asStrided({7}, {1})}), ArgumentError);
}

TEST_CASE("a grid whose blocks wait for each other must fit the device") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView total = sum(x, {0});
  const TensorView spread = broadcast(total, {0});
  const TensorView y = x + spread;
  fusion.output(y);
  for (const TensorView& tensor : {total, spread, y}) tensor.parallelize(0, ParallelType::BIDx);
  const Executable run = compiled(fusion);
  CHECK(valuesOf(run({counting({4})})[0]) == Values{6, 7, 8, 9});
  CHECK_THAT(messageOf<LimitError>([&] { run({counting({100000})}); }),
             has("needs 100000 blocks at once"));
  CHECK(run.statistics().launches == 1);
  CHECK(valuesOf(run({counting({3})})[0]) == Values{3, 4, 5});
}

TEST_CASE("compile refuses an illegal schedule and an empty fusion") {
  Fusion fusion;
  const TensorView doubled = (fusion.input("x", f32, {8}) * 2).setName("doubled");
  fusion.output(doubled + 1);
  doubled.parallelize(0, ParallelType::TIDx);
  CHECK_THAT(messageOf<ScheduleError>([&] { compiled(fusion); }), has("`doubled`"));
  CHECK_THAT(messageOf<DefinitionError>([] { compiled(Fusion()); }), has("no output"));
}

TEST_CASE("a plan describes its kernels and outputs without a device") {
  const Plan plan = makePlan(affine({dynamic, 64}), {TensorSpec{f32, {1000, 64}}}, Target::a100());
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].scheduler == "pointwise");
  CHECK(plan.kernels[0].indexBits == 32);
  CHECK_THAT(plan.kernels[0].source, has("__global__") && has(plan.kernels[0].name));
  CHECK(plan.intermediateBytes == 0);
  CHECK(plan.outputs == std::vector<TensorSpec>{{f32, {1000, 64}, {64, 1}}});
  std::ostringstream text;
  text << plan;
  CHECK_THAT(text.str(), has("1 kernel") && has("(pointwise)") && has(plan.kernels[0].parameters) &&
                             has("0 shared bytes, 0 work bytes"));

  const Plan huge = makePlan(affine({dynamic}), {TensorSpec{f32, {1LL << 33}}}, Target::a100());
  CHECK(huge.kernels.at(0).indexBits == 64);
  CHECK_THROWS_AS(makePlan(affine({dynamic}), {TensorSpec{f32, {4}, {}, 2}}, Target::a100()),
                  ArgumentError);
  CHECK_THROWS_AS(makePlan(affine({dynamic}), {TensorSpec{f32, {4}}}, Target{}), ArgumentError);
}

TEST_CASE("evaluate gives an integer's value for some arguments") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, 6});
  const Scalar count = fusion.scalarInput("count", DataType::Int64);
  const std::vector<ArgumentSpec> arguments = {TensorSpec{f32, {10, 6}}, 3};
  CHECK(evaluate(ceilDiv(x.size(0) * x.size(1), 7) + count, arguments) == 12);
  CHECK(evaluate(5, {}) == 5);
  CHECK_THROWS_AS(evaluate(x.size(0), {}), ArgumentError);
  CHECK_THROWS_AS(evaluate(x.size(0) * 0.5, arguments), ArgumentError);
}
