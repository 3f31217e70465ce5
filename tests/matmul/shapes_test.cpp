#include "matmul/cases.hpp"
#include "support/streams.hpp"

namespace sinter::test {
namespace {

/// One executable of `matmul`, for operands of any sizes and layouts.
class Product {
 public:
  Product(DataType type, int leftRank, int rightRank, const MatmulOptions& options = {})
      : type_(type), executable_(define(leftRank, rightRank, options)) {}

  void check(const Tensor& a, const Tensor& b) const {
    CAPTURE(type_, a.sizes(), a.strides(), b.sizes(), b.strides());
    const harness::Report report = harness::validate(fusion_, {a, b}, executable_);
    INFO(report.message);
    CHECK(report.ok);
  }
  /// `layout` has a bit for each factor that is stored transposed.
  void check(const Shape& left, const Shape& right, int layout = 2) const {
    const auto stored = [&](const Shape& sizes, int bit) {
      const bool turned = (layout & bit) != 0 && sizes.size() > 1;
      return randomLaidOut(type_, sizes, detail::length(sizes) - (turned ? 2 : 1), bit);
    };
    check(stored(left, 1), stored(right, 2));
  }

 private:
  Executable define(int leftRank, int rightRank, const MatmulOptions& options) {
    const TensorView a = fusion_.input("a", type_, std::vector<std::int64_t>(leftRank, dynamic));
    const TensorView b = fusion_.input("b", type_, std::vector<std::int64_t>(rightRank, dynamic));
    fusion_.output(matmul(a, b, options));
    return compile(fusion_, Device::preferred());
  }

