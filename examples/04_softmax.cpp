// Lesson 4. A persistent kernel reads a row once, and keeps it in registers across two reductions.
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

int main() {
  // Registers need a constant size, so the row's length is fixed.
  constexpr int columns = 1000;
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, columns});
  const TensorView peak = max(x, {1}).setName("peak");
  const TensorView exps = exp(x - broadcast(peak, {1})).setName("exps");
  const TensorView total = sum(exps, {1}).setName("total");
  const TensorView y = (exps / broadcast(total, {1})).setName("y");
  fusion.output(y);

  const TensorView row = x.cacheAfter().setName("row");
  y.split(1, 128);  // [rows, 8, 128]
  propagateTransforms(y);
  peak.rFactor({1});
  total.rFactor({1});

  // A reduction over TIDx that feeds a broadcast over TIDx becomes one allreduce.
  y.parallelize(0, ParallelType::BIDx).parallelize(2, ParallelType::TIDx);
  parallelizeAllLike(y);
  inlineMost(fusion);

  // `row` and `exps` are needed both before and after a reduction, so inlining stops at the rows:
  // each thread keeps its eight elements of them.
  const bool persistent = harness::isInlinedAt(row, 1) && harness::isInlinedAt(exps, 1);

  const Device device = Device::preferred();
  const Tensor input = Tensor::randn(device, DataType::Float32, {5, columns});
  const harness::Report report = harness::validate(fusion, {input}, device);
  std::cout << fusion << "\n"
            << loopNest(fusion, {input}, device.target()) << "\non " << device.name() << ": "
            << report << "\n";
  return report && persistent ? 0 : 1;
}
