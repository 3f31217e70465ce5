// Lesson 3. rFactor cuts a reduction into stages; the axes' parallel types choose how each is done.
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

namespace {

/// One block sums each row.
Fusion blockReduction() {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  const TensorView total = sum(x * x, {1}).setName("total");
  fusion.output(total);

  total.split(1, 128);  // [rows, r(columns/128), r128]
  // `partial` reduces axis 1 within each thread, and leaves `total` as [rows, r128].
  const TensorView partial = total.rFactor({1}).setName("partial");
  propagateTransforms(partial);
  partial.parallelize(0, ParallelType::BIDx).parallelize(2, ParallelType::TIDx);
  parallelizeAllLike(partial);
  inlineMost(fusion);
  return fusion;
}

/// Eight blocks sum everything. Their results are added in a fixed order, so every run agrees.
Fusion gridReduction() {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  const TensorView total = sum(x * x).setName("total");
  fusion.output(total);

  total.merge(0).split(0, 128).split(0, 8);  // [r(elements/1024), r8, r128]
  const TensorView partial = total.rFactor({0}).setName("partial");
  propagateTransforms(partial);
  partial.parallelize(1, ParallelType::BIDx).parallelize(2, ParallelType::TIDx);
  parallelizeAllLike(partial);
  inlineMost(fusion);
  return fusion;
}

bool check(const char* title, const Fusion& fusion) {
  const Device device = Device::preferred();
  const Tensor x = Tensor::randn(device, DataType::Float32, {7, 1000});
  const harness::Report report = harness::validate(fusion, {x}, device);
  std::cout << title << "\n"
            << loopNest(fusion, {x}, device.target()) << "\non " << device.name() << ": " << report
            << "\n\n";
  return report.ok;
}

}  // namespace

int main() {
  const bool block = check("A block reduction", blockReduction());
  const bool grid = check("A grid reduction", gridReduction());
  return block && grid ? 0 : 1;
}
