#include "fixtures.hpp"

namespace sinter::test::products {

/// Tensor cores have many candidates, which the emulator would take long over.
DataType type() {
  return Device::preferred().isEmulator() ? DataType::Float32 : DataType::BFloat16;
}

Tensor channelsLast(const Shape& sizes) {
  const std::int64_t pixel = sizes[1];
  return Tensor::randn(Device::preferred(), type(), sizes)
      .asStrided(sizes, {sizes[2] * sizes[3] * pixel, 1, sizes[3] * pixel, pixel});
}

/// Each candidate must write just its own slice, and the winners need no kernel besides them.
void checkSlices(const Fusion& fusion, const std::vector<Argument>& arguments) {
  Tuned tuned;
  const Device device = Device::preferred();
  const Executable run = compile(fusion, device, tuned.options);
  CHECK(harness::validate(fusion, arguments, run).message == "");
  INFO(tuned.last());
  CHECK(tuned.last().measurements > 1);
  for (const KernelTuning& kernel : tuned.last().kernels) {
    for (const CandidateReport& one : kernel.candidates) CHECK(one.fate <= Fate::CannotLaunch);
  }
  const Plan plan =
      makePlan(fusion, {arguments.begin(), arguments.end()}, device.target(), tuned.options);
  CHECK(plan.kernels.size() <= 2);
  CHECK(plan.intermediateBytes == 0);
  CHECK(run.statistics().launches == std::ssize(plan.kernels));
}

TEST_CASE("tuned products write their slices of a cat") {
  const Device device = Device::preferred();
  const std::int64_t scale = device.isEmulator() ? 1 : 8;
  Fusion fusion;
  const auto product = [&](const std::string& x, const std::string& weight) {
    const TensorView rows = fusion.input(x, type(), {dynamic, 16 * scale});
    return linear(rows, fusion.input(weight, type(), {32 * scale, 16 * scale}));
  };
  const TensorView left = product("x", "v");
  fusion.output(cat({left, product("y", "w")}, 1));
  const auto matrix = [&](std::int64_t rows, int seed) {
    return Tensor::randn(device, type(), {rows * scale, 16 * scale}, seed);
  };
  checkSlices(fusion, {matrix(20, 0), matrix(32, 1), matrix(20, 2), matrix(32, 3)});
}

TEST_CASE("tuned convolutions write their slices of a cat") {
  const std::int64_t channels = Device::preferred().isEmulator() ? 8 : 64;
  Fusion fusion;
  const TensorView x = fusion.input("x", type(), {dynamic, channels, 5, 5});
  const TensorView v = fusion.input("v", type(), {channels, channels, 3, 3});
  const TensorView w = fusion.input("w", type(), {channels, channels, 1, 1});
  fusion.output(cat({conv2d(x, v, 1, 1), conv2d(x, w)}, 1));
  checkSlices(fusion, {channelsLast({1, channels, 5, 5}), channelsLast({channels, channels, 3, 3}),
                       channelsLast({channels, channels, 1, 1})});
}

}  // namespace sinter::test::products
