// The schedule of lesson 8. Lessons 9 and 10 and the benchmarks use it too.
#pragma once

#include <cstdint>
#include <sinter/sinter.hpp>

namespace lessons {

using namespace sinter;

struct Tiling {
  int rows = 128, columns = 128;  // of the result, for a block
  int warpRows = 64;              // and for a warp, which has 64 columns
  int steps = 64;                 // along K, between two barriers
  int stages = 3;                 // tiles of each operand that shared memory holds
};

/// `c = a @ b` in BFloat16, for `a` [M, K] and `b` [K, N], and the tensors that a schedule needs.
struct Product {
  Fusion fusion;
  TensorView aTile, bTile, total, rounded, c;

  explicit Product(std::int64_t m = dynamic, std::int64_t n = dynamic, std::int64_t k = dynamic) {
    const TensorView a = fusion.input("a", DataType::BFloat16, {m, k});
    const TensorView b = fusion.input("b", DataType::BFloat16, {k, n});
    total = mma(broadcast(a, {2}), broadcast(b, {0}), {1}).setName("total");  // [M, rK, N]
    c = cast(total, DataType::BFloat16).setName("c");
    fusion.output(c);
    aTile = a.cacheAfter().setName("a_tile");
    bTile = b.cacheAfter().setName("b_tile");
    rounded = c.cacheBefore().setName("rounded");
  }
};

/// The block's warps, along TIDy, copy a tile to shared memory, `stages - 1` tiles ahead. The tile
/// is the last two loops, and the very last is contiguous in memory and a multiple of 64.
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

/// Gives `tensors`, which follow from `total`, its loops and its blocks and threads.
inline void follow(const TensorView& total, const std::vector<TensorView>& tensors) {
  MaxRootDomainInfoSpanningTree(total, SetSelector(tensors)).traverse(TransformPropagator(total));
  parallelizeAllLike(total, tensors);
}

/// Each lane stores the pairs of columns that it holds.
inline void storeFromRegisters(const Product& product) {
  follow(product.total, {product.rounded, product.c});
  product.c.parallelize(-1, ParallelType::Vectorize).setVectorMode(VectorMode::Ragged);
  inlineMost({product.total, product.rounded});
}

/// Pairs of columns fill only half of each sector of memory that a warp writes. So the warp passes
/// 16 rows at a time through `staged`, and stores 16 bytes a lane. Both end with [8 tiles, 16, 8].
inline void storeWholeRows(const TensorView& staged, const TensorView& c) {
  staged.setMemoryType(MemoryType::Shared).split(-2, 8).split(-1, 2);  // [8 tiles, 2, 8, 4, 2]
  staged.swizzle(SwizzleType::XOR, -5, -3).merge(-3, -2);              // lanes as in the MMA
  c.merge(-2, -3).split(-2, 32);                                       // [4, 32, 8]
  for (const TensorView& tensor : {staged, c}) {
    tensor.parallelize(-2, ParallelType::TIDx).parallelize(-1, ParallelType::Vectorize);
    tensor.setVectorMode(VectorMode::Ragged);
  }
}

inline void scheduleTiled(const Product& product, const Tiling& tiling = {}) {
  const TensorView& total = product.total;
  const TensorView staged = product.c.cacheBefore().setName("c_tile");

  // The block's tile. Every tensor takes these loops.
  total.split(2, tiling.columns).split(1, tiling.steps).split(0, tiling.rows);
  total.reorder({{4, 1}, {1, 3}, {3, 4}});  // [M/128, N/128, r(K/64), 128, r64, 128]
  propagateTransforms(total);
  total.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::BIDy);
  parallelizeAllLike(total);

  // The warp's tile, and in that the instruction's.
  total.split(5, 64).split(6, 8).split(4, 16).split(3, tiling.warpRows).split(4, 16);
  total.reorder({{8, 4}, {6, 5}, {4, 6}, {9, 7}, {5, 8}, {10, 9}, {7, 10}});
  total.merge(3);  // [M/128, N/128, r(K/64), 4 warps, r4, 4, 8, 16, 8, r16]
  total.parallelize(3, ParallelType::TIDy).parallelize(4, ParallelType::Unroll);
  follow(total, {product.rounded, staged, product.c});
  scheduleMmaTile(total);
  follow(total, {product.rounded});
  storeWholeRows(staged, product.c);
  inlineMost({total, product.rounded, staged});

  const int warps = tiling.rows / tiling.warpRows * (tiling.columns / 64);
  loadAhead(product.aTile, warps, tiling.stages);
  loadAhead(product.bTile, warps, tiling.stages);
}

}  // namespace lessons
