// The portable kernel whose factors pass through a ring of stages in shared memory.
#pragma once

#include <string_view>

namespace sinter::detail::portable_text {

inline constexpr std::string_view tiledDeclarations = R"cuda(
// One factor's part of a stage: lines of 16-byte chunks, which trade places so that the same chunk of
// eight lines lies in all banks. A factor that is not direct waits in registers during a step.
template <int Rows, bool AlongDepth, bool LinesFirst, bool Direct>
struct Feed {
  static constexpr int Lines = AlongDepth ? Rows : TileDepth;
  static constexpr int Chunks = (AlongDepth ? TileDepth : Rows) / Lanes;
  static constexpr int Bytes = Lines * Chunks * 16, Count = (Lines * Chunks + Threads - 1) / Threads;
  Row rows[Count];
  __align__(16) unsigned held[Count][4];

  static __device__ __forceinline__ unsigned byteAt(unsigned line, unsigned chunk) {
    const unsigned turn = Chunks >= 8 ? line % 8 : line * Chunks / 8 % Chunks;
    return (line * Chunks + (chunk ^ turn)) * 16;
  }
  // This thread's i-th chunk.
  static __device__ __forceinline__ bool has(int i) {
    return Lines * Chunks >= Threads || threadIdx.x < Lines * Chunks;
  }
  static __device__ __forceinline__ unsigned lineOf(int i) {
    const unsigned place = threadIdx.x % Threads + i * Threads;
    return LinesFirst ? place % Lines : place / Chunks;
  }
  static __device__ __forceinline__ unsigned chunkOf(int i) {
    const unsigned place = threadIdx.x % Threads + i * Threads;
    return LinesFirst ? place / Lines : place % Chunks;
  }

  template <class RowOf>
  __device__ __forceinline__ Feed(RowOf rowOf, Index first) {
#pragma unroll
    for (int i = 0; i < Count; ++i) rows[i] = rowOf(first + (AlongDepth ? lineOf(i) : chunkOf(i) * Lanes));
  }
  template <class Load>
  __device__ __forceinline__ void start(Load load, unsigned char* stage, Index k) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      void* const to = Direct ? static_cast<void*>(stage + byteAt(lineOf(i), chunkOf(i))) : static_cast<void*>(held[i]);
      if (has(i)) load(to, rows[i], k + (AlongDepth ? chunkOf(i) * Lanes : lineOf(i)), false);
    }
  }
  __device__ __forceinline__ void finish(unsigned char* stage) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (!Direct && has(i)) copyVector<16>(stage + byteAt(lineOf(i), chunkOf(i)), held[i]);
    }
  }

@if tensorCores
  // A warp's fragments of 16 rows and two chunks: one left operand of an MMA, or two right ones.
  template <bool Right>
  static __device__ __forceinline__ void read(unsigned* to, const unsigned char* stage, unsigned row,
                                              int slice) {
    const unsigned lane = threadIdx.x % 32;
    const auto rowHalf = [](unsigned matrix) { return Right ? matrix / 2 : matrix % 2; };
    const auto chunk = [&](unsigned matrix) { return 2 * slice + (Right ? matrix % 2 : matrix / 2); };
    if constexpr (AlongDepth) {
      loadMatrices<4>(to, stage + byteAt(8 * rowHalf(lane / 8) + lane % 8, chunk(lane / 8)) +
                              row * Chunks * 16);
    } else if constexpr (sizeof(Element) == 2) {
      loadMatrices<4, true>(to, stage + byteAt(lane % 8, row / 8 + rowHalf(lane / 8)) +
                                    8 * chunk(lane / 8) * Chunks * 16);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const unsigned at = row + 8 * rowHalf(i) + lane / 4;
        to[i] = *reinterpret_cast<const unsigned*>(stage + byteAt(4 * chunk(i) + lane % 4, at / 4) +
                                                   at % 4 * 4);
      }
    }
  }
@else
  // Which is the i-th of the `Each` rows of a thread at `place` among those that share the tile.
  template <int Each>
  static __device__ __forceinline__ unsigned rowFor(unsigned place, int i) {
    constexpr int run = AlongDepth ? 1 : Each < Lanes ? Each : Lanes;
    return (i / run * (Rows / Each) + place) * run + i % run;
  }
  // Those rows' elements at the depths of one chunk, indexed by `at`.
  template <int Each>
  static __device__ __forceinline__ void read(Element* to, const unsigned char* stage, unsigned place,
                                              int slice) {
    constexpr int run = AlongDepth || Each > Lanes ? Lanes : Each;
#pragma unroll
    for (int i = 0; i < Each * Lanes; i += run) {
      const unsigned row = rowFor<Each>(place, AlongDepth ? i / Lanes : i % Each);
      copyVector<run * sizeof(Element)>(
          to + i, stage + (AlongDepth ? byteAt(row, slice)
                                      : byteAt(slice * Lanes + i / Each, row / Lanes) +
                                            row % Lanes * sizeof(Element)));
    }
  }
  template <int Each>
  static __device__ __forceinline__ int at(int i, int k) {
    return AlongDepth ? i * Lanes + k : k * Each + i;
  }
@endif
};
using FeedA = $feedA;
using FeedB = $feedB;
@if paired
using FeedC = $feedC;
@endif
constexpr int StageBytes = FeedA::Bytes + Products * FeedB::Bytes;

@if tensorCores
constexpr int RowsEach = TileRows / WarpRows / 16, ColumnsEach = TileColumns / WarpColumns / 16;
constexpr int Slices = TileDepth / (2 * Lanes);

// A warp's share of one product, in squares of 16.
template <class Right>
struct Sums {
  float values[RowsEach][ColumnsEach][8] = {};

