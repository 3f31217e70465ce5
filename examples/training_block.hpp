// The step that ends each half of a transformer's layer, in training:
//
//     h = residual + dropout(x + bias)        y = layerNorm(h, gain, shift)
//
// Its forward and backward passes, and a hand schedule for each whose numbers the tuner chooses.
#pragma once

#include <algorithm>
#include <sinter/tunable.hpp>
#include <unordered_set>
#include <vector>

namespace training {

/// A thread takes vectors of a row's columns, and a block takes `rows` rows side by side.
struct Tile {
  int threads;  // that share a row
  int rows;
  int stages;  // of the backward pass: the rows that are on their way from memory, and one more
};

}  // namespace training

BOOST_HANA_ADAPT_STRUCT(training::Tile, threads, rows, stages);

namespace training {

using namespace sinter;
using enum ParallelType;

inline constexpr DataType type = DataType::BFloat16;
inline constexpr int vector = 8;  // elements in 16 bytes

/// Takes x, bias, residual, gain, shift and a seed. Gives y, h, and the mean and rstd of each row.
inline Fusion defineForward(std::int64_t width, double rate) {
  Fusion fusion;
  const TensorView x = fusion.input("x", type, {dynamic, width});
  const TensorView bias = fusion.input("bias", type, {width});
  const TensorView residual = fusion.input("residual", type, {dynamic, width});
  const TensorView gain = fusion.input("gain", type, {width});
  const TensorView shift = fusion.input("shift", type, {width});
  const TensorView seed = fusion.input("seed", DataType::Int64, {});
  // The cast rounds, so the statistics are those of the h that the backward pass will read.
  const TensorView h = cast(residual + dropout(x + bias, rate, seed), type).setName("h");
  const NormResult y = layerNormForward(h, gain, shift);
  for (const TensorView& output : {y.output, h, y.mean, y.rstd}) fusion.output(output);
  return fusion;
}

/// Takes y's gradient, h, mean, rstd, gain and the same seed, from which it draws the same mask.
/// Gives the gradients of x, residual, bias, gain and shift.
inline Fusion defineBackward(std::int64_t width, double rate) {
  Fusion fusion;
  const TensorView dy = fusion.input("dy", type, {dynamic, width});
  const TensorView h = fusion.input("h", type, {dynamic, width});
  const TensorView mean = fusion.input("mean", DataType::Float32, {dynamic, 1});
  const TensorView rstd = fusion.input("rstd", DataType::Float32, {dynamic, 1});
  const TensorView gain = fusion.input("gain", type, {width});
  const TensorView seed = fusion.input("seed", DataType::Int64, {});
  const NormGradients d = layerNormBackward(dy, h, mean, rstd, gain);
  const TensorView dx = dropout(d.input, rate, seed).setName("dx");
  for (const TensorView& output : {dx, d.input, sum(dx, {0}), d.weight, d.bias}) {
    fusion.output(output);
  }
  return fusion;
}

inline bool suits(std::int64_t width) { return width % vector == 0 && width <= 8192; }

/// For each of `vectorsEach`, the tile in which a thread has about that many vectors of a row.
inline std::vector<Tile> tilesFor(std::int64_t width, int blockThreads,
                                  const std::vector<int>& vectorsEach, int stages) {
  std::vector<Tile> tiles;
  for (const int vectors : vectorsEach) {
    const auto warps = static_cast<int>((width / vector + 32 * vectors - 1) / (32 * vectors));
    tiles.push_back({32 * warps, std::max(blockThreads / (32 * warps), 1), stages});
  }
  return tiles;
}

/// [..., columns] becomes [..., steps, TIDx, vector].
inline TensorView cutColumns(const TensorView& tensor, const Tile& tile) {
  return tensor.split(-1, vector).split(-2, tile.threads);
}

inline std::vector<TensorView> cacheInputs(const Fusion& fusion, const std::vector<int>& places) {
  std::vector<TensorView> loads;
  for (const int place : places) loads.push_back(fusion.inputs()[place].cacheAfter());
  return loads;
}

inline Verdict scheduleForward(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                               const Target&) {
  const std::vector<TensorView> outputs = fusion.outputs();
  const TensorView y = outputs[0];
  const std::int64_t width = evaluate(y.size(1), arguments);
  if (!suits(width)) return Verdict::decline("the width does not suit a block");
  const Tile tile = chooseParams(tilesFor(width, 128, {4, 2, 1}, 1));

  std::vector<TensorView> moved = cacheInputs(fusion, {0, 1, 2, 3, 4});
  y.cacheBefore();
  moved.push_back(y);
  moved.push_back(outputs[1].cacheFork());
  outputs[2].cacheFork();
  outputs[3].cacheFork();

  cutColumns(y, tile).split(0, tile.rows).split(0, 1);  // [blocks, 1, rows, steps, threads, vector]
  propagateTransforms(y);
  y.parallelize(0, BIDx).parallelize(1, Unswitch).parallelize(2, TIDy);
  parallelizeAllLike(y.parallelize(4, TIDx));
  for (const TensorView& tensor : moved) tensor.parallelize(-1, Vectorize);
  // A row's loads all start before the first is used. Inlining keeps h in registers by itself.
  inlineMost(fusion.tensors(), {moved[0].axis(3), moved[2].axis(3)});
  return Verdict::accept();
}

inline std::vector<TensorView> withSiblings(const TensorView& tensor) {
  std::vector<TensorView> all = tensor.siblings();
  all.push_back(tensor);
  return all;
}

/// Sums the columns in each thread, then in each block, and then over the blocks. `totals` are
/// siblings with the loops [blocks, steps, rows, columns].
inline void factorColumnSums(const std::vector<TensorView>& totals, const Tile& tile, int blocks) {
  for (const TensorView& ofThread : withSiblings(totals[0].rFactor({1}))) {
    cutColumns(ofThread, tile).parallelize(0, BIDx).parallelize(2, TIDy).parallelize(4, TIDx);
  }
  for (const TensorView& ofBlock : withSiblings(totals[0].rFactor({1}))) {
    cutColumns(ofBlock, tile).parallelize(0, BIDx).parallelize(1, TIDy).parallelize(3, TIDx);
    const TensorView stored = ofBlock.cacheAfter().setMemoryType(MemoryType::Global);
    stored.split(-1, vector / 2).parallelize(-1, Vectorize);  // They are Float32.
    ofBlock.reorder({{1, -1}});
  }
  // After a grid barrier each block takes a strip of columns, and its TIDy goes down the sums.
  for (const TensorView& total : totals) {
    total.reorder({{1, 0}}).split(1, tile.rows).parallelize(2, TIDy);
    for (const TensorView& tensor : {total, total.consumers()[0]}) {
      tensor.split(0, tile.threads).split(0, blocks).reorder({{1, 0}});
      tensor.parallelize(0, BIDx).parallelize(2, TIDx);
    }
  }
}

/// Each SM has one block, which goes down the rows while its threads keep their columns' sums.
inline Verdict scheduleBackward(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                const Target& target) {
  const std::vector<TensorView> outputs = fusion.outputs();
  const std::int64_t width = evaluate(outputs[0].size(1), arguments);
  if (!suits(width)) return Verdict::decline("the width does not suit a block");
  std::vector<Tile> tiles = tilesFor(width, 512, {2, 1}, 3);
  for (const Tile& deeper : tilesFor(width, 512, {2, 1}, 4)) tiles.push_back(deeper);
  const Tile tile = chooseParams(tiles);

  // What changes from row to row is loaded ahead, through shared memory.
  const std::vector<TensorView> ahead = cacheInputs(fusion, {0, 1, 2, 3});
  const TensorView gain = cacheInputs(fusion, {4})[0];
  std::vector<TensorView> moved = {gain, ahead[0], ahead[1]};
  for (const TensorView& copy : ahead) copy.setMemoryType(MemoryType::Shared);
  for (const TensorView& copy : {ahead[0], ahead[1]}) moved.push_back(copy.cacheAfter());
  const TensorView dx = outputs[0].cacheFork();
  dx.cacheBefore();  // lets dx itself, which is summed too, stay in the loop over a vector
  moved.insert(moved.end(), {dx, outputs[1].cacheFork()});

  const std::vector<TensorView> totals = {outputs[2].cacheBefore(), outputs[3].cacheBefore(),
                                          outputs[4].cacheBefore()};
  std::unordered_set<TensorView> last(totals.begin(), totals.end());
  last.insert(outputs.begin() + 2, outputs.end());
  std::vector<TensorView> byRow;
  std::vector<TensorView> rowMeans;
  for (const TensorView& tensor : fusion.tensors()) {
    if (!last.contains(tensor)) byRow.push_back(tensor);
    if (tensor.operation() == "mean") rowMeans.push_back(tensor);
  }
  // Grouped reductions share their barriers.
  groupReductions(rowMeans);
  groupReductions(totals);

  const int blocks = target.smCount;
  const auto cutRows = [&](const TensorView& tensor) {
    tensor.split(0, tile.rows).split(0, blocks).reorder({{1, 0}});
  };
  cutRows(cutColumns(dx, tile));  // [blocks, steps, rows, steps along the row, threads, vector]
  MaxRootDomainInfoSpanningTree(dx, SetSelector(byRow)).traverse(TransformPropagator(dx));
  dx.parallelize(0, BIDx).parallelize(2, TIDy).parallelize(4, TIDx);
  parallelizeAllLike(dx, byRow);
  for (const TensorView& tensor : moved) tensor.parallelize(-1, Vectorize);
  std::ranges::for_each(totals, cutRows);
  factorColumnSums(totals, tile, blocks);

  for (const TensorView& copy : ahead) copy.inlineAt(2).circularBuffer(tile.stages);
  std::vector<TensorView> inRegisters = fusion.tensors();
  std::erase_if(inRegisters, [&](const TensorView& tensor) {
    return tensor.memoryType() != MemoryType::Local || tensor.sameAs(gain);  // It is loaded once.
  });
  inlineMost(inRegisters);
  fusion.setResidentBlocks(1);
  return Verdict::accept();
}

inline CompileOptions byHand(bool isForward, Tuning tuning) {
  CompileOptions options = {.tuning = tuning};
  options.schedulers.push_back(isForward ? CustomScheduler{"training_forward", scheduleForward}
                                         : CustomScheduler{"training_backward", scheduleBackward});
  return options;
}

}  // namespace training
