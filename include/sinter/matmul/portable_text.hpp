// What the portable kernels have in common. A is the rows' factor, B the columns', and C that of a
// second product's columns.
#pragma once

#include <string_view>

namespace sinter::detail::portable_text {

inline constexpr std::string_view declarations = R"cuda(
// A row of a factor. In an image it is a pixel, with the place of the filter's corner.
struct Row {
  Index index;
  bool inside;
  Index top, left;
};

// A tile's sums wait in shared memory, in lines along which the result is stored.
constexpr int StagedLines = StoresAlongRows ? TileColumns : TileRows;
constexpr int StagedWidth = StoresAlongRows ? TileRows : TileColumns;
constexpr int SumLanes = 16 / sizeof(Sum);
constexpr int StagedVectors = Products * StagedLines * StagedWidth / SumLanes;

__device__ __forceinline__ int stagedAt(int product, int row, int column) {
  return (product * StagedLines + (StoresAlongRows ? column : row)) * StagedPitch +
         (StoresAlongRows ? row : column);
}
__device__ __forceinline__ int stagedVector(unsigned vector) {
  constexpr int across = StagedWidth / SumLanes;
  return vector / across * StagedPitch + vector % across * SumLanes;
}

__device__ __forceinline__ void copyLanes(void* to, const void* from) {
#pragma unroll
  for (int i = 0; i < Lanes * sizeof(Element); i += 16) {
    copyVector<16>(static_cast<char*>(to) + i, static_cast<const char*>(from) + i);
  }
}
)cuda";

inline constexpr std::string_view start = R"cuda(@signature {
  extern __shared__ __align__(128) unsigned char shared[];
  Sum* const staged = reinterpret_cast<Sum*>(shared);
  const unsigned thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
  const unsigned tile = blockIdx.x / unsigned(splits), split = blockIdx.x % unsigned(splits);
  // Tiles go down bands of eight, so that those which run together share their factors in L2.
  const unsigned tilesEach = rowTiles * columnTiles, bandTiles = minIndex(rowTiles, 8) * columnTiles;
  const unsigned band = tile % tilesEach / bandTiles, inBand = tile % tilesEach % bandTiles;
  const unsigned bandHeight = minIndex(unsigned(rowTiles) - 8 * band, 8u);
  const Index firstRow = Index(8 * band + inBand % bandHeight) * TileRows;
  const Index firstColumn = Index(inBand / bandHeight) * TileColumns;
  const Index firstStep = split * stepsPerBlock;
  const Index steps = minIndex(stepsPerBlock, ceilDiv(terms, TileDepth) - firstStep);
  const Index batch = tile / tilesEach;
$factors)cuda";

/// `load$X` delivers `Lanes` elements, with zeros for those that the factor lacks, unless it is
/// told that they are `whole`. A direct one only starts a copy to shared memory.
inline constexpr std::string_view factor = R"cuda(
  const auto rowOf$X = [&](Index index) {
@if isImage
    const Index line = index / outputWidth;
    return Row{line / outputHeight, index < $extent, line % outputHeight * strideY - paddingY,
               index % outputWidth * strideX - paddingX};
@else
    return Row{index, index < $extent};
@endif
  };
  const auto load$X = [&](void* to, const Row& row, Index k, bool whole) __attribute__((always_inline)) {
@if convolves
$position
@endif
    const bool inside = row.inside && k < terms$inBounds;
@if ragged
    const int count = whole ? Lanes : inside ? minIndex($remaining, Lanes) : 0;
@else
    const int count = whole || inside ? Lanes : 0;
@endif
@if direct
@if ragged
    if (!whole) return copyAsyncBefore(to, memory$X + ($offset), count, memory$X + end$X);
@endif
    copyAsyncPrefix(to, memory$X + ($offset), count * sizeof(Element));
@else
@if prefetches
    // A hook's loads are used within the step, so only L2 can take the next step's early.
    prefetchToL2(memory$X + ($offset) + TileDepth * stride$X$depthAxis, row.inside && k + TileDepth < terms);
@endif
    __align__(16) Stored$X values[Lanes] = {};
#pragma unroll
    for (int i = 0; i < Lanes; i += $piece) {
@if !ragged
      // A branch would keep the next load from starting until this one has been used.
      @load<$piece, $laneAxis>($operand, values + i, $clampedIndex);
@else
      if (i + $piece <= count) @load<$piece, $laneAxis>($operand, values + i, $indexOfLane);
@endif
    }
@if !ragged
    unsigned* const words = reinterpret_cast<unsigned*>(values);
#pragma unroll
    for (int i = 0; i < sizeof values / 4; ++i) words[i] = count == 0 ? 0 : words[i];
@endif
@if raggedPieces
    if (count % $piece != 0) {
#pragma unroll
      for (int i = 0; i < Lanes - 1; ++i) {
        if (i / $piece == count / $piece && i < count) @load<1>($operand, values + i, $indexOfLane);
      }
    }
@endif
@if !widens
    copyLanes(to, values);
@else
@if tensorCores
    __align__(16) unsigned pairs[Lanes / 2];
#pragma unroll
    for (int i = 0; i < Lanes; i += 2) pairs[i / 2] = packF16($widen(values[i]), $widen(values[i + 1]));
    copyLanes(to, pairs);
@else
#pragma unroll
    for (int i = 0; i < Lanes; ++i) static_cast<Element*>(to)[i] = $widen(values[i]);
@endif
@endif
@endif
  };
)cuda";