  static __device__ __forceinline__ unsigned firstRow() {
    return threadIdx.x / 32 % WarpRows * RowsEach * 16;
  }
  static __device__ __forceinline__ unsigned firstColumn() {
    return threadIdx.x / 32 / WarpRows % WarpColumns * ColumnsEach * 16;
  }
  struct Left {
    unsigned words[RowsEach][4];
    __device__ __forceinline__ Left(const unsigned char* stage, int slice) {
#pragma unroll
      for (int i = 0; i < RowsEach; ++i) FeedA::read<false>(words[i], stage, firstRow() + 16 * i, slice);
    }
  };
  template <class Rows>
  __device__ __forceinline__ void add(const Rows& left, const unsigned char* stage, int slice) {
    unsigned right[ColumnsEach][4];
#pragma unroll
    for (int j = 0; j < ColumnsEach; ++j) {
      Right::template read<true>(right[j], stage, firstColumn() + 16 * j, slice);
    }
#pragma unroll
    for (int j = 0; j < 2 * ColumnsEach; ++j) {
#pragma unroll
      for (int i = 0; i < RowsEach; ++i) {
        $mma(values[i][j / 2] + j % 2 * 4, left.words[i], right[j / 2] + j % 2 * 2);
      }
    }
  }
  __device__ __forceinline__ void stage(Sum* staged, int product) const {
    const unsigned lane = threadIdx.x % 32;
    staged += stagedAt(product, firstRow() + lane / 4, firstColumn() + lane % 4 * 2);
#pragma unroll
    for (int n = 0; n < RowsEach * ColumnsEach * 8; ++n) {
      const int i = n / 8 / ColumnsEach, j = n / 8 % ColumnsEach;
      staged[stagedAt(0, 16 * i + n / 2 % 2 * 8, 16 * j + n / 4 % 2 * 8 + n % 2)] = values[i][j][n % 8];
    }
  }
};
@else
constexpr int RowsEach = TileRows / WarpRows / 4, ColumnsEach = TileColumns / WarpColumns / 8;
constexpr int Slices = TileDepth / Lanes;

// A thread's share of one product. A warp is four threads high and eight wide.
template <class Right>
struct Sums {
  Sum values[RowsEach][ColumnsEach] = {};

  static __device__ __forceinline__ unsigned rowPlace() {
    return threadIdx.x / 32 % WarpRows * 4 + threadIdx.x / 8 % 4;
  }
  static __device__ __forceinline__ unsigned columnPlace() {
    return threadIdx.x / 32 / WarpRows % WarpColumns * 8 + threadIdx.x % 8;
  }
  struct Left {
    __align__(16) Element values[RowsEach * Lanes];
    __device__ __forceinline__ Left(const unsigned char* stage, int slice) {
      FeedA::read<RowsEach>(values, stage, rowPlace(), slice);
    }
  };
  template <class Rows>
  __device__ __forceinline__ void add(const Rows& left, const unsigned char* stage, int slice) {
    __align__(16) Element right[ColumnsEach * Lanes];
    Right::template read<ColumnsEach>(right, stage, columnPlace(), slice);
#pragma unroll
    for (int n = 0; n < Lanes * RowsEach * ColumnsEach; ++n) {
      const int k = n / (RowsEach * ColumnsEach), i = n / ColumnsEach % RowsEach, j = n % ColumnsEach;
      values[i][j] += left.values[FeedA::at<RowsEach>(i, k)] * right[Right::template at<ColumnsEach>(j, k)];
    }
  }
  __device__ __forceinline__ void stage(Sum* staged, int product) const {
#pragma unroll
    for (int n = 0; n < RowsEach * ColumnsEach; ++n) {
      const int i = n / ColumnsEach, j = n % ColumnsEach;
      staged[stagedAt(product, FeedA::rowFor<RowsEach>(rowPlace(), i),
                      Right::template rowFor<ColumnsEach>(columnPlace(), j))] = values[i][j];
    }
  }
};
@endif

)cuda";

inline constexpr std::string_view tiledLoop = R"cuda(
  FeedA feedA(rowOfA, firstRow);
  FeedB feedB(rowOfB, firstColumn);
  Sums<FeedB> sumsB;
@if paired
  FeedC feedC(rowOfC, firstColumn);
  Sums<FeedC> sumsC;
@endif
  // Each round fills the stage that the round before it multiplied. The first ones only fill.
  constexpr int AtB = FeedA::Bytes, AtC = AtB + FeedB::Bytes;
  unsigned filled = 0;
#pragma unroll 1
  for (Index step = 0; step < steps + Stages - 1; ++step) {
    unsigned char* const next = shared + filled;
    filled = filled + StageBytes == Stages * StageBytes ? 0 : filled + StageBytes;
    const unsigned char* const ready = shared + filled;
    waitAsyncCopies<Stages - 2>();
    __syncthreads();
    if (step < steps) {
      const Index k = (firstStep + step) * TileDepth;
      feedA.start(loadA, next, k);
      feedB.start(loadB, next + AtB, k);
@if paired
      feedC.start(loadC, next + AtC, k);
@endif
    }
    commitAsyncCopies();
    if (step >= Stages - 1) {
#pragma unroll
      for (int slice = 0; slice < Slices; ++slice) {
        const Sums<FeedB>::Left left(ready, slice);
        sumsB.add(left, ready + AtB, slice);
@if paired
        sumsC.add(left, ready + AtC, slice);
@endif
      }
    }
    if (step < steps) {
      feedA.finish(next);
      feedB.finish(next + AtB);
@if paired
      feedC.finish(next + AtC);
@endif
    }
  }
  __syncthreads();
  sumsB.stage(staged, 0);
@if paired
  sumsC.stage(staged, 1);
@endif
)cuda";

}  // namespace sinter::detail::portable_text
