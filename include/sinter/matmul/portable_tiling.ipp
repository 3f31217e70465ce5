#pragma once

#include <algorithm>
#include <bit>

#include "sinter/kernel/hardware.hpp"
#include "sinter/matmul/portable_tiling.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace portable_tilings {

/// The load that varies along the most axes, and of those the first.
SINTER_DECL int mainLoadOf(const HookCode& code) {
  int best = -1;
  int mostAxes = -1;
  for (int node = 0; node < length(code.trace); ++node) {
    if (code.trace[node].kind != TraceNode::Kind::Load || code.trace[node].index.empty()) continue;
    const int axes = std::popcount(axesIn(code.trace[node].index[0]));
    if (axes > mostAxes) best = node;
    mostAxes = std::max(mostAxes, axes);
  }
  return best;
}

SINTER_DECL bool runsAlong(Facts& facts, const Expr& offset, int rank, int axis) {
  return sameValue(facts, Linear(offset, rank).strides[axis], 1);
}

/// The most elements at which each run of a load along `axis` is aligned.
SINTER_DECL int alignedLanesOf(Facts& facts, const HookCode& code, int load, int rank, int axis) {
  const HookMemory& memory = code.origins[load].memory;
  const int bytes = sizeOf(memory.dtype);
  const Linear form(code.trace[load].index[0], rank);
  std::int64_t alignment =
      facts.powerOfTwoDividing(memory.address + form.offset * bytes, vectorBytes);
  for (int other = 0; other < rank; ++other) {
    if (other != axis) alignment = facts.powerOfTwoDividing(form.strides[other] * bytes, alignment);
  }
  return std::max(static_cast<int>(alignment) / bytes, 1);
}

SINTER_DECL PortableTiling::Factor factorOf(const Product& product, int place, bool mayTranspose) {
  const HookCode& code = product.operand(place).code;
  const int rank = length(product.operand(place).sizes);
  const int load = mainLoadOf(code);
  const auto isContiguousAlong = [&](int axis) {
    return load >= 0 && runsAlong(product.facts, code.trace[load].index[0], rank, axis);
  };
  const int depthAxis = product.depthAxis();
  const bool alongRows =
      mayTranspose && !isContiguousAlong(depthAxis) && isContiguousAlong(depthAxis - 1);
  const int axis = alongRows ? depthAxis - 1 : depthAxis;
  const bool isContiguous = isContiguousAlong(axis);
  return {place,      axis,
          !alongRows, isContiguous,
          false,      isContiguous ? alignedLanesOf(product.facts, code, load, rank, axis) : 1,
          load};
}

SINTER_DECL bool isPowerOfTwoIn(int value, int least, int most) {
  return value >= least && value <= most && std::has_single_bit(static_cast<unsigned>(value));
}

SINTER_DECL std::optional<std::string> rowsMisfit(const Product& product,
                                                  const MatmulParams& params) {
  const Expr rows = params.swap ? product.columns : product.rows;
  if (product.window) return "the Rows kernel takes no convolution";
  if (!product.facts.holds(lessEqual(rows, PortableTiling::fewRows))) {
    return concat("the Rows kernel takes at most ", PortableTiling::fewRows,
                  params.swap ? " columns" : " rows");
  }
  if (!isPowerOfTwoIn(params.tileColumns, 16, 128)) {
    return "tileColumns must be a power of two from 16 to 128";
  }
  return std::nullopt;
}

SINTER_DECL std::optional<std::string> tilesMisfit(const Product& product,
                                                   const MatmulParams& params) {
  if (params.kernel == MatmulKernel::Mma && !suitsTensorCores(product)) {
    return "tensor cores do not multiply Float32 exactly";
  }
  if (!isPowerOfTwoIn(params.tileRows, 16, 256) || !isPowerOfTwoIn(params.tileColumns, 16, 256)) {
    return "a tile's sides must be powers of two from 16 to 256";
  }
  if (params.tileRows * params.tileColumns * product.pairs > 128 * 256) {
    return "a tile's sums do not fit in registers";
  }
  return std::nullopt;
}

}  // namespace portable_tilings

