#include "matmul/cases.hpp"

namespace sinter::test {
namespace {

/// A case with an input `x` of `rows` by 72, whose products are 88 wide.
struct Layer : FusionCase {
  explicit Layer(std::int64_t rows = 80) : rows(rows), x(random("x", {rows, 72}, bf16)) {}

  TensorView product(const std::string& weight = "weight", std::int64_t columns = 88) {
    return linear(x, random(weight, {columns, 72}, bf16));
  }

  std::int64_t rows;
  TensorView x;
};

std::vector<std::int64_t> rowCounts() { return some<std::int64_t>({80}, {3, 131}); }

TEST_CASE("a bias and a GELU join the product's kernel") {
  FusionCase c;
  const TensorView x = c.random("x", {2, 40, 72}, bf16);
  const TensorView weight = c.random("weight", {88, 72}, bf16);
  c.fusion.output(geluTanh(linear(x, weight, c.random("bias", {88}, bf16))));
  checkOneKernel(c);
}

TEST_CASE("an epilogue takes broadcast and full-size operands, and has several outputs") {
  Layer c(GENERATE(from_range(rowCounts())));
  const TensorView sums = c.product();
  const TensorView scaled = sums * c.random("rows", {c.rows, 1});
  const TensorView y = scaled + transpose(c.random("residual", {88, c.rows}, bf16), 0, 1);
  c.fusion.output(sums);
  c.fusion.output(y);
  c.fusion.output(where(iotaLike(y, 0) > iotaLike(y, 1), cast(y, f16), 0));
  checkOneKernel(c);
}

TEST_CASE("views of a product are stored from its kernel") {
  const int view = GENERATE(from_range(some<int>({0}, {1, 2})));
  CAPTURE(view);
  Layer c;
  const TensorView y = c.product();
  if (view == 0) c.fusion.output(contiguous(permute(reshape(y, {2, 40, 11, 8}), {0, 2, 1, 3})));
  if (view == 1) c.fusion.output(contiguous(relu(transpose(y, 0, 1))));
  if (view == 2) c.fusion.output(reshape(y, {-1}) + c.random("flat", {80 * 88}, bf16));
  checkOneKernel(c);
}

TEST_CASE("what cannot join a product's kernel is still right") {
  const int use = GENERATE(from_range(some<int>({0}, {1, 2, 3})));
  CAPTURE(use);
  Layer c(88);
  const TensorView y = c.product();
  const std::vector<TensorView> halves = chunk(y, 2, -1);
  if (use == 0) c.fusion.output(y + transpose(y, 0, 1));
  if (use == 1) c.fusion.output(silu(halves[0]) * halves[1]);
  if (use == 2) c.fusion.output(matmul(softmax(y / 8, -1), c.x));
  if (use == 3) c.fusion.output(unsqueeze(y, 0) * c.random("more", {3, 1, 1}, bf16));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("casts and the scaling of Int8 weights join the product's kernel") {
  const std::int64_t rows = GENERATE(from_range(some<std::int64_t>({3}, {80})));
  FusionCase c;
  const TensorView x = cast(c.random("x", {rows, 144}), bf16);
  const TensorView weight = cast(c.random("weight", {88, 144}, DataType::Int8), bf16);
  c.fusion.output(linear(x, weight * c.random("scales", {88, 1}, bf16)));
  checkOneKernel(c);
}

TEST_CASE("a gated MLP is one kernel") {
  Layer c(GENERATE(from_range(rowCounts())));
  const TensorView gate = silu(c.product("gate"));
  c.fusion.output(gate * c.product("up"));
  checkOneKernel(c);
  if (isThorough()) checkEveryCandidate(c);
}

TEST_CASE("products write their slices of a cat") {
  const std::int64_t width = GENERATE(from_range(some<std::int64_t>({88}, {40, 13})));
  Layer c;
  const TensorView first = relu(c.product("first", width));
  c.fusion.output(cat({first, c.product("second")}, -1));
  const Plan plan = c.plan();
  INFO(plan);
  CHECK(plan.intermediateBytes == 0);
  CHECK((kernelsOf(plan) == "matmul" || kernelsOf(plan) == "matmul+matmul"));
  CHECK_THAT(c.fusion, c.matchesReference());
  if (isThorough()) checkEveryCandidate(c);
}

TEST_CASE("a product updates a residual in place") {
  Layer c;
  const TensorView residual = c.random("residual", {80, 88}, bf16);
  c.fusion.update(residual, residual + c.product());
  checkOneKernel(c);
}

TEST_CASE("a product that overwrites a factor reads its old contents") {
  FusionCase c;
  const TensorView x = c.random("x", {40, 272}, bf16);
  c.fusion.update(x, linear(x, c.random("weight", {272, 272}, bf16)));
  CHECK(c.plan().intermediateBytes > 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("an output may be, or overlap, a factor") {
  const std::int64_t shift = GENERATE(from_range(some<std::int64_t>({0}, {272 * 8})));
  const Tensor memory = Tensor::randn(Device::preferred(), bf16, {2, 144, 272});
  FusionCase c;
  const TensorView x = c.add("x", memory.asStrided({144, 272}, {272, 1}));
  c.fusion.output(linear(x, c.random("weight", {272, 272}, bf16)));
  const Executable executable = compile(c.fusion, Device::preferred());
  const std::vector<float> apart = executable(c.arguments)[0].toHost<float>();
  const Tensor output = memory.asStrided({144, 272}, {272, 1}, shift);
  executable.runInto(c.arguments, {output});
  CHECK((output.toHost<float>() == apart));
}

TEST_CASE("a product leaves the gaps of a strided output alone") {
  const std::int64_t width = GENERATE(from_range(some<std::int64_t>({84}, {88, 5})));
  Layer c;
  c.fusion.output(c.product("weight", width));
  const Executable executable = compile(c.fusion, Device::preferred());
  const Tensor memory = filled(bf16, {81, 96}, 7);
  executable.runInto(c.arguments, {memory.asStrided({80, width}, {96, 1})});
  Reals expected(81 * 96, 7);
  const Reals dense = executable(c.arguments)[0].toHost<double>();
  for (std::size_t k = 0; k < dense.size(); ++k) expected[k / width * 96 + k % width] = dense[k];
  CHECK((memory.toHost<double>() == expected));
}

TEST_CASE("the fusions of a transformer at full size have no copy") {
  const Target target = GENERATE(Target::h100(), Target::a100());
  const auto planOf = [&](const auto& define) {
    FusionCase c;
    const TensorView x = c.declare("x", {bf16, {8, 2048, 1024}});
    const auto weight = [&](const char* name) { return c.declare(name, {bf16, {4096, 1024}}); };
    const TensorView first = linear(x, weight("first"));
    c.fusion.output(define(first, linear(x, weight("second"))));
    const Plan plan = makePlan(c.fusion, c.specs, target);
    CHECK(plan.intermediateBytes == 0);
    return kernelsOf(plan);
  };
  CHECK(planOf([](X first, X) { return geluTanh(first + 1); }) == "matmul");
  CHECK(planOf([](X gate, X up) { return silu(gate) * up; }) == "matmul");
  CHECK_THAT(planOf([](X a, X b) { return cat({relu(a), b}, -1); }), !has("pointwise"));
}

}  // namespace
}  // namespace sinter::test
