// Lesson 8. A matrix product on tensor cores: a tile for each block, each warp and each
// instruction. The schedule is in tiled_matmul.hpp. With a size, as in `example_08_tensor_cores
// 4096`, it also times a product of two square matrices.
#include <chrono>
#include <iostream>
#include <sinter/harness.hpp>
#include <string>

#include "tiled_matmul.hpp"

using namespace sinter;

namespace {

std::vector<Argument> operands(Device device, std::int64_t m, std::int64_t n, std::int64_t k) {
  return {Tensor::randn(device, DataType::BFloat16, {m, k}, 1),
          Tensor::randn(device, DataType::BFloat16, {k, n}, 2)};
}

void time(Device device, std::int64_t size) {
  const lessons::Product product(size, size, size);
  lessons::scheduleTiled(product);
  const Executable executable = compile(product.fusion, device);
  const std::vector<Argument> arguments = operands(device, size, size, size);
  const std::vector<Tensor> outputs = executable(arguments);
  device.synchronize();

  const int calls = device.isEmulator() ? 1 : 50;
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) executable.runInto(arguments, outputs);
  device.synchronize();
  const std::chrono::duration<double, std::micro> all = std::chrono::steady_clock::now() - start;
  const double each = all.count() / calls;
  const auto side = static_cast<double>(size);
  std::cout << "time: " << each << " us, " << 2 * side * side * side / each / 1e6 << " TFLOPS\n";
}

}  // namespace

int main(int count, char** words) try {
  const lessons::Product product;
  lessons::scheduleTiled(product);

  // No size is a multiple of its tile.
  const Device device = Device::preferred();
  const std::vector<Argument> arguments = operands(device, 70, 136, 200);
  const harness::Report report = harness::validate(product.fusion, arguments, device);
  std::cout << product.total << "\non " << device.name() << ": " << report << "\n";
  if (report && count > 1) time(device, std::stoll(words[1]));
  return report ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
