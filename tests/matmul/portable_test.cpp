// The Mma, Fma and Rows kernels, which take what tile copies cannot.
#include <limits>

#include "sinter/schedulers/trial.hpp"
#include "support/fusion_case.hpp"

namespace sinter::test {
namespace {

using enum MatmulKernel;
using detail::Trial;

constexpr DataType f16 = DataType::Float16;
constexpr DataType f64 = DataType::Float64;

/// How an operand lies in memory.
enum Form : unsigned { AlongDepth = 0, AlongRows = 1, Odd = 2 };

/// [rows, depth], whose lines are padded to 16 bytes unless it is odd. The padding holds NaNs.
Tensor factor(DataType type, int rows, int depth, unsigned form, int seed) {
  const bool alongRows = (form & AlongRows) != 0;
  const int offset = (form & Odd) != 0 ? 1 : 0;
  const int pitch = ((alongRows ? rows : depth) + 15) / 16 * 16 + offset;
  const Shape strides = alongRows ? Shape{1, pitch} : Shape{pitch, 1};
  const int span = (alongRows ? depth : rows) * pitch + offset;
  const auto drawn = Tensor::randn(Device::emulator(), type, {span}, seed).toHost<double>();
  std::vector<double> values(span, std::numeric_limits<double>::quiet_NaN());
  for (int i = 0; i < rows * depth; ++i) {
    values[offset + i / depth * strides[0] + i % depth * strides[1]] = drawn[i];
  }
  return Tensor::fromHost(Device::preferred(), type, {span}, values)
      .asStrided({rows, depth}, strides, offset);
}

struct Linear : FusionCase {
  Linear(DataType type, int rows, int columns, int depth, unsigned left = AlongDepth,
         unsigned right = AlongDepth, const MatmulOptions& options = {})
      : x(add("x", factor(type, rows, depth, left, 1))),
        y(linear(x, add("w", factor(type, columns, depth, right, 2)), options)) {}

