// Chooses the parameters of the kernel of sm_90a, by a model of its time in cycles. The model's
// constants are fitted to the candidates of the benchmarks' shapes.
#pragma once

#include <algorithm>
#include <utility>

#include "sinter/matmul/hopper.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/support/stable_order.hpp"

namespace sinter::detail {
namespace hopper_rules {

inline constexpr int mostSwappedRows = 64;
inline constexpr int mostCandidates = 16;

// What one SM moves in a cycle.
inline constexpr int productsOfStage = 32;  // elements of a tile, over one stage's depth
inline constexpr int bytesFromL2 = 60;
inline constexpr int bytesIntoShared = 72;
inline constexpr int bytesFromMemory = 16;
inline constexpr int bytesBesideMemory = 100;  // from L2, which memory must fill meanwhile
inline constexpr int epilogueInstructions = 128;

SINTER_DECL std::vector<MatmulParams> tilings(const Product& product) {
  std::vector<MatmulParams> all;
  const auto add = [&](MatmulParams params) {
    params.kernel = MatmulKernel::Wgmma;
    if (!hopperMisfit(product, params)) addCandidate(all, params);
  };
  const auto addSplits = [&](MatmulParams params) {
    params.splitK = product.problem.target.smCount;
    add(params);
    params.splitK = 1;
    params.streamK = true;
    add(params);
  };
  if (!product.window && product.facts.holds(lessEqual(product.rows, mostSwappedRows))) {
    const int least = isTransposed(product, 0) ? mostSwappedRows : 16;
    const auto rows = product.facts.powerOfTwoAbove(product.rows, least, mostSwappedRows);
    for (const int columns : {64, 128}) {
      const MatmulParams params{
          .tileRows = static_cast<int>(rows), .tileColumns = columns, .swap = true};
      add(params);
      addSplits(params);
    }
    return all;
  }
  constexpr std::pair<int, int> shapes[] = {{128, 256}, {128, 224}, {128, 192},
                                            {128, 160}, {128, 128}, {128, 96},
                                            {64, 128},  {128, 64},  {64, 64}};
  for (const int cluster : {2, 1}) {
    for (const auto& [rows, columns] : shapes) {
      MatmulParams params{
          .tileRows = rows, .tileColumns = columns / product.pairs, .cluster = cluster};
      add(params);
      if (columns % 64 != 0) continue;
      if (columns != 192 && rows * columns > 64 * 64) addSplits(params);
      params.pingPong = true;
      add(params);
    }
  }
  return all;
}

/// About how many instructions the epilogue takes for each element.
SINTER_DECL int epilogueWork(const HookCode& code) {
  constexpr int transcendental = 16;
  int work = 2 * length(code.results);
  for (const TraceNode& node : code.trace) {
    work += node.op >= Op::Reciprocal && node.op <= Op::GeluTanhBackward ? transcendental : 1;
  }
  return work;
}

/// What a block asks L2 for in each step.
SINTER_DECL int loadedBytes(const MatmulParams& params, const HopperTiling& tiling) {
  const int tallBytes = tiling.tall * HopperTiling::rowBytes;
  return tallBytes + (tiling.stageBytes - tallBytes) / params.cluster;
}

SINTER_DECL int stepCycles(const Product& product, const MatmulParams& params,
                           const HopperTiling& tiling) {
  constexpr int handOver = 16;
  constexpr int loneWarpgroup = 40;
  const int loaded = loadedBytes(params, tiling);
  const int cycles = std::max({tiling.tall * tiling.wide * product.pairs / productsOfStage,
                               loaded / bytesFromL2, tiling.stageBytes / bytesIntoShared});
  return cycles + handOver + loaded / 2000 +
         (tiling.tall == 64 && !params.swap ? loneWarpgroup : 0);
}

/// In percent: what the rates above do not explain.
SINTER_DECL int slowness(const Product& product, const MatmulParams& params,
                         const HopperTiling& tiling) {
  constexpr int longEpilogue = 10;
  constexpr int roomyAccumulators = 160;
  if (product.window && params.cluster > 1) return 130;
  if (params.swap && tiling.tall > 64) return 125;
  const bool isCramped =
      tiling.accumulators > roomyAccumulators && epilogueWork(product.result().code) > longEpilogue;
  return isCramped ? 115 : 100;
}

SINTER_DECL Expr operandBytes(const Product& product) {
  Expr elements;
  for (int place = 0; place <= product.pairs; ++place) {
    const TemplateOperand& operand = product.operand(place);
    std::vector<Expr> distinct;
    for (int axis = 0; axis < length(operand.sizes); ++axis) {
      if (operand.layout->strides[axis] != 0) distinct.push_back(operand.sizes[axis]);
    }
    elements = elements + productOf(distinct);
  }
  return elements * sizeOf(product.operand(0).dtype);
}

/// What is the same for every candidate.
struct MemoryLoad {
  Expr operandBytes, cycles;
};

SINTER_DECL MemoryLoad memoryLoadOf(const Product& product) {
  const Expr read = operandBytes(product);
  // L2 takes about half of the writes while memory is busy with reads.
  const Expr written = floorDiv(product.batches * product.rows * product.columns, 2);
  return {read, floorDiv(read + written * sizeOf(product.operand(0).dtype),
                         bytesFromMemory * product.problem.target.smCount)};
}

/// Under Stream-K no two units are at the same depth, so each loads from memory what L2 cannot
/// keep.
SINTER_DECL Expr sharedStepCycles(const Product& product, const MatmulParams& params,
                                  const HopperTiling& tiling, const MemoryLoad& memory) {
  const int step = stepCycles(product, params, tiling);
  if (!params.streamK || params.swap) return step;
  return select(less(product.problem.target.l2Bytes, memory.operandBytes),
                std::max(step, loadedBytes(params, tiling) / bytesFromMemory), step);
}

SINTER_DECL Expr cycles(const Product& product, const MatmulParams& params,
                        const MemoryLoad& memory) {
  constexpr int tileStart = 150;
  constexpr int clusterStart = 200;
  constexpr int exchangeStart = 6000;
  const HopperTiling tiling(product, params);
  const int area = tiling.tall * tiling.wide;
  const int step = stepCycles(product, params, tiling);
  const int work = epilogueWork(product.result().code) + (tiling.chunk > 0 ? 0 : 4);
  const int epilogue = area * work / epilogueInstructions + tileStart;
  const Expr waves = ceilDiv(tiling.wholeTiles, tiling.units);
  const Expr main = tiling.depthSteps * step;
  Expr time = params.pingPong ? waves * maxOf(main, epilogue * 3 / 2) + epilogue
                              : waves * (main + epilogue);
  Expr steps = waves * tiling.depthSteps;
  int fixed = (params.cluster - 1) * clusterStart;
  if (tiling.sharers != 0) {
    const Expr shared = ceilDiv(tiling.sharedTiles * tiling.depthSteps, tiling.sharers);
    time = time + shared * sharedStepCycles(product, params, tiling, memory);
    steps = steps + shared;
    fixed += exchangeStart + area * product.pairs / 2 * (params.streamK ? 2 : 1);
  }
  const Expr traffic = memory.cycles + (params.pingPong ? 0 : waves * epilogue) +
                       steps * (params.swap ? 0 : loadedBytes(params, tiling) / bytesBesideMemory);
  // Small tiles that take turns are measured to be slower over long sums of operands far past L2.
  constexpr int longSum = 48;
  const Expr isLarge = allOf({lessEqual(longSum, tiling.depthSteps),
                              less(2 * product.problem.target.l2Bytes, memory.operandBytes)});
  const Expr penalty =
      params.pingPong && area <= 128 * 128 ? select(isLarge, floorDiv(time, 12), 0) : 0;
  // The greater of the two limits hides most of the other.
  const Expr both = maxOf(time, traffic) * 15 + time + traffic;
  return floorDiv(both * slowness(product, params, tiling), 1600) + fixed + penalty;
}

struct Ranked {
  MatmulParams params;
  Expr cycles;
  std::int64_t now;
};

SINTER_DECL std::vector<Ranked> ranking(const Product& product) {
  const MemoryLoad memory = memoryLoadOf(product);
  std::vector<Ranked> ranked;
  for (const MatmulParams& params : tilings(product)) {
    const Expr time = cycles(product, params, memory);
    ranked.push_back({params, time, product.facts.peek(time)});
  }
  stableSort(ranked, {}, &Ranked::now);
  return ranked;
}

}  // namespace hopper_rules

SINTER_DECL MatmulParams hopperChoice(const Product& product) {
  const std::vector<hopper_rules::Ranked> ranked = hopper_rules::ranking(product);
  // The variant serves other sizes for as long as no rival promises to be 3% faster.
  Expr least = ranked.at(0).cycles;
  for (const hopper_rules::Ranked& rival : ranked) least = minOf(least, rival.cycles);
  product.facts.holds(lessEqual(ranked[0].cycles * 100, least * 103));
  return ranked[0].params;
}

SINTER_DECL std::vector<MatmulParams> hopperCandidates(const Product& product) {
  std::vector<MatmulParams> candidates;
  const auto hasStreamK = [&] { return std::ranges::any_of(candidates, &MatmulParams::streamK); };
  for (const hopper_rules::Ranked& each : hopper_rules::ranking(product)) {
    if (length(candidates) < hopper_rules::mostCandidates ||
        (each.params.streamK && !hasStreamK())) {
      candidates.push_back(each.params);
    }
  }
  return candidates;
}

}  // namespace sinter::detail
