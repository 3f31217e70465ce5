#include <sinter/sinter.hpp>
// The first header is enough for this file. The others must be as quiet, and as free of clashes.
#include <sinter/harness.hpp>
#include <sinter/tunable.hpp>

static_assert(SINTER_VERSION >= 100);

int main() {
  using namespace sinter;
  Fusion fusion;
  fusion.output(fusion.input("x", DataType::Float32, {dynamic}) * 2 + 1);

  const Device device = Device::preferred();
  const Tensor x = Tensor::fromHost(device, DataType::Float32, {3}, {1, 2, 3});
  // However sinter got into this program, the tuner's worker must find it.
  int workers = 0;
  CompileOptions options;
  options.tuning = Tuning::On;
  options.tuningOptions.file = "";
  options.tuningOptions.onReport = [&](const TuningReport& report) {
    if (report.notes.empty()) workers += report.workers;
  };
  const std::vector<Tensor> outputs = compile(fusion, device, options)({x});
  return outputs.at(0).toHost<int>() == std::vector<int>{3, 5, 7} && workers == 1 ? 0 : 1;
}
