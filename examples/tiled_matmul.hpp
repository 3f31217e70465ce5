// The schedule of lesson 8. Lessons 9 and 10 and the benchmarks use it too.
#pragma once

#include <cstdint>
#include <sinter/sinter.hpp>

namespace lessons {

using namespace sinter;

struct Tiling {
  int rows = 128, columns = 128;         // of the result, for a block
  int warpRows = 64, warpColumns = 64;  // and for a warp
  int steps = 64;                        // along K, between two barriers
  int stages = 3;                        // tiles of each operand that shared memory holds
};

/// `c = a @ b` in BFloat16, for `a` [M, K] and `b` [K, N], and the tensors that a schedule needs.
struct Product {
  Fusion fusion;
  TensorView aTile, bTile, total, c;

  explicit Product(std::int64_t m = dynamic, std::int64_t n = dynamic, std::int64_t k = dynamic) {
    const TensorView a = fusion.input("a", DataType::BFloat16, {m, k});
    const TensorView b = fusion.input("b", DataType::BFloat16, {k, n});
    total = mma(broadcast(a, {2}), broadcast(b, {0}), {1}).setName("total");  // [M, rK, N]
    c = cast(total, DataType::BFloat16).setName("c");
    fusion.output(c);
    aTile = a.cacheAfter().setName("a_tile");
    bTile = b.cacheAfter().setName("b_tile");
    c.cacheBefore();
  }
};

/// The block's warps, along TIDy, copy a tile to shared memory, `stages - 1` tiles ahead. The tile is
/// the last two loops, and the very last is contiguous in memory and a multiple of 64.
inline void loadAhead(const TensorView& tile, int warps, int stages) {
  const int outer = tile.nDims() - 2;
  tile.setMemoryType(MemoryType::Shared);
  // ldmatrix reads 16 bytes from each of 8 rows. The swizzle puts those in different banks.
  tile.split(-1, 8).split(-2, 8).split(outer, 8);  // [rows/8, 8, columns/64, 8, 8]
  tile.swizzle(SwizzleType::XOR, -4, -2);
  tile.merge(outer).merge(outer).merge(outer).split(-2, 32).split(-3, warps);  // [., warps, 32, 8]
  tile.parallelize(-3, ParallelType::TIDy).parallelize(-2, ParallelType::TIDx);
  tile.parallelize(-1, ParallelType::Vectorize).setVectorMode(VectorMode::Ragged);
  tile.inlineAt(outer).circularBuffer(stages);
}

/// Gives what follows `total` the layout of its registers, and stores pairs of columns.
inline void storeFromRegisters(const Product& product) {
  const std::vector<TensorView> after = {product.c.producers()[0], product.c};
  MaxRootDomainInfoSpanningTree(product.total, SetSelector(after))
      .traverse(TransformPropagator(product.total));
  parallelizeAllLike(product.total, after);
  product.c.parallelize(-1, ParallelType::Vectorize).setVectorMode(VectorMode::Ragged);
  inlineMost({product.total, after[0]});
}

inline void scheduleTiled(Product& product, const Tiling& tiling = {}) {
  const TensorView& total = product.total;

  // The block's tile. Every tensor takes these loops.
  total.split(2, tiling.columns).split(1, tiling.steps).split(0, tiling.rows);
  total.reorder({{4, 1}, {1, 3}, {3, 4}});  // [M/128, N/128, r(K/64), 128, r64, 128]
  propagateTransforms(total);
  total.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::BIDy);
  parallelizeAllLike(total);

  // The warp's tile, and in that the instruction's.
  total.split(5, tiling.warpColumns).split(6, 8).split(4, 16).split(3, tiling.warpRows).split(4, 16);
  total.reorder({{8, 4}, {6, 5}, {4, 6}, {9, 7}, {5, 8}, {10, 9}, {7, 10}});
  total.merge(3);  // [M/128, N/128, r(K/64), 4 warps, r4, 4, 8, 16, 8, r16]
  total.parallelize(3, ParallelType::TIDy).parallelize(4, ParallelType::Unroll);
  scheduleMmaTile(total);
  storeFromRegisters(product);

  const int warps = tiling.rows / tiling.warpRows * (tiling.columns / tiling.warpColumns);
  for (const TensorView& tile : {product.aTile, product.bTile}) loadAhead(tile, warps, tiling.stages);
}

}  // namespace lessons
