// What the kernel of sm_90a can take, and how parameters divide a product for it.
#pragma once

#include <algorithm>
#include <limits>

#include "sinter/analysis/linear.hpp"
#include "sinter/kernel/tensor_map.hpp"
#include "sinter/matmul/hopper.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace hopper_tiling {

inline constexpr int mostStages = 16;
inline constexpr int barrierBytes = mostStages * 2 * 8;
inline constexpr int mostStagedStores = 2;
inline constexpr int mostAccumulators = 208;
inline constexpr int widest = 256;
/// With fewer, most of each stage would be padding.
inline constexpr int leastChannels = 24;

SINTER_DECL bool suitsIm2col(const Product& product) {
  constexpr int mostStride = 8;
  constexpr int farthestCorner = 127;
  const Product::Window& window = *product.window;
  for (const int axis : {0, 1}) {
    const Expr reach = (window.filter[axis] - 1) * window.dilation[axis];
    if (window.stride[axis] > mostStride || window.padding[axis] > farthestCorner ||
        !product.facts.holds(lessEqual(reach, farthestCorner))) {
      return false;
    }
  }
  return product.forced != nullptr ||
         product.facts.holds(lessEqual(leastChannels, window.channels));
}

/// Whether each store of the epilogue is a 16-bit matrix that a tile store can write.
SINTER_DECL bool suitsTileStores(const Product& product) {
  const TemplateResult& result = product.result();
  const int stores = length(result.code.results);
  // A tile store writes whole 16 bytes, which must not belong to a neighbouring slice.
  if (stores > mostStagedStores || !product.facts.divides(8, product.columns)) return false;
  for (int store = 0; store < stores; ++store) {
    const DataType type = result.code.results[store].memory.dtype;
    const std::optional<Layout> layout = result.layoutOf(store);
    if (!layout || sizeOf(type) != 2) return false;
    if (!isPacked(product.facts, *layout, result.sizes, type, product.columnAxis())) return false;
    if (!product.window) continue;
    const std::vector<Expr>& sizes = result.sizes;
    Expr stride;
    for (const int axis : {3, 2, 0}) {
      if (sizes[axis] == 1) continue;
      if (stride != 0 && !sameValue(product.facts, layout->strides[axis], stride)) return false;
      stride = layout->strides[axis] * sizes[axis];
    }
  }
  return stores > 0;
}

}  // namespace hopper_tiling

SINTER_DECL bool hopperSuitsSizes(const Product& product) {
  constexpr int hopper = 90;
  constexpr int largest = std::numeric_limits<std::int32_t>::max() - 1024;
  const DataType type = product.operand(0).dtype;
  const auto batchAxes = std::ranges::count_if(product.batch, [](const Expr& n) { return n != 1; });
  if (product.problem.target.computeCapability != hopper || batchAxes + 2 > maxTensorMapRank ||
      !(isNarrowFloat(type) || (type == DataType::Float32 && product.tf32))) {
    return false;
  }
  const Expr tiles = product.batches * ceilDiv(product.rows, 8) * ceilDiv(product.columns, 8);
  std::vector<Expr> fit;
  for (const Expr& size : {product.rows, product.columns, product.depth, tiles}) {
    fit.push_back(lessEqual(size, largest));
  }
  return product.facts.holds(allOf(fit)) &&
         (!product.window || hopper_tiling::suitsIm2col(product));
}

SINTER_DECL bool isTransposed(const Product& product, int operand) {
  return !isPacked(product.facts, product.operand(operand), product.depthAxis());
}

SINTER_DECL std::optional<std::string> hopperRefusal(const Product& product) {
  if (!hopperSuitsSizes(product))
    return "it needs sm_90, and types and sizes that tile copies take";
  for (int place = 0; place <= product.pairs; ++place) {
    const TemplateOperand& operand = product.operand(place);
    if (!isTransposed(product, place)) continue;
    if (product.window || sizeOf(operand.dtype) != 2 ||
        !isPacked(product.facts, operand, product.depthAxis() - 1)) {
      return "tile copies cannot load one of its operands";
    }
  }
  if (isTransposed(product, 1) != isTransposed(product, product.pairs)) {
    return "the two weights lie in different orders";
  }
  return std::nullopt;
}

