// Lesson 1. Schedule one tensor, and let the others follow it: a vectorised a * x + y.
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

int main() {
  Fusion fusion;
  const Scalar a = fusion.scalarInput("a", DataType::Float32);
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  const TensorView y = fusion.input("y", DataType::Float32, {dynamic, dynamic});
  const TensorView out = (a * x + y).setName("out");
  fusion.output(out);

  // Only a copy can be vectorised, so each input and output gets one to or from registers.
  const TensorView xLoaded = x.cacheAfter();
  const TensorView yLoaded = y.cacheAfter();
  out.cacheBefore();

  // Each thread takes two vectors of four. Splits need not divide: sinter guards the remainder.
  out.merge(0).split(0, 4).split(0, 128).split(0, 2);  // [blocks, 2, 128, 4]
  out.reorder({{1, 2}});                               // [blocks, 128, 2, 4]
  propagateTransforms(out);

  out.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDx);
  parallelizeAllLike(out);
  for (const TensorView& moved : {xLoaded, yLoaded, out}) {
    moved.parallelize(2, ParallelType::Unroll).parallelize(3, ParallelType::Vectorize);
  }
  // Inlining shares loops. It stops at unrolled and vectorised axes, so all loads come first.
  inlineMost(fusion);

  const Device device = Device::preferred();
  const Tensor xs = Tensor::randn(device, DataType::Float32, {30, 100}, 1);
  const Tensor ys = Tensor::randn(device, DataType::Float32, {30, 100}, 2);
  const Inspection code = inspect(fusion, {0.5, xs, ys}, device.target());
  std::cout << fusion << "\n" << code.kernels[0].loopNest << "\n" << code;

  const harness::Report right = harness::validate(fusion, {0.5, xs, ys}, device);
  const harness::Report wide = harness::hasVectorBytes(code, "x", 16);
  std::cout << "on " << device.name() << ": " << right << "\nvectors: " << wide << "\n";
  return right && wide ? 0 : 1;
}
