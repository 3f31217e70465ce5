// Chooses the parameters of the Mma, Fma and Rows kernels.
#pragma once

#include <algorithm>

#include "sinter/matmul/portable.hpp"
#include "sinter/matmul/portable_tiling.hpp"
#include "sinter/schedulers/reflection.hpp"

namespace sinter::detail {
namespace portable_rules {

class Rules {
 public:
  explicit Rules(const Product& product)
      : product_(product),
        facts_(product.facts),
        smCount_(product.problem.target.smCount),
        // Few columns are few rows, seen from the other side.
        swap_(!product.window && product.pairs == 1 &&
              facts_.holds(
                  allOf({lessEqual(product.columns, fewRows), less(fewRows, product.rows)}))),
        rows_(swap_ ? product.columns : product.rows),
        columns_(swap_ ? product.rows : product.columns) {}

  MatmulParams choice() const {
    if (!canStream()) return bestTiles();
    // Asynchronous copies keep more in flight, unless most of a tile's arithmetic would be wasted.
    const MatmulParams tiled = bestTiles();
    const MatmulParams many = streams(32, 4, 4);
    if (PortableTiling(product_, tiled).allDirect &&
        (PortableTiling(product_, many).usesTensorCores || many.tileRows > 4)) {
      return tiled;
    }
    return fills(many, 2) ? many : streams(16, 8, 4);
  }

  std::vector<MatmulParams> candidates() const {
    std::vector<MatmulParams> list = {choice()};
    const auto add = [&](const MatmulParams& params) {
      if (!portableMisfit(product_, params)) addCandidate(list, params);
    };
    if (canStream()) {
      for (const int warps : {4, 8}) {
        for (const int vectors : {2, 4}) add(streams(32, warps, vectors));
      }
      add(streams(16, 8, 4));
      add(streams(64, 8, 2));
    }
    const MatmulParams usual = bestTiles();
    add(usual);
    for (const int blocksPerSm : {0, 1, 2, 4, 8}) add(split(usual, blocksPerSm));
    for (const auto& [rows, columns] :
         {std::pair(128, 128), {128, 64}, {64, 128}, {64, 64}, {32, 32}}) {
      add(tiles(std::min(rows, sideFor(rows_)), std::min(columns, sideFor(columns_))));
    }
    const PortableTiling tiling(product_, usual);
    MatmulParams other = usual;
    other.tileDepth = tiling.tileDepth == 8 * tiling.lanes ? 4 * tiling.lanes : 8 * tiling.lanes;
    add(other);
    other = usual;
    other.stages += 2;
    if (tiling.allDirect) add(other);
    return list;
  }

 private:
  static constexpr int fewRows = PortableTiling::fewRows;

  bool canStream() const {
    constexpr int leastDepth = 256;
    if (product_.window ||
        !facts_.holds(allOf({lessEqual(rows_, fewRows), lessEqual(leastDepth, product_.depth)}))) {
      return false;
    }
    const PortableTiling tiling(product_, {.kernel = MatmulKernel::Rows, .swap = swap_});
    return std::all_of(tiling.factors.begin() + 1, tiling.factors.end(),
                       [](const PortableTiling::Factor& factor) { return factor.isContiguous; });
  }

  /// A lane has `vectors` of 16 bytes in flight for each of its columns.
  MatmulParams streams(int columns, int warps, int vectors) const {
    MatmulParams params = {.kernel = MatmulKernel::Rows, .stages = warps, .swap = swap_};
    const PortableTiling tiling(product_, params);
    // Without tensor cores each lane sums every row, which leaves fewer registers for loads.
    if (!tiling.usesTensorCores && columns > 16) vectors /= 2;
    params.tileRows = tiling.tileRows;
    params.tileColumns = std::max(columns / product_.pairs, 16);
    params.tileDepth = std::max(64 * vectors / sizeOf(tiling.element), 4 * tiling.lanes);
    return split(params, 1);
  }

