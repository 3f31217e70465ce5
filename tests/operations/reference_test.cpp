#include <cmath>
#include <numeric>

#include "operations/host_values.hpp"
#include "support/test.hpp"

namespace sinter::test {
namespace {

constexpr DataType f32 = DataType::Float32;
constexpr DataType bf16 = DataType::BFloat16;
constexpr DataType i64 = DataType::Int64;
using Reals = std::vector<double>;

HostArgument counting(const Shape& sizes) {
  HostArgument argument{sizes};
  const auto count =
      std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
  for (std::int64_t k = 0; k < count; ++k) argument.values.emplace_back(k);
  return argument;
}

Reals valuesOf(const Expected& expected) {
  Reals values;
  for (std::size_t k = 0; k < expected.size(); ++k) values.push_back(expected.value(k).asReal());
  return values;
}

/// `define` of a vector of `values`.
template <class Define>
Expected applied(DataType type, const Reals& values, Define define) {
  Fusion fusion;
  fusion.output(define(fusion.input("x", type, {dynamic})));
  return referenceOf(fusion, {{{std::ssize(values)}, {values.begin(), values.end()}}}).at(0);
}

using X = const TensorView&;

TEST_CASE("exact operations on exact values leave no room", "[reference]") {
  const Expected total = applied(f32, {1, 2.5, -4}, [](X x) { return sum(abs(x * 2 + 1) / 4); });
  CHECK(total.bound(0) == 0);
  CHECK(total.matches(0, 4.0));
  CHECK_FALSE(total.matches(0, std::nextafter(4.0F, 5.0F)));
  const Expected rounded = applied(f32, {1.00390625, 1.01171875, 257, 70000},
                                   [](X x) { return cast(cast(x, bf16), f32); });
  CHECK(valuesOf(rounded) == Reals{1, 1.015625, 256, 70144});
  CHECK(rounded.bound(0) == 0);
  CHECK(applied(f32, {3, -5, 0.5}, [](X x) { return prod(x); }).bound(0) == 0);
  CHECK(applied(f32, {3000, 3000, 3000}, [](X x) { return variance(x); }).bound(0) == 0);
}

TEST_CASE("a narrow intermediate may or may not be rounded", "[reference]") {
  const Expected result = applied(bf16, {256}, [](X x) { return (x + 1) - x; });
  CHECK(result.matches(0, 0.0));
  CHECK(result.matches(0, 1.0));
  CHECK_FALSE(result.matches(0, 2.0));
}

TEST_CASE("an element is undetermined only where rounding decides a step", "[reference]") {
  const Expected steps = applied(bf16, {256, 100}, [](X x) { return x + 1 > x; });
  CHECK_FALSE(steps.isDetermined(0));
  CHECK(steps.isDetermined(1));
  const Expected floors = applied(f32, {1, 1.5}, [](X x) { return cast(exp(log(x * 3)), i64); });
  CHECK_FALSE(floors.isDetermined(0));
  CHECK(floors.matches(1, 4));
  CHECK_FALSE(floors.matches(1, 5));
  const Expected chosen = applied(bf16, {256}, [](X x) { return where(x + 1 > x, 2.0, 3.0); });
  CHECK(chosen.matches(0, 3.0));
  CHECK_FALSE(chosen.matches(0, 4.0));
  CHECK_FALSE(applied(bf16, {256}, [](X x) { return 1 / (x + 1 - x - 0.5); }).isDetermined(0));
  CHECK_FALSE(applied(bf16, {0, 1}, [](X x) { return argmax(x + 256); }).isDetermined(0));
  CHECK(applied(bf16, {0, 3, 3}, [](X x) { return argmax(x + 2); }).describe(0) == "1");
}

TEST_CASE("overflow is that of Float32", "[reference]") {
  const Expected result = applied(f32, {1e30}, [](X x) { return x * x / x; });
  CHECK(result.matches(0, INFINITY));
  CHECK_FALSE(result.matches(0, 0.0));
  CHECK(applied(f32, {3e38, 3e38, -3e38}, [](X x) { return sum(x); }).matches(0, INFINITY));
}

TEST_CASE("a sum's bound admits a serial sum, but not a lost element", "[reference]") {
  const int count = GENERATE(10, 1000, 5000);
  const bool repeated = GENERATE(false, true);
  Reals values;
  float serial = 0;
  for (int k = 0; k < count; ++k) {
    const auto value = static_cast<float>(repeated ? 0.1 : 1.5 + std::sin(k));
    values.push_back(value);
    serial += value;
  }
  const Expected total = applied(f32, values, [](X x) { return sum(x); });
  CHECK(total.matches(0, serial));
  CHECK_FALSE(total.matches(0, total.value(0).real - values[0]));
}

TEST_CASE("a schedule does not change the reference", "[reference]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic, dynamic});
  const TensorView total = sum(x, {1});
  const TensorView place = argmin(-x, 1);
  const WelfordResult moments = welford(x, {1});
  for (const TensorView& output : {total, place, moments.m2}) fusion.output(output);
  for (const TensorView& reduction : {total, place, moments.m2}) {
    reduction.split(1, 8);
    for (const TensorView& sibling : reduction.siblings()) {
      if (sibling.nDims() == 2) sibling.split(1, 8);
    }
    reduction.rFactor({1});
  }
  const std::vector<Expected> outputs = referenceOf(fusion, {counting({2, 5})});
  CHECK(valuesOf(outputs[0]) == Reals{10, 35});
  CHECK(valuesOf(outputs[1]) == Reals{4, 4});
  CHECK(valuesOf(outputs[2]) == Reals{10, 10});
}

TEST_CASE("a dynamic size of 1 broadcasts, and other sizes must agree", "[reference]") {
  Fusion fusion;
  const TensorView a = fusion.input("a", f32, {dynamic, dynamic});
  fusion.output(a + fusion.input("b", f32, {dynamic}));
  CHECK(valuesOf(referenceOf(fusion, {counting({2, 1}), counting({3})})[0]) ==
        Reals{0, 1, 2, 1, 2, 3});
  CHECK_THAT(
      messageOf<ArgumentError>([&] { referenceOf(fusion, {counting({2, 2}), counting({3})}); }),
      has("`a` [2, 2] and `b` [3] do not broadcast"));
}

TEST_CASE("slices follow Python for every bound", "[reference]") {
  const int step = GENERATE(1, 2, -1, -3);
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {dynamic});
  const Scalar start = fusion.scalarInput("start", i64);
  fusion.output(slice(x, 0, start, fusion.scalarInput("stop", i64), step));
  for (int combination = 0; combination < 4 * 9 * 9; ++combination) {
    const int size = combination / 81;
    const int first = combination / 9 % 9 - 4;
    const int end = combination % 9 - 4;
    const auto bound = [&](int given) {
      const int low = step > 0 ? 0 : -1;
      return std::clamp(given < 0 ? given + size : given, low, size + low);
    };
    Reals wanted;
    for (int k = bound(first); step > 0 ? k < bound(end) : k > bound(end); k += step)
      wanted.push_back(k);
    CAPTURE(size, first, end);
    CHECK(valuesOf(referenceOf(fusion, {counting({size}), {{}, {first}}, {{}, {end}}})[0]) ==
          wanted);
  }
}

TEST_CASE("an index out of range reads zero and is a fault", "[reference]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", f32, {3});
  fusion.output(indexSelect(x + 1, 0, fusion.input("k", i64, {2})));
  const auto run = [&](int index) {
    return evaluateReference(detail::Access::graph(fusion), {counting({3}), {{2}, {1, index}}});
  };
  CHECK_FALSE(run(2).faults);
  CHECK(run(-1).faults);
  CHECK(run(3).faults);
  CHECK(valuesOf(run(3).outputs[0]) == Reals{2, 0});
}

