// Chooses the parameters of the kernel of sm_90a, by a model of its time in cycles.
#pragma once

#include <algorithm>

#include "sinter/matmul/hopper.hpp"
#include "sinter/schedulers/reflection.hpp"
#include "sinter/support/stable_order.hpp"

namespace sinter::detail {
namespace hopper_rules {

inline constexpr int mostSwappedRows = 64;
inline constexpr int mostCandidates = 24;

SINTER_DECL std::vector<MatmulParams> tilings(const Product& product) {
  std::vector<MatmulParams> all;
  const auto add = [&](MatmulParams params) {
    params.kernel = MatmulKernel::Wgmma;
    if (!hopperMisfit(product, params)) addCandidate(all, params);
  };
  const auto addSplits = [&](MatmulParams params) {
    add(params);
    params.splitK = product.problem.target.smCount;
    add(params);
    params.splitK = 1;
    params.streamK = true;
    add(params);
  };
  if (!product.window && product.facts.holds(lessEqual(product.rows, mostSwappedRows))) {
    const int least = isTransposed(product, 0) ? mostSwappedRows : 16;
    const auto rows = product.facts.powerOfTwoAbove(product.rows, least, mostSwappedRows);
    for (const int columns : {128, 64}) {
      addSplits({.tileRows = static_cast<int>(rows), .tileColumns = columns, .swap = true});
    }
    return all;
  }
  constexpr std::pair<int, int> shapes[] = {{128, 256}, {256, 128}, {128, 224}, {128, 192},
                                            {128, 160}, {128, 128}, {256, 64},  {128, 96},
                                            {128, 64},  {64, 128},  {64, 64}};
  for (const int cluster : {2, 1}) {
    for (const auto& [rows, columns] : shapes) {
      MatmulParams params{
          .tileRows = rows, .tileColumns = columns / product.pairs, .cluster = cluster};
      columns % 64 == 0 && columns != 192 ? addSplits(params) : add(params);
      params.pingPong = true;
      if (columns % 64 == 0) add(params);
    }
  }
  return all;
}

/// About how many instructions the epilogue takes for each element.
SINTER_DECL int epilogueWork(const HookCode& code) {
  int work = 2 * length(code.results);
  for (const TraceNode& node : code.trace) {
    work += node.op >= Op::Reciprocal && node.op <= Op::GeluTanhBackward ? 16 : 1;
  }
  return work;
}

SINTER_DECL Expr cycles(const Product& product, const MatmulParams& params) {
  const HopperTiling tiling(product, params);
  const int area = params.tileRows * params.tileColumns;
  const int loadedBytes =
      tiling.stageBytes -
      (tiling.stageBytes - tiling.tall * HopperTiling::rowBytes) * (params.cluster - 1) / 2;
  const int multiply = area * product.pairs / 32;
  const int step = std::max(multiply, loadedBytes / 48) + loadedBytes / 400 + 20;
  const int epilogue =
      area * epilogueWork(product.result().code) / 128 * (tiling.chunk > 0 ? 1 : 2) + 300;
  const Expr waves = ceilDiv(tiling.wholeTiles, tiling.units);
  const Expr main = tiling.depthSteps * step;
  Expr time =
      params.pingPong ? waves * maxOf(main, epilogue) + 2 * epilogue : waves * (main + epilogue);
  if (tiling.sharers != 0) {
    const int exchange = area * product.pairs / 4 * (params.streamK ? 2 : 1);
    time = time + ceilDiv(tiling.sharedTiles * tiling.depthSteps, tiling.sharers) * step +
           exchange + 4000;
  }
  return time + (params.cluster - 1) * 500;
}

struct Ranked {
  MatmulParams params;
  Expr cycles;
  std::int64_t now;
};

SINTER_DECL std::vector<Ranked> ranking(const Product& product) {
  std::vector<Ranked> ranked;
  for (const MatmulParams& params : tilings(product)) {
    const Expr time = cycles(product, params);
    ranked.push_back({params, time, product.facts.peek(time)});
  }
  stableSort(ranked, {}, &Ranked::now);
  return ranked;
}

}  // namespace hopper_rules

SINTER_DECL MatmulParams hopperChoice(const Product& product) {
  const std::vector<hopper_rules::Ranked> ranked = hopper_rules::ranking(product);
  // The variant serves other sizes for as long as no rival is clearly better.
  Expr least = ranked.at(0).cycles;
  for (const hopper_rules::Ranked& rival : ranked) least = minOf(least, rival.cycles);
  product.facts.holds(lessEqual(ranked[0].cycles * 20, least * 21));
  return ranked[0].params;
}

SINTER_DECL std::vector<MatmulParams> hopperCandidates(const Product& product) {
  std::vector<MatmulParams> candidates;
  for (const hopper_rules::Ranked& each : hopper_rules::ranking(product)) {
    if (length(candidates) < hopper_rules::mostCandidates) candidates.push_back(each.params);
  }
  return candidates;
}

}  // namespace sinter::detail