SINTER_DECL bool suitsTensorCores(const Product& product) {
  return product.operand(0).dtype != DataType::Float32 || product.tf32;
}

SINTER_DECL PortableTiling::PortableTiling(const Product& product, const MatmulParams& params)
    : streams(params.kernel == MatmulKernel::Rows),
      usesTensorCores(params.kernel != MatmulKernel::Fma && suitsTensorCores(product)),
      rows(params.swap ? product.columns : product.rows),
      columns(params.swap ? product.rows : product.columns),
      terms(product.depth),
      tileRows(params.tileRows),
      tileColumns(params.tileColumns) {
  Facts& facts = product.facts;
  const DataType type = product.operand(0).dtype;
  sum = computeType(type);
  if (streams && type == DataType::Float64) usesTensorCores = false;
  // Float16 holds both Float8 types exactly.
  element = !usesTensorCores ? sum : sizeOf(type) == 1 ? DataType::Float16 : type;
  lanes = vectorBytes / sizeOf(element);
  describeFactors(product, params.swap);
  if (product.window) {
    // A filter's shape seldom changes, and dividing by it must be cheap.
    paddedChannels = roundUp(facts.value(product.operand(1).sizes[1]), lanes)->value;
    terms = paddedChannels * facts.value(product.window->filter[0]) *
            facts.value(product.window->filter[1]);
  }
  streams ? shapeStreams(product, params) : shapeTiles(product, params);
  rowTiles = streams ? 1 : ceilDiv(rows, tileRows);
  columnTiles = ceilDiv(columns, tileColumns);
  tiles = product.batches * rowTiles * columnTiles;
  steps = ceilDiv(terms, tileDepth);
  stepsPerBlock = ceilDiv(steps, params.splitK);
  splits = params.splitK == 1 ? 1 : ceilDiv(steps, maxOf(stepsPerBlock, 1));
}

SINTER_DECL void PortableTiling::describeFactors(const Product& product, bool swap) {
  using namespace portable_tilings;
  for (int place = 0; place <= product.pairs; ++place) {
    Factor& factor = factors.emplace_back(
        factorOf(product, swap ? 1 - place : place, !streams && !product.window));
    const TemplateOperand& operand = product.operand(factor.operand);
    factor.isDirect =
        !streams && operand.dtype == element && isPacked(product.facts, operand, factor.laneAxis);
  }
  allDirect = std::ranges::all_of(factors, &Factor::isDirect);

  const TemplateResult& result = product.result();
  columnAxis = product.columnAxis();
  rowAxis = product.window ? length(result.sizes) - 1 : columnAxis - 1;
  if (swap) std::swap(rowAxis, columnAxis);
  const auto storeRunsAlong = [&](int axis) {
    return runsAlong(product.facts, result.code.results[0].offset, length(result.sizes), axis);
  };
  storesAlongRows =
      !result.code.results.empty() && !storeRunsAlong(columnAxis) && storeRunsAlong(rowAxis);
}

SINTER_DECL void PortableTiling::shapeStreams(const Product& product, const MatmulParams& params) {
  const int usualDepth = 16 * lanes;
  lanes = std::clamp(factors[1].alignedLanes, lanes, 2 * lanes);
  tileRows =
      static_cast<int>(product.facts.powerOfTwoAbove(rows, usesTensorCores ? 8 : 4, fewRows));
  tileDepth = std::max(params.tileDepth == 0 ? usualDepth : params.tileDepth, 4 * lanes);
  stages = warpRows = params.stages == 0 ? 4 : params.stages;
  warpColumns = 1;
  const bool isLight =
      usesTensorCores && tileColumns * product.pairs * tileDepth <= 32 * usualDepth;
  residentBlocks = isLight ? std::max(16 / warpRows, 1) : 1;
  countSharedBytes(product.pairs);
}