/// The channel and the pixel or tap of a convolution's term `k`.
inline constexpr std::string_view position =
    R"cuda(    const Index c = k % PaddedChannels, tap = k / PaddedChannels;
@if isImage
    const Index y = row.top + tap / FilterWidth * dilationY, x = row.left + tap % FilterWidth * dilationX;
@else
    const Index y = tap / FilterWidth, x = tap % FilterWidth;
@endif
)cuda";

/// From the staged sums to the result.
inline constexpr std::string_view finish = R"cuda(
  __syncthreads();
@if split
  // The block that ends last adds up the tile's parts, always in the same order.
  constexpr int Each = (StagedVectors + Threads - 1) / Threads, PartSums = StagedVectors * SumLanes;
  constexpr int PartsAtOnce = Each >= 16 ? 1 : 16 / Each;
  Sum* const parts = partials + Index(tile) * splits * PartSums;
  for (unsigned vector = thread; vector < StagedVectors; vector += Threads) {
    copyVector<16>(parts + split * PartSums + vector * SumLanes, staged + stagedVector(vector));
  }
  __syncthreads();
  const unsigned last = splits - 1;
  if (!__syncthreads_or(thread == 0 && countAcquireRelease(arrivals + tile, last) == last)) return;
  __align__(16) Sum totals[Each][SumLanes] = {};
#pragma unroll PartsAtOnce
  for (int part = 0; part < splits; ++part) {
#pragma unroll
    for (int i = 0; i < Each; ++i) {
      const Sum* const from = parts + part * PartSums + (thread + i * Threads) % StagedVectors * SumLanes;
      __align__(16) Sum values[SumLanes];
      loadVectorFromL2(reinterpret_cast<unsigned*>(values), reinterpret_cast<const unsigned*>(from));
#pragma unroll
      for (int j = 0; j < SumLanes; ++j) totals[i][j] += values[j];
    }
  }
#pragma unroll
  for (int i = 0; i < Each; ++i) {
    const unsigned vector = thread + i * Threads;
    if (vector < StagedVectors) copyVector<16>(staged + stagedVector(vector), totals[i]);
  }
  __syncthreads();
@endif
  constexpr int Across = StagedWidth / StoreLanes, Piece = StoreLanes < SumLanes ? StoreLanes : SumLanes;
#pragma unroll 2
  for (unsigned vector = thread; vector < StagedLines * Across; vector += Threads) {
    const int line = vector / Across, along = vector % Across * StoreLanes;
    const Index row = firstRow + (StoresAlongRows ? along : line);
    const Index column = firstColumn + (StoresAlongRows ? line : along);
    if (row >= rowCount || column >= columnCount) continue;
    const Sum* const from = staged + line * StagedPitch + along;
@if raggedStores
    const Index remaining = StoresAlongRows ? rowCount - row : columnCount - column;
    if (remaining < StoreLanes) {
#pragma unroll 1
      for (int i = 0; i < remaining; ++i) {
@if paired
        @store<1>(out, from + i, from + StagedLines * StagedPitch + i, $resultIndexOfLane);
@else
        @store<1>(out, from + i, $resultIndexOfLane);
@endif
      }
      continue;
    }
@endif
    __align__(16) Sum values[Products][StoreLanes];
#pragma unroll
    for (int i = 0; i < Products * StoreLanes; i += Piece) {
      copyVector<Piece * sizeof(Sum)>(&values[i / StoreLanes][i % StoreLanes],
                                      from + i / StoreLanes * StagedLines * StagedPitch + i % StoreLanes);
    }
@if paired
    @store<$storeLanes, $storeAxis>(out, values[0], values[1], $resultIndex);
@else
    @store<$storeLanes, $storeAxis>(out, values[0], $resultIndex);
@endif
  }
}
)cuda";

}  // namespace sinter::detail::portable_text
