// Bias and GELU on bfloat16: defined, scheduled automatically and by hand, run, checked and timed.
#include <chrono>
#include <cstdint>
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

namespace {

Fusion defineBiasGelu(std::int64_t columns) {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::BFloat16, {dynamic, columns});
  const TensorView bias = fusion.input("bias", DataType::BFloat16, {columns});
  fusion.output(geluTanh(x + bias).setName("y"));
  return fusion;
}

void scheduleByHand(Fusion& fusion) {
  // Copies to and from registers, so that global memory is accessed in vectors.
  const TensorView x = fusion.inputs()[0].cacheAfter();
  const TensorView bias = fusion.inputs()[1].cacheAfter();
  const TensorView y = fusion.outputs()[0];
  y.cacheBefore();

  y.split(1, 8).split(1, 128).split(0, 2);  // [rows/2, 2, columns/1024, 128, 8]
  y.reorder({{1, 3}}).merge(0);             // [blocks, 128, 2, 8]
  propagateTransforms(y);
  y.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
  parallelizeAllLike(y);
  for (const TensorView& moved : {x, bias, y}) moved.parallelize(-1, ParallelType::Vectorize);
  y.parallelize(2, ParallelType::Unroll);
  inlineMost(fusion);
}

double microseconds(const Executable& executable, const std::vector<Argument>& arguments) {
  const Device device = executable.device();
  const int calls = device.isEmulator() ? 1 : 100;
  const std::vector<Tensor> outputs = executable(arguments);
  executable.runInto(arguments, outputs);
  device.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) executable.runInto(arguments, outputs);
  device.synchronize();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / calls;
}

}  // namespace

int main() try {
  const Device device = Device::preferred();
  const std::int64_t rows = device.isEmulator() ? 16 : 8192;
  const std::int64_t columns = device.isEmulator() ? 2048 : 8192;
  std::cout << "bias + GELU on " << rows << " x " << columns << " bfloat16, on " << device.name()
            << "\n";
  const Tensor x = Tensor::randn(device, DataType::BFloat16, {rows, columns}, 1);
  const Tensor bias = Tensor::randn(device, DataType::BFloat16, {columns}, 2);
  // The reference evaluator runs on the host, so it checks the first rows only.
  const Tensor firstRows = x.asStrided({device.isEmulator() ? rows : 128, columns}, x.strides());

  bool ok = true;
  for (const bool byHand : {false, true}) {
    Fusion fusion = defineBiasGelu(columns);
    if (byHand) scheduleByHand(fusion);
    std::cout << (byHand ? "\nBy hand: " : "\nAutomatically: ")
              << makePlan(fusion, {x, bias}, device.target());

    const Executable executable = compile(fusion, device);
    const harness::Report report = harness::validate(fusion, {firstRows, bias}, executable);
    const double time = microseconds(executable, {x, bias});
    const auto bytes = static_cast<double>(2 * (2 * x.numel() + bias.numel()));
    std::cout << "check: " << report << "\n"
              << "time: " << time << " us, " << bytes / time / 1e3 << " GB/s\n";
    ok = ok && report.ok;
  }
  return ok ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
