// Ordinary inputs of kinds that fusion compilers get wrong, on the automatic path.
#include <bit>
#include <optional>

#include "exec/fixtures.hpp"
#include "support/candidates.hpp"
#include "tune/fixtures.hpp"

using namespace sinter;
using namespace sinter::test;

namespace {

using Integers = std::vector<std::int64_t>;

Fusion chainUsingEachValueTwice(int steps) {
  Fusion fusion;
  TensorView a = fusion.input("a", f32, {dynamic});
  for (int step = 0; step < steps; ++step) a = sin(a) + cos(a);
  fusion.output(a);
  return fusion;
}

bool near(const Values& actual, const Values& expected, double tolerance) {
  return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(),
                    [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

}  // namespace

TEST_CASE("zero and overlapping strides after a dense call") {
  const Executable run = compiled(affine({dynamic, dynamic}));
  const Tensor buffer = counting({6});
  CHECK(valuesOf(run({counting({3, 4})})[0]) == Values{1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23});
  CHECK(valuesOf(run({filled({1}, 5).asStrided({3, 4}, {0, 0})})[0]) == Values(12, 11));
  CHECK(valuesOf(run({buffer.asStrided({3, 4}, {1, 1})})[0]) ==
        Values{1, 3, 5, 7, 3, 5, 7, 9, 5, 7, 9, 11});
  const Tensor column = run({buffer.asStrided({3, 1}, {1, 999})})[0];
  CHECK(column.sizes() == Shape{3, 1});
  CHECK(valuesOf(column) == Values{1, 3, 5});
}

TEST_CASE("negative strides") {
  const auto run = [](const Tensor& view) {
    Fusion fusion;
    fusion.output(3 * fusion.input("v", f32, Integers(view.rank(), dynamic)) + 1);
    return valuesOf(compiled(fusion)({view})[0]);
  };
  CHECK(run(counting({8}).asStrided({8}, {-1}, 7)) == Values{22, 19, 16, 13, 10, 7, 4, 1});
  CHECK(run(counting({12}).asStrided({3, 4}, {-4, 1}, 8)) ==
        Values{25, 28, 31, 34, 13, 16, 19, 22, 1, 4, 7, 10});
}

TEST_CASE("reductions of an empty tensor along both axes") {
  constexpr DataType bf16 = DataType::BFloat16;
  Fusion fusion;
  const TensorView x = fusion.input("x", bf16, {dynamic, dynamic});
  fusion.output(sum(2 * x, {1}));
  fusion.output(sum(2 * x, {0}));
  fusion.output(mean(x, {1}));
  const Executable run = compiled(fusion);

  const std::vector<Tensor> poisoned = {filled({7}, 9, bf16), filled({0}, 9, bf16),
                                        filled({7}, 9, bf16)};
  const Tensor empty = Tensor::wrap(run.device(), nullptr, {bf16, {7, 0}});
  run.runInto({empty}, poisoned);
  for (const std::vector<Tensor>& outputs : {poisoned, run({empty})}) {
    CHECK(valuesOf(outputs[0]) == Values(7, 0));
    CHECK(outputs[1].sizes() == Shape{0});
    CHECK(same(valuesOf(outputs[2]), Values(7, notANumber)));
  }
  const std::vector<Tensor> outputs = run({filled({7, 3}, 1, bf16)});
  CHECK(valuesOf(outputs[0]) == Values(7, 6));
  CHECK(valuesOf(outputs[1]) == Values(3, 14));
  CHECK(valuesOf(outputs[2]) == Values(7, 1));
}

TEST_CASE("64-bit values made from a loop index") {
  constexpr std::int64_t step = 1000000007;
  Fusion fusion;
  const TensorView index = iota(fusion, 5);
  fusion.output(index * step);
  fusion.output(index * fusion.scalarInput("s", DataType::Int64));
  fusion.output(index * fusion.input("t", DataType::Int64, {1}));
  for (const Tensor& output : compiled(fusion)({step, filled({1}, step, DataType::Int64)})) {
    CHECK(output.toHost<std::int64_t>() == Integers{0, step, 2 * step, 3 * step, 4 * step});
  }
}

TEST_CASE("a first call at size 1, then larger sizes, and the other way round") {
  Fusion fusion;
  const TensorView table = fusion.input("t", f32, {dynamic});
  fusion.output(sum(gather(table, 0, fusion.input("k", DataType::Int64, {dynamic}))));
  const Tensor primes = tensorOf({5}, {3, 5, 7, 11, 13});
  const Values totals = {0, 3, 8, 15, 26};
  for (const Integers& order : {Integers{1, 2, 4, 1}, Integers{4, 2, 1, 4}}) {
    const Executable run = compiled(fusion);
    for (const std::int64_t count : order) {
      CHECK(valuesOf(run({primes, counting({count}, DataType::Int64)})[0]) ==
            Values{totals[count]});
    }
  }
}

TEST_CASE("a scalar argument that changes between calls") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const Scalar c = fusion.scalarInput("c", f32);
  fusion.output(clamp(x, -c, c) * c);
  const Executable run = compiled(fusion);
  const Tensor input = tensorOf({4}, {-4, -1, 0.5, 3});
  const std::vector<std::pair<double, Values>> calls = {{2, {-4, -2, 1, 4}},
                                                        {0.25, {-0.0625, -0.0625, 0.0625, 0.0625}},
                                                        {8, {-32, -8, 4, 24}},
                                                        {2, {-4, -2, 1, 4}}};
  const TemporaryFolder root;
  std::int64_t hits = 0;
  for (const auto& [value, expected] : calls) {
    CHECK(valuesOf(run({input, value})[0]) == expected);
    Fusion literal;
    literal.output(clamp(literal.input("x", f32, {dynamic}), -value, value) * value);
    const Executable fixed = compiled(literal, {.cacheDirectory = root.file("cache")});
    CHECK(valuesOf(fixed({input})[0]) == expected);
    hits += fixed.statistics().diskCacheHits;
  }
  CHECK(hits == 1);
  CHECK(valuesOf(run({input, 8})[0]) == calls[2].second);
  CHECK(run.statistics().variants == 1);
}

TEST_CASE("NaN in a maximum or minimum") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView a = fusion.input("a", f32, {dynamic});
  const TensorView b = fusion.input("b", f32, {dynamic});
  for (const TensorView& result : {max(x, {1}), min(x, {1}), maximum(a, b), relu(a)}) {
    fusion.output(result);
  }
  Values rows(20000);
  for (int element = 0; element < 20000; ++element) rows[element] = element % 5000;
  rows[0] = rows[5000 + 2500] = rows[10000 + 4999] = notANumber;
  underEachCandidate([&] {
    const std::vector<Tensor> outputs =
        compiled(fusion)({tensorOf({4, 5000}, rows), tensorOf({3}, {notANumber, 1, infinity}),
                          tensorOf({3}, {1, notANumber, 1})});
    CHECK(same(valuesOf(outputs[0]), {notANumber, notANumber, notANumber, 4999}));
    CHECK(same(valuesOf(outputs[1]), {notANumber, notANumber, notANumber, 0}));
    CHECK(same(valuesOf(outputs[2]), {notANumber, notANumber, infinity}));
    CHECK(same(valuesOf(outputs[3]), {notANumber, 1, infinity}));
  });
}

