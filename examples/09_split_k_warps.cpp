// Lesson 9. When the result is small, a block's warps share one tile of it and each takes a part of
// every step along K. rFactor makes the MMA a first stage, and the second adds the warps' parts.
#include <iostream>
#include <sinter/harness.hpp>

#include "tiled_matmul.hpp"

using namespace sinter;

int main() {
  constexpr int warps = 4;
  const lessons::Product product;
  const TensorView& total = product.total;

  total.split(2, 64).split(1, 16 * warps).split(0, 32);
  total.reorder({{4, 1}, {1, 3}, {3, 4}});  // [M/32, N/64, r(K/64), 32, r64, 64]
  propagateTransforms(total);
  total.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::BIDy);
  parallelizeAllLike(total);

  total.split(5, 8).split(4, 16).split(3, 16);
  total.reorder({{5, 3}, {3, 4}, {7, 5}, {4, 6}, {8, 7}, {6, 8}});
  total.parallelize(3, ParallelType::TIDy);  // [M/32, N/64, r(K/64), r4 warps, 2, 8, 16, 8, r16]
  scheduleMmaTile(total);

  // The first stage sums the serial K axis and the instruction's. The warps' axis is left out.
  const TensorView partial = total.rFactor({2, -4});
  lessons::storeFromRegisters(product);
  for (const TensorView& tile : {product.aTile, product.bTile}) lessons::loadAhead(tile, warps, 2);

  const Device device = Device::preferred();
  const Tensor a = Tensor::randn(device, DataType::BFloat16, {40, 300}, 1);
  const Tensor b = Tensor::randn(device, DataType::BFloat16, {300, 72}, 2);
  const harness::Report report = harness::validate(product.fusion, {a, b}, device);
  std::cout << partial << "\n" << total << "\non " << device.name() << ": " << report << "\n";
  return report ? 0 : 1;
}
