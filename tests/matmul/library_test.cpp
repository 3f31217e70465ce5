#include "matmul/cases.hpp"
#include "sinter/cuda/cublas_lt.hpp"
#include "support/streams.hpp"

namespace sinter::test {
namespace {

void outputByLibrary(FusionCase& c, const TensorView& result) {
  scheduleMatmul(result, {.kernel = MatmulKernel::CublasLt});
  c.fusion.output(result);
}

/// Checks the plan, and where the library can run, the values.
void checkByLibrary(FusionCase& c, const TensorView& result, const std::string& kernels) {
  outputByLibrary(c, result);
  CHECK(kernelsOf(c.plan()) == kernels);
  if (Device::preferred().isEmulator() || detail::cuda::cublasLtAbsence()) return;
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("cuBLASLt takes all layouts and types") {
  const DataType type = GENERATE(bf16, f16, f32, f64, e4m3);
  const int layout = sizeOf(type) == 1 ? 1 : GENERATE(0, 1, 2, 3);
  CAPTURE(type, layout);
  FusionCase c;
  const TensorView a = c.add("a", randomLaidOut(type, {48, 160}, layout % 2, 1));
  checkByLibrary(c, matmul(a, c.add("b", randomLaidOut(type, {160, 80}, layout / 2, 2))),
                 "cuBLASLt");
}

TEST_CASE("cuBLASLt takes batches, single rows and transposed results") {
  FusionCase c;
  SECTION("a batch") {
    const TensorView a = c.random("a", {2, 3, 20, 64}, bf16);
    checkByLibrary(c, matmul(a, c.random("b", {2, 3, 64, 24}, bf16)), "cuBLASLt");
  }
  SECTION("a broadcast") {
    const TensorView a = c.random("a", {20, 64});
    checkByLibrary(c, matmul(a, c.random("b", {3, 64, 24}), {.allowTf32 = true}), "cuBLASLt");
  }
  SECTION("a row") {
    const TensorView x = c.random("x", {4096}, f16);
    checkByLibrary(c, linear(x, c.random("weight", {13, 4096}, f16)), "cuBLASLt");
  }
  SECTION("a transpose") {
    const TensorView x = c.random("x", {21, 64}, f16);
    const TensorView y = linear(x, c.random("weight", {13, 64}, f16));
    checkByLibrary(c, contiguous(transpose(y, 0, 1)), "cuBLASLt");
  }
}

TEST_CASE("beside cuBLASLt, prologues and epilogues are kernels of their own") {
  FusionCase c;
  const TensorView x = c.random("x", {40, 64}, bf16);
  const TensorView weight = c.random("weight", {24, 64}, bf16);
  SECTION("a bias") {
    checkByLibrary(c, relu(linear(x + 1, weight, c.random("bias", {24}, bf16))),
                   "pointwise+cuBLASLt+pointwise");
  }
  SECTION("a gate") {
    const TensorView gate = silu(linear(x, weight));
    checkByLibrary(c, gate * linear(x, c.random("up", {24, 64}, bf16)),
                   "cuBLASLt+cuBLASLt+pointwise");
  }
}

TEST_CASE("cuBLASLt writes into the slices of a cat") {
  FusionCase c;
  const TensorView x = c.random("x", {40, 64}, bf16);
  const std::int64_t width = GENERATE(24, 13);
  const TensorView first = linear(x, c.random("first", {width, 64}, bf16));
  checkByLibrary(c, cat({first, linear(x, c.random("second", {24, 64}, bf16))}, -1),
                 "cuBLASLt+cuBLASLt");
  CHECK(c.plan().intermediateBytes == 0);
}

TEST_CASE("a first call of cuBLASLt can be captured") {
  const Device device = Device::preferred();
  SKIP_WITHOUT_GPU(device);
  FusionCase c;
  const TensorView x = c.add("x", filled(bf16, {64, 32768}, 1));
  outputByLibrary(c, linear(x, x));
  const Executable executable = compile(c.fusion, device);
  if (detail::cuda::cublasLtAbsence()) {
    CHECK_THAT(messageOf<DeviceError>([&] { executable(c.arguments); }), has("libcublasLt"));
    return;
  }
  const Tensor output = poisoned(c.plan().outputs[0]);
  const OwnedStream stream(device);
  const Graph graph(device, stream, [&] { executable.runInto(c.arguments, {output}, stream); });
  graph.launch(stream);
  device.synchronize(stream);
  CHECK(output.toHost<double>() == Reals(64 * 64, 32768));
}

TEST_CASE("cuBLASLt is never the automatic choice, and is listed only where it can run") {
  FusionCase c;
  const TensorView x = c.declare("x", {bf16, {4096, 4096}});
  c.fusion.output(linear(x, x));
  const auto isLastCandidate = [&](Device device) {
    const detail::Trial last(1000);
    return kernelsOf(makePlan(c.fusion, c.specs, device.target())) == "cuBLASLt";
  };
  const Device device = Device::preferred();
  CHECK(kernelsOf(c.plan()) == "matmul");
  CHECK_FALSE(isLastCandidate(Device::emulator()));
  CHECK(isLastCandidate(device) == (!device.isEmulator() && !detail::cuda::cublasLtAbsence()));
}

TEST_CASE("what cuBLASLt cannot take is refused") {
  FusionCase c;
  const TensorView x = c.random("x", {2, 8, 8, 8}, bf16);
  const auto refusal = [&](const TensorView& result) {
    outputByLibrary(c, result);
    return messageOf<ScheduleError>(
        [&] { makePlan(c.fusion, c.specs, Device::emulator().target()); });
  };
  SECTION("the emulator") { CHECK_THAT(refusal(matmul(x, x)), has("the emulator cannot run")); }
  SECTION("a convolution") { CHECK_THAT(refusal(conv2d(x, x)), has("no convolutions")); }
  SECTION("a type") {
    CHECK_THAT(refusal(matmul(x, x, {.resultType = f16})), has("no Float16 result of BFloat16"));
  }
  SECTION("batches") {
    CHECK_THAT(refusal(matmul(x, c.random("b", {8, 8, 8}, bf16))), has("a single stride"));
  }
}

}  // namespace
}  // namespace sinter::test