TEST_CASE("negative zero as a constant") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView z = fusion.input("z", f32, {dynamic});
  const TensorView one = fusion.input("one", f32, {dynamic});
  for (const TensorView& result : {copysign(x, -0.0), copysign(x, 0.0), 1 / (x * -0.0),
                                   1 / (x * 0.0), 1 / (z + 0.0), one * (1.0F / 3)}) {
    fusion.output(result);
  }
  const std::vector<Tensor> outputs =
      compiled(fusion)({tensorOf({2}, {1.5, -2}), filled({1}, -0.0), filled({1}, 1)});
  CHECK(valuesOf(outputs[0]) == Values{-1.5, -2});
  CHECK(valuesOf(outputs[1]) == Values{1.5, 2});
  CHECK(valuesOf(outputs[2]) == Values{-infinity, infinity});
  CHECK(valuesOf(outputs[3]) == Values{infinity, -infinity});
  CHECK(valuesOf(outputs[4]) == Values{infinity});
  CHECK(std::bit_cast<std::uint32_t>(outputs[5].toHost<float>()[0]) == 0x3EAAAAAB);
}

TEST_CASE("division with mixed signs") {
  const Values dividends = {7, -7, 7, -7, 6};
  const Values divisors = {2, 2, -2, -2, -3};
  const std::vector<Integers> expected = {
      {3, -4, -4, 3, -2}, {1, 1, -1, -1, 0}, {3, -3, -3, 3, -2}, {1, -1, 1, -1, 0}};
  Fusion fusion;
  const TensorView a = fusion.input("a", DataType::Int32, {dynamic});
  const auto divideBy = [&](const TensorOrScalar& b) {
    for (const TensorView& result :
         {floorDivide(a, b), remainder(a, b), truncDivide(a, b), fmod(a, b)}) {
      fusion.output(result);
    }
  };
  divideBy(fusion.input("b", DataType::Int32, {dynamic}));
  for (const double divisor : divisors) divideBy(static_cast<int>(divisor));
  fusion.output(floorDivide(fusion.input("large", DataType::Int64, {dynamic}), 3));

  const std::vector<Tensor> outputs = compiled(fusion)(
      {tensorOf({5}, dividends, DataType::Int32), tensorOf({5}, divisors, DataType::Int32),
       Tensor::fromHost(Device::preferred(), DataType::Int64, {1}, Integers{9007199254740993})});
  for (int operation = 0; operation < 4; ++operation) {
    CHECK(outputs[operation].toHost<std::int64_t>() == expected[operation]);
    for (int place = 0; place < 5; ++place) {
      CHECK(outputs[4 + 4 * place + operation].toHost<std::int64_t>()[place] ==
            expected[operation][place]);
    }
  }
  CHECK(outputs.back().toHost<std::int64_t>() == Integers{3002399751580331});
}