  int sideFor(const Expr& extent) const {
    const int most = product_.operand(0).dtype == DataType::Float64 ? 64 : 128;
    return static_cast<int>(facts_.powerOfTwoAbove(extent, 16, most));
  }

  MatmulParams tiles(int rows, int columns) const {
    MatmulParams params = {
        .kernel = suitsTensorCores(product_) ? MatmulKernel::Mma : MatmulKernel::Fma,
        .tileRows = rows,
        .tileColumns = rows * columns >= 64 * 64 ? columns / product_.pairs : columns,
        .swap = swap_};
    const PortableTiling tiling(product_, params);
    params.tileDepth = tiling.tileDepth;
    params.stages = tiling.stages;
    return split(params, rows <= 32 && !(tiling.allDirect && tiling.usesTensorCores)
                             ? (tiling.allDirect ? 6 : 4)
                             : 2);
  }

  /// A prologue on the columns runs once for each tile of rows, so those are made few.
  std::optional<MatmulParams> tallTiles() const {
    if (product_.window || !suitsTensorCores(product_) || sideFor(rows_) <= fewRows)
      return std::nullopt;
    const PortableTiling tiling(product_, tiles(16, 16));
    if (!tiling.factors[0].isDirect || tiling.factors[1].isDirect ||
        tiling.sum != DataType::Float32)
      return std::nullopt;
    const auto rows = static_cast<int>(facts_.powerOfTwoAbove(rows_, 32, 256));
    const bool isShort = rows <= 64 && tiling.factors[1].alongDepth;
    const MatmulParams params = {.kernel = MatmulKernel::Mma,
                                 .tileRows = rows,
                                 .tileColumns = (isShort ? 32 : 64) / product_.pairs,
                                 .tileDepth = (isShort ? 16 : 8) * tiling.lanes,
                                 .stages = 2};
    if (portableMisfit(product_, params)) return std::nullopt;
    return split(params, 2);
  }

  /// Tiles shrink to 64 on a side before their terms are split.
  MatmulParams bestTiles() const {
    if (const std::optional<MatmulParams> tall = tallTiles()) return *tall;
    int rows = sideFor(rows_);
    int columns = sideFor(columns_);
    if (!suitsTensorCores(product_) && columns == 128) rows = std::min(rows, 64);
    if (rows == 16 && suitsTensorCores(product_)) columns = std::min(columns, 64);
    if (rows == 16 && suitsTensorCores(product_) && !fills(tiles(rows, columns), 1))
      columns = std::min(columns, 32);
    while (std::max(rows, columns) > 64 && !fills(tiles(rows, columns), rows <= 32 ? 2 : 1)) {
      (rows > 64 ? rows : columns) /= 2;
    }
    return tiles(rows, columns);
  }

  bool fills(const MatmulParams& params, int blocksPerSm) const {
    return facts_.holds(lessEqual(blocksPerSm * smCount_, PortableTiling(product_, params).tiles));
  }

  /// With as many parts as give each SM up to `blocksPerSm` blocks.
  MatmulParams split(MatmulParams params, int blocksPerSm) const {
    params.splitK = 1;
    const PortableTiling tiling(product_, params);
    // Fewer steps would not repay a trip through global memory.
    const int fewestSteps = tiling.streams ? 2 * tiling.warpRows : 8;
    for (const int parts : {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128}) {
      if (!facts_.holds(allOf({lessEqual(parts * tiling.tiles, blocksPerSm * smCount_),
                               lessEqual(parts * fewestSteps, tiling.steps)}))) {
        break;
      }
      params.splitK = parts;
    }
    return params;
  }

  const Product& product_;
  Facts& facts_;
  int smCount_;
  bool swap_;
  Expr rows_, columns_;
};

}  // namespace portable_rules

SINTER_DECL MatmulParams portableChoice(const Product& product) {
  return portable_rules::Rules(product).choice();
}

SINTER_DECL std::vector<MatmulParams> portableCandidates(const Product& product) {
  return portable_rules::Rules(product).candidates();
}

}  // namespace sinter::detail
