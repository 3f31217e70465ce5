// The portable kernel whose factors pass through a ring of stages in shared memory.
#pragma once

#include <string_view>

namespace sinter::detail::portable_text {

inline constexpr std::string_view tiledDeclarations = R"cuda(
@if doubles
using Word = double;
@else
using Word = unsigned;
@endif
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
    // Four lines that are read two chunks at a time also meet in no bank.
    const unsigned turn = Chunks >= 8 ? line % 4 * 2 + line / 4 % 2 : line * Chunks / 8 % Chunks;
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
  template <bool IfDirect, class Load>
  __device__ __forceinline__ void start(Load load, unsigned char* stage, Index k) {
    if (IfDirect != Direct) return;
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
  static __device__ __forceinline__ void read(Word* to, const unsigned char* stage, unsigned row,
                                              int slice) {
    const unsigned lane = threadIdx.x % 32;
    const auto wordAt = [&](unsigned at, unsigned k) {
      const unsigned along = AlongDepth ? k : at;
      return *reinterpret_cast<const Word*>(stage + byteAt(AlongDepth ? at : k, along / Lanes) +
                                            along % Lanes * sizeof(Word));
    };
@if doubles
    for (int i = 0; i < 2; ++i) to[i] = wordAt(row + 8 * i + lane / 4, 4 * slice + lane % 4);
@else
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
      for (int i = 0; i < 4; ++i) to[i] = wordAt(row + 8 * rowHalf(i) + lane / 4, 4 * chunk(i) + lane % 4);
    }
@endif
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
constexpr int Slices = TileDepth / (2 * Lanes), Words = 16 / sizeof(Word);

// A warp's share of one product, in squares of 16.
template <class Right>
struct Sums {
  Sum values[RowsEach][ColumnsEach][8] = {};

  static __device__ __forceinline__ unsigned firstRow() {
    return threadIdx.x / 32 % WarpRows * RowsEach * 16;
  }
  static __device__ __forceinline__ unsigned firstColumn() {
    return threadIdx.x / 32 / WarpRows % WarpColumns * ColumnsEach * 16;
  }
  struct Left {
    Word words[RowsEach][Words];
    __device__ __forceinline__ Left(const unsigned char* stage, int slice) {
#pragma unroll
      for (int i = 0; i < RowsEach; ++i) FeedA::read<false>(words[i], stage, firstRow() + 16 * i, slice);
    }
  };
  template <class Rows>
  __device__ __forceinline__ void add(const Rows& left, const unsigned char* stage, int slice) {
    Word right[ColumnsEach][Words];
#pragma unroll
    for (int j = 0; j < ColumnsEach; ++j) {
      Right::template read<true>(right[j], stage, firstColumn() + 16 * j, slice);
    }
#pragma unroll
    for (int j = 0; j < 2 * ColumnsEach; ++j) {
#pragma unroll
      for (int i = 0; i < RowsEach; ++i) {
        $mma(values[i][j / 2] + j % 2 * 4, left.words[i], right[j / 2] + j % 2 * Words / 2);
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
  constexpr int AtB = FeedA::Bytes, AtC = AtB + FeedB::Bytes;
  // Past the block's last step there are only zeros, so the main loop needs no branch.
  const auto termOf = [&](Index step) { return step < steps ? (firstStep + step) * TileDepth : terms; };
  const auto startLoads = [&](Index k) __attribute__((always_inline)) {
    feedA.start<false>(loadA, shared, k);
    feedB.start<false>(loadB, shared, k);
@if paired
    feedC.start<false>(loadC, shared, k);
@endif
  };
  const auto startCopies = [&](unsigned char* stage, Index k) __attribute__((always_inline)) {
    feedA.start<true>(loadA, stage, k);
    feedB.start<true>(loadB, stage + AtB, k);
@if paired
    feedC.start<true>(loadC, stage + AtC, k);
@endif
    commitAsyncCopies();
  };
  const auto finishLoads = [&](unsigned char* stage) __attribute__((always_inline)) {
    feedA.finish(stage);
    feedB.finish(stage + AtB);
@if paired
    feedC.finish(stage + AtC);
@endif
  };
#pragma unroll 1
  for (int step = 0; step < Stages - 1; ++step) {
    startCopies(shared + step * StageBytes, termOf(step));
    startLoads(termOf(step));
    finishLoads(shared + step * StageBytes);
  }
  // Each step fills the stage that the step before it multiplied.
  unsigned filled = (Stages - 1) * StageBytes;
#pragma unroll 1
  for (Index step = 0; step < steps; ++step) {
    unsigned char* const next = shared + filled;
    filled = filled + StageBytes == Stages * StageBytes ? 0 : filled + StageBytes;
    const unsigned char* const ready = shared + filled;
    const Index k = termOf(step + Stages - 1);
    waitAsyncCopies<Stages - 2>();
    __syncthreads();
    startLoads(k);
#pragma unroll
    for (int slice = 0; slice < Slices; ++slice) {
      const Sums<FeedB>::Left left(ready, slice);
      if (slice == 0 && Stages == 2) startCopies(next, k);
      sumsB.add(left, ready + AtB, slice);
@if paired
      sumsC.add(left, ready + AtC, slice);
@endif
      if (slice == 0 && Stages > 2) startCopies(next, k);
    }
    finishLoads(next);
  }
  waitAsyncCopies<0>();
  __syncthreads();
  sumsB.stage(staged, 0);
@if paired
  sumsC.stage(staged, 1);
@endif
)cuda";

}  // namespace sinter::detail::portable_text