TEST_CASE("a narrowing cast followed by a widening one") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView throughBFloat = cast(cast(x, DataType::BFloat16), f32);
  fusion.output(throughBFloat);
  fusion.output(cast(cast(x, DataType::Float16), f32));
  fusion.output(sum(throughBFloat));
  const std::vector<Tensor> outputs =
      compiled(fusion)({tensorOf({4}, {1.00390625, 1.01171875, 257, 70000})});
  CHECK(valuesOf(outputs[0]) == Values{1, 1.015625, 256, 70144});
  CHECK(valuesOf(outputs[1]) == Values{1.00390625, 1.01171875, 257, infinity});
  CHECK(valuesOf(outputs[2]) == Values{70402.015625});
}

TEST_CASE("counting and averaging in half precision") {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float16, {dynamic});
  fusion.output(mean(x));
  fusion.output(sum(cast(cast(x == max(x), DataType::Float16), f32)));
  fusion.output(sum(fusion.input("y", DataType::BFloat16, {dynamic})));
  underEachCandidate([&] {
    const std::vector<Tensor> outputs = compiled(fusion)(
        {filled({80000}, 1, DataType::Float16), filled({4096}, 1, DataType::BFloat16)});
    CHECK(valuesOf(outputs[0]) == Values{1});
    CHECK(valuesOf(outputs[1]) == Values{80000});
    CHECK(valuesOf(outputs[2]) == Values{4096});
  });
}

TEST_CASE("a large mean with a small spread") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView weight = fusion.input("weight", f32, {dynamic});
  fusion.output(mean(x, {1}));
  fusion.output(variance(x, {1}, 0));
  fusion.output(layerNorm(x, weight, fusion.input("bias", f32, {dynamic})));
  Values rows(32, 3000);
  Values normalized(32, 0);
  for (int place = 0; place < 16; ++place) {
    rows[place] += place / 8.0;
    normalized[place] = 1.62695 * (place - 7.5) / 7.5;
  }
  const std::vector<Tensor> outputs =
      compiled(fusion)({tensorOf({2, 16}, rows), filled({16}, 1), filled({16}, 0)});
  CHECK(near(valuesOf(outputs[0]), {3000.9375, 3000}, 2e-3));
  CHECK(near(valuesOf(outputs[1]), {0.33203125, 0}, 2e-3));
  CHECK(near(valuesOf(outputs[2]), normalized, 2e-3));
}

