#include "matmul/cases.hpp"

namespace sinter::test {
namespace {

/// A Float16 matrix with an odd stride, in memory that is otherwise full of NaN.
template <class Value>
Tensor amongNan(const Shape& sizes, int innermost, Value value) {
  const Shape strides = stridesOf(sizes, innermost, 3 + sizes[innermost] % 2);
  Reals memory((sizes[0] + 5) * (sizes[1] + 5), std::numeric_limits<double>::quiet_NaN());
  for (int row = 0; row < sizes[0]; ++row) {
    for (int column = 0; column < sizes[1]; ++column) {
      memory[3 + row * strides[0] + column * strides[1]] = value(row, column);
    }
  }
  return Tensor::fromHost(Device::preferred(), f16, {std::ssize(memory)}, memory)
      .asStrided(sizes, strides, 3);
}

TEST_CASE("extents that fit no tile meet only zeros past their ends") {
  struct Form {
    int depth, leftInnermost, rightInnermost, added;
  };
  const auto [depth, leftInnermost, rightInnermost, added] = GENERATE(from_range(
      some<Form>({{37, 1, 1, 1}, {0, 1, 1, 1}},
                 {{37, 1, 1, 0}, {37, 0, 1, 0}, {37, 1, 0, 0}, {37, 0, 0, 1}, {1, 1, 1, 0}})));
  CAPTURE(depth, leftInnermost, rightInnermost, added);
  FusionCase c;
  const TensorView a =
      c.add("a", amongNan({33, depth}, leftInnermost, [](int i, int) { return i % 4 + 1; }));
  const TensorView b =
      c.add("b", amongNan({depth, 19}, rightInnermost, [](int, int j) { return j % 3 + 1; }));
  c.fusion.output(added == 0 ? matmul(a, b) : matmul(a + 1, b + 1));
  Reals expected;
  for (int k = 0; k < 33 * 19; ++k) {
    expected.push_back(depth * (k / 19 % 4 + 1 + added) * (k % 19 % 3 + 1 + added));
  }
  CHECK(c.run()[0].toHost<double>() == expected);
  if (isThorough()) checkEveryCandidate(c);
}

TEST_CASE("scales and a bias all stay under an activation") {
  const auto given = [](const Shape& sizes, const Reals& values) {
    return Tensor::fromHost(Device::preferred(), f32, sizes, values);
  };
  FusionCase c;
  const TensorView a = c.add("a", given({2, 2}, {1, 2, 3, 4}));
  const TensorView b = c.add("b", given({2, 2}, {1, -1, 2, -2}));
  c.fusion.output(relu(0.5 * matmul(a, b) + 0.25 * c.add("bias", given({2}, {4, 8}))));
  CHECK(c.run()[0].toHost<double>() == Reals{3.5, 0, 6.5, 0});
}

TEST_CASE("an epilogue runs once, on the whole sum") {
  FusionCase c;
  const TensorView p = c.add("p", filled(f16, {16, 8192}, 1));
  c.fusion.output(relu(matmul(p, c.add("r", filled(f16, {8192, 16}, 1))) - 8000));
  const std::array<std::int64_t, 3> grid = c.plan().kernels.at(0).grid;
  CHECK(grid[0] * grid[1] * grid[2] > 1);
  CHECK(c.run()[0].toHost<double>() == Reals(256, 192));
  if (isThorough()) checkEveryCandidate(c);
}

TEST_CASE("a batch may exceed the grid's outer axes") {
  const auto ones = [](std::int64_t batch, auto make) {
    FusionCase c;
    const TensorView a = make(c, "a", Shape{batch, 16, 16});
    c.fusion.output(matmul(a, make(c, "b", Shape{batch, 16, 16})));
    return c;
  };
  const FusionCase planned = ones(70000, [](FusionCase& c, const char* name, const Shape& sizes) {
    return c.declare(name, {f16, sizes});
  });
  for (const Target& target : {Target::h100(), Target::a100()}) {
    const KernelPlan kernel = makePlan(planned.fusion, planned.specs, target).kernels.at(0);
    CHECK(std::max(kernel.grid[1], kernel.grid[2]) <= 65535);
  }
  const FusionCase run = ones(Device::preferred().isEmulator() ? 7 : 70000,
                              [](FusionCase& c, const char* name, const Shape& sizes) {
                                return c.add(name, filled(f16, sizes, 1));
                              });
  const std::vector<float> values = run.run()[0].toHost<float>();
  CHECK(std::ranges::count(values, 16.0F) == std::ssize(values));
}

}  // namespace
}  // namespace sinter::test
