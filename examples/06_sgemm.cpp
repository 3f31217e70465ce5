// Lesson 6. A matrix product is a broadcast, a multiplication and a sum. Tiles of both operands
// pass through shared memory, and the next pair loads while this one is multiplied.
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

namespace {

/// The block's 16 x 16 threads copy a tile together. Its loops are [block, K/16, tile's two axes].
void loadTogether(const TensorView& tile) {
  tile.merge(2).split(2, 16).split(2, 16);  // [block, K/16, 4, 16, 16]
  tile.parallelize(3, ParallelType::TIDy).parallelize(4, ParallelType::TIDx);
  tile.setMemoryType(MemoryType::Shared).inlineAt(2).circularBuffer(2);
}

}  // namespace

int main() {
  Fusion fusion;
  const TensorView a = fusion.input("a", DataType::Float32, {dynamic, dynamic});  // [M, K]
  const TensorView b = fusion.input("b", DataType::Float32, {dynamic, dynamic});  // [K, N]
  const TensorView left = broadcast(a, {2});
  const TensorView right = broadcast(b, {0});
  const TensorView product = left * right;  // [M, K, N]
  const TensorView c = sum(product, {1}).setName("c");
  fusion.output(c);

  const TensorView aTile = a.cacheAfter().setName("a_tile");
  const TensorView bTile = b.cacheAfter().setName("b_tile");
  const TensorView total = c.cacheBefore().setName("total");

  // A block computes 64 x 64 of the result, in steps of 16 along K.
  total.split(2, 64).split(1, 16).split(0, 64);
  total.reorder({{4, 1}, {1, 4}});  // [M/64, N/64, r(K/16), r16, 64, 64]
  propagateTransforms(total);

  // A thread computes 4 x 4 of that. The tiles are left out, since they are cut another way.
  total.split(5, 4).split(4, 4).reorder({{6, 5}});  // [M/64, N/64, r(K/16), r16, 16, 16, 4, 4]
  MaxRootDomainInfoSpanningTree(total, SetSelector({left, right, product, c}))
      .traverse(TransformPropagator(total));
  total.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::BIDy);
  total.parallelize(4, ParallelType::TIDy).parallelize(5, ParallelType::TIDx);
  parallelizeAllLike(total);

  aTile.reorder({{2, 3}});  // K is innermost in `a`
  loadTogether(aTile);
  loadTogether(bTile);
  inlineMost({left, right, product, total});

  // No size is a multiple of its tile.
  const Device device = Device::preferred();
  const Tensor as = Tensor::randn(device, DataType::Float32, {70, 50}, 1);
  const Tensor bs = Tensor::randn(device, DataType::Float32, {50, 90}, 2);
  const harness::Report report = harness::validate(fusion, {as, bs}, device);
  std::cout << loopNest(fusion, {as, bs}, device.target()) << "\non " << device.name() << ": "
            << report << "\n";
  return report ? 0 : 1;
}
