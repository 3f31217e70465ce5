// Lesson 10. When the result has too few tiles to fill the GPU, several blocks share each one and
// each takes a stretch of K. The last of them to finish adds their parts, always in the same order.
#include <iostream>
#include <sinter/harness.hpp>

#include "tiled_matmul.hpp"

using namespace sinter;

int main() {
  constexpr int blocks = 3;
  constexpr int warps = 4;
  const lessons::Product product;
  const TensorView& total = product.total;

  total.split(2, 64).split(1, 64).split(1, blocks, SplitSide::Outer).split(0, 16 * warps);
  total.reorder({{5, 1}, {1, 4}, {4, 5}});  // [M/64, N/64, r3 blocks, r(K/64/3), 64, r64, 64]
  propagateTransforms(total);
  total.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::BIDy);
  total.parallelize(2, ParallelType::BIDz);
  parallelizeAllLike(total);

  total.split(6, 8).split(5, 16).split(4, 16).reorder({{5, 7}, {7, 9}});
  total.parallelize(4, ParallelType::TIDy);  // [., ., r3, r(K/64/3), 4 warps, r4, 8, 16, 8, r16]
  scheduleMmaTile(total);

  // The first stage sums every K axis but the blocks'.
  const TensorView partial = total.rFactor({3, 5, -4});
  lessons::storeFromRegisters(product);
  for (const TensorView& tile : {product.aTile, product.bTile}) lessons::loadAhead(tile, warps, 3);

  const Device device = Device::preferred();
  const Tensor a = Tensor::randn(device, DataType::BFloat16, {70, 456}, 1);
  const Tensor b = Tensor::randn(device, DataType::BFloat16, {456, 40}, 2);
  const harness::Report report = harness::validate(product.fusion, {a, b}, device);
  std::cout << partial << "\n" << total << "\non " << device.name() << ": " << report << "\n";
  return report ? 0 : 1;
}
