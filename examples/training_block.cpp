// Bias, dropout, residual and layer norm, forward and backward: scheduled by hand, tuned over the
// schedules' own parameters, and checked. training_block.hpp has the fusions and the schedules.
#include "training_block.hpp"

#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

namespace {

/// Tunes and checks one pass, and returns its outputs.
std::vector<Tensor> runPass(const Fusion& fusion, bool isForward,
                            const std::vector<Argument>& arguments, Device device) {
  CompileOptions options = training::byHand(isForward, Tuning::On);
  options.tuningOptions = {.file = "",
                           .onReport = [](const TuningReport& report) { std::cout << report; }};
  const Executable pass = compile(fusion, device, options);
  const harness::Report report = harness::validate(fusion, arguments, pass);
  std::cout << (isForward ? "forward: " : "backward: ") << report << "\n\n";
  if (!report) throw std::runtime_error("the hand schedule gives wrong values");
  return pass(arguments);
}

}  // namespace

int main() try {
  const Device device = Device::preferred();
  const std::int64_t rows = device.isEmulator() ? 11 : 1500;
  const std::int64_t width = 512;
  constexpr double rate = 0.1;
  std::uint64_t draws = 0;
  const auto random = [&](const Shape& sizes) {
    return Tensor::randn(device, training::type, sizes, ++draws);
  };
  const Tensor gain = random({width});
  const Tensor seed = Tensor::fromHost(device, DataType::Int64, {}, {2024});

  const std::vector<Tensor> saved = runPass(
      training::defineForward(width, rate), true,
      {random({rows, width}), random({width}), random({rows, width}), gain, random({width}), seed},
      device);
  const std::vector<Tensor> gradients =
      runPass(training::defineBackward(width, rate), false,
              {random({rows, width}), saved[1], saved[2], saved[3], gain, seed}, device);
  std::cout << "the gradient of the bias: " << gradients[2].asStrided({6}, {1}) << "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
