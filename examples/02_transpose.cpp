// Lesson 2. Threads exchange data through shared memory, and a swizzle spreads it over the banks.
#include <iostream>
#include <sinter/harness.hpp>

using namespace sinter;

namespace {

Fusion transposeInTiles(bool swizzled) {
  Fusion fusion;
  const TensorView x = fusion.input("x", DataType::Float32, {dynamic, dynamic});
  const TensorView turned = transpose(x, 0, 1).setName("turned");
  const TensorView y = contiguous(turned).setName("y");
  fusion.output(y);

  // x -> loaded (registers) -> tile (shared) -> turned (registers) -> y
  const TensorView loaded = x.cacheAfter().setName("loaded");
  const TensorView tile = loaded.cacheAfter().setName("tile").setMemoryType(MemoryType::Shared);

  y.split(1, 32).split(0, 32).reorder({{1, 2}}).merge(0);  // [tiles, 32 rows of y, 32 columns]
  propagateTransforms(y);
  // The reading side walks each tile along the rows of x instead.
  loaded.reorder({{1, 2}});
  tile.reorder({{1, 2}});
  // Element (row, column) is stored at (row, row ^ column), so a column lies in 32 banks, not one.
  if (swizzled) tile.swizzle(SwizzleType::XOR, 1, 2);

  for (const TensorView& tensor : {loaded, tile, turned, y}) {
    const bool global = tensor.sameAs(loaded) || tensor.sameAs(y);
    tensor.merge(1).split(1, 4).split(1, 128);  // [tiles, 2, 128, 4]
    tensor.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::Unroll);
    tensor.parallelize(2, ParallelType::TIDx);
    tensor.parallelize(3, global ? ParallelType::Vectorize : ParallelType::Unroll);
  }
  // sinter sees that `turned` reads what other threads wrote, and puts a barrier between them.
  for (const TensorView& tensor : {loaded, tile, turned}) tensor.inlineAt(1);
  return fusion;
}

}  // namespace

int main() {
  const Device device = Device::preferred();
  const Tensor x = Tensor::randn(device, DataType::Float32, {96, 160});
  bool ok = true;
  for (const bool swizzled : {false, true}) {
    const Fusion fusion = transposeInTiles(swizzled);
    const std::vector<TensorUse> conflicts = bankConflicts(fusion, {x}, device.target());
    const harness::Report report = harness::validate(fusion, {x}, device);
    std::cout << (swizzled ? "With" : "Without") << " the swizzle, on " << device.name() << ": "
              << report << ", " << conflicts.size() << " accesses with conflicts\n";
    for (const TensorUse& use : conflicts) std::cout << "  " << toString(use) << "\n";
    ok = ok && report.ok && conflicts.empty() == swizzled;
  }
  return ok ? 0 : 1;
}