TEST_CASE("random numbers are Philox4x32-10's", "[reference]") {
  Fusion fusion;
  fusion.output(uniform(fusion, {2, 2}, f32, 0));
  fusion.output(normal(fusion, {20'000}, f32, 7));
  fusion.output(max(uniform(fusion, {20'000}, DataType::Float8E4M3, 7)));
  const std::vector<Expected> outputs = referenceOf(fusion, {});
  // The top 24 bits of the published block for a zero key and counter.
  CHECK(valuesOf(outputs[0]) == Reals{0x0.6627e8p0, 0x0.e169c5p0, 0x0.bc57acp0, 0x0.9b00dbp0});
  const Reals draws = valuesOf(outputs[1]);
  CHECK(std::fabs(std::accumulate(draws.begin(), draws.end(), 0.0) / 20'000) < 0.03);
  CHECK(std::fabs(std::inner_product(draws.begin(), draws.end(), draws.begin(), 0.0) / 20'000 - 1) <
        0.04);
  CHECK(valuesOf(outputs[2]) == Reals{0.9375});
}

TEST_CASE("dropout keeps all at 0 and nothing at 1", "[reference]") {
  const Reals values = {1, -2, INFINITY, 4};
  CHECK(valuesOf(applied(f32, values, [](X x) { return dropout(x, 0, 1); })) == values);
  CHECK(valuesOf(applied(f32, values, [](X x) { return dropout(x, 1, 1); })) == Reals(4, 0));
  const Reals half = valuesOf(applied(f32, Reals(512, 1), [](X x) { return dropout(x, 0.5, 1); }));
  const auto kept = std::count(half.begin(), half.end(), 2);
  CHECK(kept + std::count(half.begin(), half.end(), 0) == 512);
  CHECK(std::abs(kept - 256) <= 56);
}

}  // namespace
}  // namespace sinter::test
