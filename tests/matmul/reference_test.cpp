#include <cmath>
#include <limits>
#include <random>

#include "matmul/cases.hpp"

namespace sinter::test {
namespace {

HostArgument given(const Shape& sizes, const Reals& values) {
  return {sizes, {values.begin(), values.end()}};
}

/// Normal values that `type` holds.
HostArgument drawn(const Shape& sizes, DataType type, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  HostArgument argument{sizes};
  for (std::int64_t k = 0; k < detail::elementCount(sizes); ++k) {
    argument.values.push_back(convert(Number(normal(random)), type));
  }
  return argument;
}

template <class Define>
Expected resultOf(DataType type, const HostArgument& a, const HostArgument& b, Define define) {
  Fusion fusion;
  const auto input = [&](const char* name, const HostArgument& host) {
    return fusion.input(name, type, std::vector<std::int64_t>(host.sizes.size(), dynamic));
  };
  const TensorView left = input("a", a);
  fusion.output(define(left, input("b", b)));
  return referenceOf(fusion, {a, b}).at(0);
}

Reals exactValues(const Expected& expected) {
  Reals values;
  for (std::size_t k = 0; k < expected.size(); ++k) {
    CHECK(expected.bound(k) == 0);
    values.push_back(expected.value(k).asReal());
  }
  return values;
}

const auto product = [](X a, X b) { return matmul(a, b); };

TEST_CASE("products of small integers are exact") {
  const HostArgument a = given({2, 2}, {1, 2, 3, 4});
  const HostArgument row = given({2}, {5, -1});
  CHECK(exactValues(resultOf(bf16, a, given({2, 3}, {1, 0, 2, 0, 1, -1}), product)) ==
        Reals{1, 2, 0, 3, 4, 2});
  CHECK(exactValues(resultOf(f32, a, row, product)) == Reals{3, 11});
  CHECK(exactValues(resultOf(f32, row, a, product)) == Reals{2, 6});
  CHECK(exactValues(resultOf(f32, a, row, [](X x, X b) { return linear(x, x, b); })) ==
        Reals{10, 10, 16, 24});
  CHECK(exactValues(resultOf(f32, given({2, 1, 1, 2}, {1, 2, 3, 4}),
                             given({3, 2, 1}, {1, 0, 0, 1, 1, 1}), product)) ==
        Reals{1, 2, 3, 3, 4, 7});
  CHECK(exactValues(resultOf(f32, given({2, 1, 0}, {}), given({0, 1}, {}), product)) ==
        Reals{0, 0});
}

TEST_CASE("a convolution is the sum that slices of the padded image give") {
  const HostArgument x = drawn({2, 3, 7, 9}, f32, 1);
  const HostArgument w = drawn({4, 3, 2, 3}, f32, 2);
  const Expected direct = resultOf(f32, x, w, [](X image, X weight) {
    return conv2d(image, weight, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {3, 2}});
  });
  const Expected bySlices = resultOf(f32, x, w, [](X image, X weight) {
    const TensorView padded = pad(pad(image, 2, 1, 1), 3, 2, 2);
    std::vector<TensorView> terms;
    for (int r = 0; r < 2; ++r) {
      for (int s = 0; s < 3; ++s) {
        const TensorView window = slice(slice(padded, 2, 3 * r, 3 * r + 5, 2), 3, 2 * s, 2 * s + 9);
        terms.push_back(unsqueeze(window, 1) * slice(slice(weight, 2, r, r + 1), 3, s, s + 1));
      }
    }
    return sum(cat(terms, 2), {2});
  });
  REQUIRE(direct.sizes == bySlices.sizes);
  for (std::size_t k = 0; k < direct.size(); ++k) {
    CHECK(std::fabs(direct.value(k).real - bySlices.value(k).real) < 1e-12);
    CHECK(direct.bound(k) < 1e-4);
  }
}

TEST_CASE("a product's bound admits cut sums, and seldom a missing or doubled term") {
  const DataType type = GENERATE(DataType::Float8E4M3, DataType::Float16, bf16, f32);
  const bool tf32 = type == f32 && GENERATE(false, true);
  CAPTURE(type, tf32);
  constexpr int size = 12;
  constexpr int depth = 384;
  const HostArgument a = drawn({size, depth}, type, 3);
  const HostArgument b = drawn({size, depth}, type, 4);
  const Expected expected = resultOf(
      type, a, b, [&](X x, X w) { return linear(x, w, {.allowTf32 = tf32, .resultType = f32}); });
  const auto cut = [](double x, double beside, int bits) {
    const double step = std::ldexp(1.0, std::ilogb(std::fmax(std::fabs(beside), 1e-30)) - bits);
    return std::trunc(x / step) * step;
  };
  int caught = 0;
  for (int element = 0; element < size * size; ++element) {
    const auto term = [&](int k) {
      const double x = a.values[element / size * depth + k].real;
      const double y = b.values[element % size * depth + k].real;
      return tf32 ? cut(x, x, 10) * cut(y, y, 10) : x * y;
    };
    double total = 0;
    double run = 0;
    for (int k = 0; k < depth; ++k) {
      run +=
          cut(term(k), std::fmax(std::fabs(run), std::fabs(term(k))), sizeOf(type) == 1 ? 13 : 24);
      if (k % 128 == 127) total += std::exchange(run, 0);
    }
    CHECK(expected.matches(element, total));
    caught +=
        !expected.matches(element, total - term(5)) && !expected.matches(element, total + term(5));
  }
  CHECK(caught > size * size * (sizeOf(type) == 1 || tf32 ? 0.3 : 0.9));
}

TEST_CASE("a factor is rounded to its type, and a result perhaps") {
  const HostArgument a = given({1}, {256});
  const HostArgument one = given({1}, {1});
  const Expected factor = resultOf(bf16, a, one, [](X x, X y) { return matmul(x + 1, y) - x; });
  CHECK(exactValues(factor) == Reals{0});
  const Expected result = resultOf(bf16, given({2}, {256, 1}), given({2}, {1, 1}),
                                   [](X x, X y) { return matmul(x, y) - 256; });
  CHECK(result.matches(0, 0.0));
  CHECK(result.matches(0, 1.0));
  CHECK_FALSE(result.matches(0, 2.0));
}

TEST_CASE("infinities and NaN pass through a product") {
  constexpr double huge = std::numeric_limits<double>::infinity();
  const Expected result = resultOf(f32, given({3, 2}, {huge, 1, huge, -huge, 1, 2}),
                                   given({2, 2}, {2, 0, 1, 1}), product);
  CHECK(result.value(0).real == huge);
  CHECK_FALSE(result.matches(0, 1e38));
  for (const int element : {1, 2, 3}) CHECK(std::isnan(result.value(element).real));
  CHECK(result.bound(4) == 0);
}

}  // namespace
}  // namespace sinter::test