SINTER_DECL HopperTiling::HopperTiling(const Product& product, const MatmulParams& params)
    : tall(params.swap ? params.tileColumns : params.tileRows),
      wide(params.swap ? params.tileRows : params.tileColumns),
      consumers(params.pingPong || tall > blockRows ? 2 : 1),
      blocks(tall / blockRows / (params.pingPong ? 1 : consumers)),
      accumulators(blocks * product.pairs * wide / 2),
      stageBytes((params.tileRows + product.pairs * params.tileColumns) * rowBytes) {
  using namespace hopper_tiling;
  const Target& target = product.problem.target;
  const int tileDepth = rowBytes / sizeOf(product.operand(0).dtype);
  const std::optional<Product::Window>& window = product.window;
  depthSteps = window ? ceilDiv(window->channels, tileDepth) * window->filter[0] * window->filter[1]
                      : ceilDiv(product.depth, tileDepth);
  tallTiles = ceilDiv(params.swap ? product.columns : product.rows, tall * params.cluster);
  wideTiles = ceilDiv(params.swap ? product.rows : product.columns, wide);
  const Expr tiles = product.batches * tallTiles * wideTiles;
  const int resident = std::max(1, target.smCount / params.cluster);
  wholeTiles = tiles;
  units = minOf(tiles, resident);
  if (params.streamK || params.splitK > 1) {
    sharedTiles = floorMod(tiles, resident);
    wholeTiles = tiles - sharedTiles;
    // Split-K gives each tile the same number of units; Stream-K lets a unit work on two.
    const Expr most =
        params.splitK > 1 ? minOf(params.splitK, depthSteps) : maxOf(1, floorDiv(depthSteps, 4));
    const Expr available = maxOf(1, minOf(most, floorDiv(resident, maxOf(sharedTiles, 1))));
    // The longest part sets the time. More parts than it calls for only add partial sums.
    const Expr each = ceilDiv(depthSteps, maxOf(1, ceilDiv(depthSteps, available)));
    sharers = maxOf(1, params.streamK ? minOf(sharedTiles * most, resident) : sharedTiles * each);
    units = maxOf(units, sharers);
  }

  constexpr int warpRows = 16;
  const bool staged = !params.swap && wide % warpRows == 0 && suitsTileStores(product);
  chunk = staged ? std::min(wide & -wide, rowBytes / 2) : 0;
  stagingBytes = consumers * 4 * 2 * warpRows * chunk * 2;
  const int room = target.sharedBytesPerBlock - stagingBytes - barrierBytes;
  stages = std::min(room / stageBytes, params.stages > 0 ? params.stages : mostStages);
  stages = std::min(stages, mostStages);
}

SINTER_DECL std::optional<std::string> hopperMisfit(const Product& product,
                                                    const MatmulParams& params) {
  using namespace hopper_tiling;
  const int tall = params.swap ? params.tileColumns : params.tileRows;
  const int wide = params.swap ? params.tileRows : params.tileColumns;
  if (tall != 64 && tall != 128 && tall != 256) {
    return "a tile must have 64, 128 or 256 rows, or columns if it is swapped";
  }
  if (params.cluster != 1 && params.cluster != 2) return "a cluster has 1 or 2 blocks";
  const int step = isTransposed(product, params.swap ? 0 : 1) ? 64 : 8 * params.cluster;
  const int most = widest / (params.swap ? 1 : product.pairs);
  if (wide < step || wide % step != 0 || wide > most) {
    return concat("a tile's other extent must be a multiple of ", step, " up to ", most);
  }
  if (params.band < 1 || params.band > widest || params.splitK < 1) {
    return "band must be from 1 to 256, and splitK positive";
  }
  if (params.pingPong && (params.streamK || params.splitK > 1)) {
    return "tiles that take turns are not split";
  }
  const HopperTiling tiling(product, params);
  if (params.swap && (product.window || (product.pairs > 1 && tiling.blocks > 1))) {
    return "it cannot be swapped";
  }
  const bool promotes = sizeOf(product.operand(0).dtype) == 1;
  if (tiling.accumulators * (promotes ? 2 : 1) > mostAccumulators) {
    return "a tile's sums do not fit in registers";
  }
  if (tiling.stages < std::max(2, params.stages)) return "its stages do not fit in shared memory";
  return std::nullopt;
}

}  // namespace sinter::detail