  DataType type_;
  Fusion fusion_;
  Executable executable_;
};

TEST_CASE("a matmul is right in all four layouts") {
  const Product product(bf16, 2, 2);
  for (const int layout : some<int>({1, 2}, {0, 3})) {
    product.check({136, 200}, {200, 72}, layout);
    if (!isThorough()) continue;
    product.check({131, 67}, {67, 149}, layout);
    product.check({8, 264}, {264, 136}, layout);
    product.check({136, 264}, {264, 8}, layout);
  }
}

TEST_CASE("a matmul is right in every type") {
  const DataType type = GENERATE(from_range(some<DataType>({e4m3, f32}, {f16, f64})));
  const Product product(type, 2, 2);
  for (const int layout : some<int>({2}, {1})) {
    product.check({80, 272}, {272, 48}, layout);
    if (!isThorough()) continue;
    product.check({37, 131}, {131, 67}, layout);
    product.check({3, 400}, {400, 144}, layout);
  }
}

TEST_CASE("TF32 is used only on request") {
  const Tensor a = filled(f32, {64, 64}, 1 + 0x1p-12);
  const Tensor b = filled(f32, {64, 64}, 1);
  FusionCase exact;
  const TensorView left = exact.add("a", a);
  exact.fusion.output(linear(left, exact.add("b", b)));
  CHECK(exact.run()[0].toHost<double>() == Reals(64 * 64, 64 + 0x1p-6));
  const Product allowed(f32, 2, 2, {.allowTf32 = true});
  for (const int layout : some<int>({2}, {1})) allowed.check({72, 100}, {100, 136}, layout);
}

TEST_CASE("Float8 factors of both types are scaled by tensor, row and column") {
  const bool perRow = !isThorough() || GENERATE(true, false);
  FusionCase c;
  const TensorView a = c.random("a", {72, 400}, e4m3);
  const TensorView b = transpose(c.random("b", {80, 400}, DataType::Float8E5M2), 0, 1);
  const TensorView rows = c.random("rows", perRow ? Shape{72, 1} : Shape{});
  c.fusion.output(scaledMatmul(a, b, rows, c.random("columns", perRow ? Shape{80} : Shape{})));
  checkOneKernel(c);
}

TEST_CASE("Float8 sums keep small terms beside a large total") {
  // Hopper's own accumulator would drop each 1/32 beside 1024.
  constexpr int depth = 4096;
  Reals values(64 * depth, 1.0 / 32);
  for (int row = 0; row < 64; ++row) std::fill_n(values.begin() + row * depth, 4, 256);
  FusionCase c;
  const TensorView a = c.add("a", Tensor::fromHost(Device::preferred(), e4m3, {64, depth}, values));
  c.fusion.output(linear(a, c.add("b", filled(e4m3, {64, depth}, 1)), {.resultType = f32}));
  CHECK(std::ranges::min(c.run()[0].toHost<double>()) >= 1024 + (depth - 128) / 32.0);
}

TEST_CASE("M, N and K may be 0, 1 or prime") {
  const Product product(f16, 2, 2);
  const std::vector<std::array<std::int64_t, 3>> sizes = some<std::array<std::int64_t, 3>>(
      {{0, 8, 8}, {8, 0, 8}, {8, 8, 0}, {1, 1, 1}, {131, 67, 37}}, {{0, 0, 0},
                                                                    {1, 64, 64},
                                                                    {64, 1, 64},
                                                                    {64, 64, 1},
                                                                    {1, 1, 4099},
                                                                    {2, 3, 5},
                                                                    {17, 257, 64},
                                                                    {257, 17, 64},
                                                                    {13, 13, 1031},
                                                                    {127, 131, 8}});
  for (const auto [m, n, k] : sizes) product.check({m, k}, {k, n});
}

TEST_CASE("batches broadcast, and vectors are rows or columns") {
  const Product batched(bf16, 4, 3);
  batched.check({2, 1, 40, 72}, {3, 72, 24});
  Product(bf16, 3, 2).check({3, 23, 64}, {64, 40});
  if (!isThorough()) return;
  batched.check({2, 3, 40, 72}, {3, 72, 24}, 1);
  batched.check({2, 3, 17, 9}, {1, 9, 5});
  batched.check({0, 3, 17, 9}, {3, 9, 5});
  batched.check({5, 4, 1, 64}, {4, 64, 200}, 0);
  Product(bf16, 3, 2).check({3, 24, 64}, {64, 40}, 1);
  Product(bf16, 3, 2).check({3, 0, 64}, {64, 40});
  Product(bf16, 2, 3).check({24, 64}, {3, 64, 40});
  Product(f32, 1, 1).check({300}, {300});
  Product(bf16, 1, 3).check({64}, {3, 64, 40});
  Product(bf16, 3, 1).check({3, 40, 64}, {64});
}

TEST_CASE("factors may be misaligned, stepped, reversed or expanded") {
  const Product product(bf16, 2, 2);
  const Tensor plain = randomLaidOut(bf16, {64, 48}, 0);
  product.check(strided({40, 64}, {-64, 1}, 40 * 64 + 1, bf16), plain);
  if (!isThorough()) return;
  product.check(strided({40, 64}, {64, 1}, 1, bf16), plain);
  product.check(strided({40, 64}, {128, 2}, 0, bf16), plain);
  product.check(strided({40, 64}, {0, 1}, 0, bf16), plain);
  product.check(strided({40, 64}, {8, 0}, 0, bf16), plain);
  product.check(strided({40, 64}, {8, 1}, 0, bf16), plain);
  product.check(strided({40, 64}, {64, -1}, 64, bf16), plain);
}

TEST_CASE("every listed candidate is right, with the same bits on every run") {
  using Sizes = std::array<std::int64_t, 3>;
  const auto [m, n, k] = GENERATE(from_range(some<Sizes>(
      {{136, 72, 1096}}, {{300, 520, 200}, {5, 392, 2056}, {48, 1000, 1024}, {131, 67, 1031}})));
  CAPTURE(m, n, k);
  FusionCase c;
  const TensorView x = c.random("x", {m, k}, bf16);
  const TensorView weight = c.random("weight", {n, k}, bf16);
  c.fusion.output(relu(linear(x, weight, c.random("bias", {n}, bf16))));
  checkEveryCandidate(c);
}

TEST_CASE("every listed candidate is right over several waves of tiles") {
  SKIP_WITHOUT_GPU(Device::preferred());
  FusionCase c;
  const TensorView x = c.random("x", {1800, 1032}, bf16);
  c.fusion.output(linear(x, c.random("weight", {2568, 1032}, bf16)));
  checkEveryCandidate(c);
}

TEST_CASE("a product that divides K can be captured and replayed") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  FusionCase c;
  const TensorView x = c.random("x", {128, 16384}, bf16);
  c.fusion.output(linear(x, c.random("weight", {256, 16384}, bf16)));
  const Executable executable = compile(c.fusion, device);
  const Tensor output = poisoned(c.plan().outputs[0]);
  const OwnedStream stream(device);
  const Graph graph(device, stream, [&] { executable.runInto(c.arguments, {output}, stream); });
  for (int replay = 0; replay < 3; ++replay) graph.launch(stream);
  device.synchronize(stream);
  CHECK(output.toHost<float>() == executable(c.arguments)[0].toHost<float>());
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a product of over 2^31 elements has 64-bit indices") {
  const Target target = GENERATE(Target::h100(), Target::a100());
  const auto plan = [&](const Shape& left, const Shape& right) {
    FusionCase c;
    const TensorView x = c.declare("x", {bf16, left});
    const TensorView y = linear(x, c.declare("weight", {bf16, right}));
    c.fusion.output(y + c.declare("residual", {bf16, {left[0], right[0]}}));
    return makePlan(c.fusion, c.specs, target);
  };
  CHECK(plan({4096, 64}, {4096, 64}).kernels.at(0).indexBits == 32);
  const Plan wide = plan({70000, 64}, {40000, 64});
  CHECK(wide.kernels.at(0).indexBits == 64);
  if (isThorough()) CHECK(harness::compilesWithNvrtc(wide, target).ok);
}

TEST_CASE("offsets past 2^31 reach the right elements", "[huge]") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  constexpr std::int64_t rows = 70000;
  constexpr std::int64_t columns = 32768;
  FusionCase c;
  const TensorView x = c.random("x", {rows, 16}, bf16);
  c.fusion.output(linear(x, c.random("weight", {columns, 16}, bf16)));
  const Tensor whole = c.run()[0];
  c.arguments[0] = c.arguments[0].tensor()->asStrided({64, 16}, {16, 1}, (rows - 64) * 16);
  const Tensor last = whole.asStrided({64, columns}, {columns, 1}, (rows - 64) * columns);
  CHECK((last.toHost<float>() == c.run()[0].toHost<float>()));
}

}  // namespace
}  // namespace sinter::test