  TensorView x, y;
};

/// Checks the values, and that NVRTC takes the kernel for sm_80.
void check(FusionCase& c, const TensorView& result, const MatmulParams& params) {
  INFO(params);
  c.fusion.output(result);
  scheduleMatmul(result, params);
  const Plan plan = makePlan(c.fusion, c.specs, Target::a100());
  CHECK(plan.kernels.size() == 1);
  CHECK(harness::compilesWithNvrtc(plan, Target::a100()));
  CHECK_THAT(c.fusion, c.matchesReference());
}

std::string choiceFor(const FusionCase& c) {
  const Plan plan = makePlan(c.fusion, c.specs, Target::a100());
  return plan.kernels.back().parameters;
}

TEST_CASE("portable tiles take each layout, with ragged edges") {
  for (const unsigned form : {0U, 1U, 2U, 3U}) {
    INFO("form " << form);
    Linear narrow(form < 2 ? bf16 : f16, 37, 43, 67, form, form ^ 1U);
    check(narrow, narrow.y, {Mma, 32, 32, 32, 3});
    Linear wide(form < 2 ? f32 : f64, 37, 43, 19, form, form ^ 1U);
    check(wide, wide.y, {Fma, 32, 32});
    if (form > 1) continue;
    Linear doubles(f64, 37, 43, 19, form, form ^ 1U);
    check(doubles, doubles.y, {Mma, 32, 64});
  }
}

TEST_CASE("portable tiles of the largest sizes") {
  Linear direct(bf16, 131, 136, 72, AlongRows, AlongRows);
  check(direct, direct.y, {Mma, 128, 256});
  Linear hooked(f16, 131, 67, 40, Odd);
  check(hooked, hooked.y, {Mma, 128, 128});
  Linear exact(f32, 131, 72, 20, AlongDepth, AlongRows);
  check(exact, exact.y, {Fma, 128, 128});
}

TEST_CASE("portable kernels take TF32, Float8, and narrow floats without tensor cores") {
  Linear tf32(f32, 19, 23, 29, AlongRows, AlongDepth, {.allowTf32 = true});
  check(tf32, tf32.y, {Mma, 32, 16});
  Linear plain(bf16, 19, 23, 29);
  check(plain, plain.y, {Fma, 16, 16});
  for (const MatmulKernel kernel : {Mma, Rows}) {
    FusionCase c;
    const TensorView a = c.add("a", factor(DataType::Float8E4M3, 11, 149, AlongDepth, 1));
    const TensorView b = c.add("b", factor(DataType::Float8E5M2, 23, 149, AlongDepth, 2));
    check(c, linear(a, b), {kernel, 16, 16});
  }
}

TEST_CASE("a portable kernel's prologue leaves the terms past the end at zero") {
  FusionCase c;
  const TensorView a = c.add("a", factor(f16, 33, 37, Odd, 1));
  const TensorView b = c.add("b", factor(f16, 19, 37, AlongRows, 2));
  check(c, linear(a + 1, b + 1), {Mma, 64, 32});
}

TEST_CASE("portable kernels split the terms, and run the epilogue once") {
  for (const MatmulParams& params :
       {MatmulParams{.kernel = Mma, .tileRows = 16, .tileColumns = 16, .splitK = 3},
        {.kernel = Fma, .tileRows = 32, .tileColumns = 16, .swap = true, .splitK = 64},
        {.kernel = Rows, .tileColumns = 16, .stages = 2, .splitK = 2}}) {
    Linear c(params.kernel == Fma ? f64 : bf16, 13, 19, 401);
    check(c, relu(c.y + c.random("bias", {19}, c.y.dtype())), params);
    const Executable executable = compile(c.fusion, Device::preferred());
    const auto first = executable(c.arguments)[0].toHost<double>();
    CHECK(executable(c.arguments)[0].toHost<double>() == first);
  }
}

TEST_CASE("portable kernels take batches and pairs") {
  for (const MatmulKernel kernel : {Mma, Fma, Rows}) {
    const DataType type = kernel == Fma ? f32 : bf16;
    FusionCase batched;
    const TensorView a = batched.random("a", {2, 1, 5, 24}, type);
    check(batched, matmul(a, batched.random("b", {3, 24, 8}, type)), {kernel, 16, 16});
    Linear gated(type, 7, 37, 139);
    const TensorView up =
        gated.add("up", factor(type, 37, 139, kernel == Rows ? Odd : AlongRows, 3));
    check(gated, silu(gated.y) * linear(gated.x, up),
          {.kernel = kernel, .tileRows = 16, .tileColumns = 32, .splitK = 2});
  }
}

TEST_CASE("a few rows stream their weights, and more dequantize them once") {
  for (const int rows : {1, 16, 131}) {
    FusionCase c;
    const TensorView x = c.random("x", {rows, 272}, bf16);
    const TensorView weights =
        cast(c.random("w", {37, 272}, DataType::Int8), bf16) * c.random("scale", {37, 1}, bf16);
    c.fusion.output(linear(x, weights));
    CHECK_THAT(choiceFor(c), has(rows <= 16 ? "kernel=Rows" : "kernel=Mma tileRows=256"));
    CHECK(c.plan().kernels.size() == 1);
    CHECK_THAT(c.fusion, c.matchesReference());
  }
  Linear exact(f32, 3, 41, 263, Odd);
  check(exact, exact.y, {.kernel = Rows, .tileColumns = 32});
  Linear vector(f64, 41, 1, 263);
  vector.fusion.output(vector.y);
  CHECK_THAT(choiceFor(vector), has("kernel=Rows") && has("swap=true"));
  CHECK_THAT(vector.fusion, vector.matchesReference());
}

TEST_CASE("portable convolutions gather either layout") {
  const Conv2dOptions options = {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}};
  for (const MatmulKernel kernel : {Mma, Fma}) {
    const DataType type = kernel == Fma ? f32 : bf16;
    FusionCase planar;
    const TensorView x = planar.random("x", {2, 3, 7, 8}, type);
    check(planar, relu(conv2d(x, planar.random("w", {19, 3, 2, 3}, type), options)),
          {kernel, 32, 16});
    FusionCase last;
    const TensorView image = last.add("x", strided({2, 11, 5, 7}, {560, 1, 112, 16}, 0, type));
    const TensorView filter = last.add("w", strided({16, 11, 3, 3}, {144, 1, 48, 16}, 0, type));
    check(last, conv2d(image, filter, options),
          {.kernel = kernel, .tileRows = 32, .tileColumns = 16, .splitK = 2});
  }
}

TEST_CASE("portable kernels take sizes of 0 and 1") {
  for (const auto& [rows, columns, depth] : {std::tuple(1, 1, 1),
                                             {1, 17, 3},
                                             {17, 1, 3},
                                             {17, 19, 1},
                                             {0, 3, 3},
                                             {3, 0, 3},
                                             {3, 3, 0}}) {
    INFO(rows << "x" << columns << "x" << depth);
    FusionCase c;
    const DataType type = rows == 17 ? bf16 : f32;
    const TensorView a = c.random("a", {rows, depth}, type);
    c.fusion.output(matmul(a, c.random("b", {depth, columns}, type)));
    CHECK_THAT(c.fusion, c.matchesReference());
  }
}

TEST_CASE("every portable candidate is right") {
  for (const bool few : {true, false}) {
    Linear c(few ? bf16 : f32, few ? 5 : 67, few ? 19 : 71, few ? 521 : 17, Odd);
    c.fusion.output(c.y);
    int listed = 1;
    for (int place = 0; place < listed; ++place) {
      const Trial trial(place);
      INFO("candidate " << place);
      CHECK_THAT(c.fusion, c.matchesReference());
      listed = trial.listed();
    }
    CHECK(listed > 3);
  }
}

TEST_CASE("parameters that do not suit a portable kernel are refused with the cause") {
  const auto refusalOf = [](const MatmulParams& params) {
    Linear c(f32, 17, 8, 8);
    c.fusion.output(c.y);
    scheduleMatmul(c.y, params);
    return messageOf<ScheduleError>([&] { c.plan(); });
  };
  CHECK_THAT(refusalOf({Mma}), has("tensor cores do not multiply Float32"));
  CHECK_THAT(refusalOf({Rows}), has("at most 16 rows"));
  CHECK_THAT(refusalOf({Fma, 48}), has("powers of two"));
  CHECK_THAT(refusalOf({Fma, 256, 256}), has("registers"));
  CHECK_THAT(refusalOf({Fma, 128, 128, 4}), has("tileDepth must be at least 8"));
  CHECK_THAT(refusalOf({Fma, 128, 128, 128, 8}), has("bytes of shared memory"));
  CHECK_THAT(refusalOf({.kernel = Fma, .splitK = 0}), has("splitK"));
}

}  // namespace
}  // namespace sinter::test