SINTER_DECL void PortableTiling::shapeTiles(const Product& product, const MatmulParams& params) {
  constexpr int reservedBytes = 1024;
  const int registers = tileRows * tileColumns * product.pairs * sizeOf(sum) / 4;  // for its sums
  // Factors that wait in registers leave room for only half as many sums.
  const int warps = registers >= (allDirect ? 128 * 256 : 128 * 128) ? 8 : 4;
  warpRows = usesTensorCores ? std::max(tileRows / 64, std::min(tileRows / 16, 2))
                             : std::max(tileRows / 32, 1);
  warpColumns = std::clamp(warps / warpRows, 1, tileColumns / 16);
  residentBlocks = usesTensorCores && warps == 8 && registers <= 128 * 128 ? 2 : 1;
  const auto shape = [&](int depthBytes, int stageCount) {
    tileDepth = params.tileDepth != 0 ? params.tileDepth : depthBytes / sizeOf(element);
    stages = params.stages != 0 ? params.stages : allDirect ? stageCount : 2;
    countSharedBytes(product.pairs);
  };
  if (allDirect && usesTensorCores) {
    shape(tileRows <= 16 ? 256 : 128, registers >= 128 * 128 ? 3 : 4);
  } else {
    shape(tileRows <= 32 || sum == DataType::Float64 ? 128 : 64, tileRows <= 16 ? 3 : 4);
  }
  if (2 * (sharedBytes + reservedBytes) > product.problem.target.sharedBytesPerSm && tileRows <= 16)
    shape(128, 4);
  if (2 * (sharedBytes + reservedBytes) > product.problem.target.sharedBytesPerSm) shape(64, 4);
}

SINTER_DECL void PortableTiling::countSharedBytes(int products) {
  // The padding spreads a warp's sums over the banks.
  stagedPitch = storesAlongRows ? tileRows + 4 : tileColumns + 8;
  stagedSums = products * (storesAlongRows ? tileColumns : tileRows) * stagedPitch;
  const int staged = stagedSums * sizeOf(sum);
  const int stageBytes = (tileRows + products * tileColumns) * tileDepth * sizeOf(element);
  sharedBytes = streams ? staged * warpRows : std::max(staged, stages * stageBytes);
}

SINTER_DECL std::optional<std::string> portableMisfit(const Product& product,
                                                      const MatmulParams& params) {
  using namespace portable_tilings;
  constexpr int mostSplits = 1024;
  const bool streams = params.kernel == MatmulKernel::Rows;
  if (!streams && params.kernel != MatmulKernel::Mma && params.kernel != MatmulKernel::Fma) {
    return "there is no such kernel";
  }
  if (params.swap && (product.window || product.pairs > 1))
    return "only a lone matmul can be swapped";
  if (auto misfit = streams ? rowsMisfit(product, params) : tilesMisfit(product, params))
    return misfit;
  if (params.stages != 0 && (params.stages < 2 || params.stages > 16)) {
    return "stages must be 0, or from 2 to 16";
  }
  if (params.splitK < 1 || params.splitK > mostSplits) {
    return concat("splitK must be from 1 to ", mostSplits);
  }
  if (params.tileDepth != 0 && !isPowerOfTwoIn(params.tileDepth, 4, 256)) {
    return "tileDepth must be 0, or a power of two from 4 to 256";
  }
  const PortableTiling tiling(product, params);
  if (tiling.tileDepth < 2 * tiling.lanes)
    return concat("tileDepth must be at least ", 2 * tiling.lanes);
  const int limit = product.problem.target.sharedBytesPerBlock;
  if (tiling.sharedBytes <= limit) return std::nullopt;
  return concat("it needs ", tiling.sharedBytes, " bytes of shared memory, and a block has ",
                limit);
}

}  // namespace sinter::detail