TEST_CASE("a sum is padded, whether one block computes it or many") {
  const bool spread = GENERATE(false, true);
  Fusion fusion;
  const TensorView m = fusion.input("m", DataType::Bool, {1, dynamic});
  fusion.output(pad(sum(cast(m, DataType::Int32), {1}), 0, 1, 0));
  const Tensor ones = filled({1, 40000}, 1, DataType::Bool);
  const Target target = Device::preferred().target();
  const auto isSpread = [&] {
    return std::ranges::any_of(makePlan(fusion, {ones}, target).kernels, [](const KernelPlan& k) {
      return k.grid[0] * k.grid[1] * k.grid[2] > 1;
    });
  };
  constexpr int mostCandidates = 32;
  std::optional<detail::Trial> trial;
  for (int candidate = 1; candidate < mostCandidates && isSpread() != spread; ++candidate) {
    trial.emplace(candidate);
  }
  REQUIRE(isSpread() == spread);
  CHECK(valuesOf(compiled(fusion)({ones})[0]) == Values{0, 40000});
}

TEST_CASE("a user's kernel that accumulates runs once, however often tuning tries its fusion") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const CustomKernel accumulate = {"accumulate", R"(
      __global__ void accumulate(const float* x, float* total, long long count) {
        for (long long k = 0; k < count; ++k) *total += x[k];
      })"};
  const TensorView total = fusion.input("total", f32, {1});
  fusion.output(x + call(accumulate, {x}, {total}, {x.size(0)})[0]);
  Tuned tuned;
  tuned.options.tuningOptions.inProcess = true;
  const Tensor sum = filled({1}, 0);
  const Tensor shifted = compiled(fusion, tuned.options)({filled({1000}, 3), sum})[0];
  CHECK(tuned.fates().size() > 1);
  CHECK(valuesOf(sum) == Values{3000});
  CHECK(valuesOf(shifted) == Values(1000, 3003));
}

TEST_CASE("dropout followed by a broadcast") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const TensorView w = fusion.input("w", f32, {dynamic, dynamic});
  const Scalar rate = fusion.scalarInput("rate", f32);
  const Scalar seed = fusion.scalarInput("seed", DataType::Int64);
  const TensorView dropped = dropout(x, rate, seed);
  fusion.output(broadcast(dropped, {0}) * w);
  fusion.output(dropped);
  fusion.output(dropout(x, rate, seed));
  const Executable run = compiled(fusion);
  const Tensor ones = filled({512}, 1);
  const Tensor matrix = filled({300, 512}, 1);

  const std::vector<Tensor> outputs = run({ones, matrix, 0.5, 7});
  const Values mask = valuesOf(outputs[1]);
  const auto kept = std::count(mask.begin(), mask.end(), 2);
  CHECK(kept + std::count(mask.begin(), mask.end(), 0) == 512);
  CHECK((kept >= 200 && kept <= 312));
  CHECK(valuesOf(outputs[0]) == valuesOf(outputs[1].asStrided({300, 512}, {0, 1})));
  CHECK(valuesOf(outputs[2]) != mask);
  CHECK(valuesOf(run({ones, matrix, 0.5, 8})[1]) != mask);
  CHECK(valuesOf(run({ones, matrix, 0, 7})[1]) == Values(512, 1));
  CHECK(valuesOf(run({ones, matrix, 1, 7})[1]) == Values(512, 0));

  underEachCandidate([&] {
    const std::vector<Tensor> again = compiled(fusion)({ones, matrix, 0.5, 7});
    for (int output = 0; output < 3; ++output) {
      CHECK((valuesOf(again[output]) == valuesOf(outputs[output])));
    }
  });

  Fusion byHand;
  byHand.output(dropout(byHand.input("x", f32, {dynamic}), 0.5, 7));
  scheduleFlat(byHand);
  CHECK(valuesOf(compiled(byHand)({ones})[0]) == mask);
}

TEST_CASE("a long chain in which each value is used twice") {
  const Tensor input = filled({13}, 0.5);
  const auto sourceLength = [&](int steps) {
    std::size_t total = 0;
    const Plan plan = makePlan(chainUsingEachValueTwice(steps), {input}, Target::h100());
    for (const KernelPlan& kernel : plan.kernels) total += kernel.source.size();
    return total;
  };
  CHECK(sourceLength(1000) < 2 * sourceLength(64) * 1000 / 64);
  for (const int steps : {64, 1000}) {
    const Tensor output = compiled(chainUsingEachValueTwice(steps))({input})[0];
    CHECK(near(valuesOf(output), Values(13, 1.258728), 1e-5));
  }
}
