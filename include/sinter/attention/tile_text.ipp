#pragma once

#include "sinter/attention/texts.hpp"

namespace sinter::detail::attention_text {

SINTER_DECL std::string_view definitions() {
  return R"cuda(
constexpr unsigned wholeWarp = 0xffffffffu;
constexpr float log2OfE = 1.44269504f;
constexpr int TileRows = 64 * Consumers, Scores = Columns / 2;
// A tile is cut into panels of 64 elements of depth, whose rows of 128 bytes are swizzled.
constexpr int FirstBytes = Columns * FirstWidth * 2, SecondBytes = Columns * SecondWidth * 2;
constexpr int OwnFirstBytes = TileRows * FirstWidth * 2;
constexpr int OwnBytes = OwnFirstBytes + (Backward ? TileRows * SecondWidth * 2 : 0);

// A tile of rows: HeadRows of them from `row` on, in each of `heads` heads.
struct Work { int batch, head, heads, row, part, unit, hasSteps, keyHead; };
// A tile of columns. It is `partial` if some of its scores may be hidden.
struct __align__(16) Step { int column, head, partial, last; };

struct Stages {
  unsigned char own[OwnDepth][OwnBytes];
  unsigned char first[RingDepth][FirstBytes], second[RingDepth][SecondBytes];
@if byKey
  float shifts[RingDepth][Columns], overlaps[RingDepth][Columns];
@endif
  Step steps[RingDepth];
  Work work[OwnDepth];
  unsigned long long ownFull[OwnDepth], ownFree[OwnDepth];
  unsigned long long firstFull[RingDepth], firstFree[RingDepth];
  unsigned long long secondFull[RingDepth], secondFree[RingDepth];
  int merges;
};
static_assert(sizeof(Stages) <= SharedBytes, "the launch has too little shared memory");

// Use number `count` of a ring takes the stage count % Size.
template <int Size>
__device__ __forceinline__ void awaitFull(unsigned long long (&full)[Size], unsigned count) {
  waitForMbarrier(&full[count % Size], count / Size & 1);
}
template <int Size>
__device__ __forceinline__ void awaitFree(unsigned long long (&empty)[Size], unsigned count) {
  waitForMbarrier(&empty[count % Size], ~(count / Size) & 1);
}
template <int Size>
__device__ __forceinline__ void release(unsigned long long (&empty)[Size], unsigned count) {
  __syncwarp();
  if (threadIdx.x % 32 == 0) arriveAtMbarrier(&empty[count % Size]);
}

// A thread reads a stage only if it meets the stage's barriers itself, since racecheck cannot follow
// an order that passes through another lane. Shuffles also show the compiler that a warp branches as
// one, so it keeps counts in uniform registers.
__device__ __forceinline__ int ofFirstLane(int value) { return __shfl_sync(wholeWarp, value, 0); }

__device__ __forceinline__ Work awaitWork(Stages& stages, unsigned count) {
  awaitFull(stages.ownFull, count);
  Work work = {};
  if (threadIdx.x % 32 == 0) work = stages.work[count % OwnDepth];
  return {ofFirstLane(work.batch), ofFirstLane(work.head), ofFirstLane(work.heads), ofFirstLane(work.row),
          ofFirstLane(work.part), ofFirstLane(work.unit), ofFirstLane(work.hasSteps)};
}

__device__ __forceinline__ Step awaitStep(Stages& stages, unsigned count) {
  awaitFull(stages.firstFull, count);
  Step step = {};
  if (threadIdx.x % 32 == 0) step = stages.steps[count % RingDepth];
  return {ofFirstLane(step.column), ByKey ? ofFirstLane(step.head) : 0,
          __any_sync(wholeWarp, step.partial), __any_sync(wholeWarp, step.last)};
}

// Calls visit(i, visible, head, query, key) for each of a thread's scores.
template <bool Partial, class Shows, class Visit>
__device__ __forceinline__ void visitScores(const Step& step, const int* heads, const int* rows,
                                            int columnCount, Shows shows, Visit visit) {
#pragma unroll
  for (int i = 0; i < Scores; ++i) {
    const int wanted = step.column + (int)(threadIdx.x % 4) * 2 + i / 4 * 8 + i % 2;
    const int column = Partial ? min(wanted, columnCount - 1) : wanted, row = rows[i / 2 % 2];
    const int head = ByKey ? step.head : heads[i / 2 % 2];
    const int query = ByKey ? column : row, key = ByKey ? row : column;
    visit(i, !Partial || ((wanted < columnCount) & shows(head, query, key)), head, query, key);
  }
}

template <class Shows, class Visit>
__device__ __forceinline__ void forEachScore(const Step& step, const int* heads, const int* rows,
                                             int columnCount, Shows shows, Visit visit) {
  if (step.partial) {
    visitScores<true>(step, heads, rows, columnCount, shows, visit);
  } else {
    visitScores<false>(step, heads, rows, columnCount, shows, visit);
  }
}

__device__ __forceinline__ unsigned packPair(float low, float high) { return $pack(low, high); }

// Accumulators in this order are the left operand of the next product.
__device__ __forceinline__ void packScores(unsigned* packed, const float* scores) {
#pragma unroll
  for (int i = 0; i < Scores / 2; ++i) packed[i] = packPair(scores[2 * i], scores[2 * i + 1]);
}

// The four lanes that share a row each give one word to each of the others.
__device__ __forceinline__ void transposeInQuad(unsigned* words) {
#pragma unroll
  for (int bit = 1; bit <= 2; ++bit) {
    const bool upper = threadIdx.x & bit;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i & bit) continue;
      const unsigned got = __shfl_xor_sync(wholeWarp, upper ? words[i] : words[i + bit], bit);
      words[i] = upper ? got : words[i];
      words[i + bit] = upper ? words[i + bit] : got;
    }
  }
}

// Scales and rounds the accumulators, and hands each run of eight to `put(values, half, column)`.
template <int Width, class Put>
__device__ __forceinline__ void forEachRun(const float* totals, const float* factors, Put put) {
#pragma unroll
  for (int run = 0; run < Width / 16; ++run) {
    const int half = run % 2, first = run / 2 * 16 + 2 * half;
    unsigned words[4];
    float values[8];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      words[i] = packPair(totals[first + 4 * i] * factors[half],
                          totals[first + 4 * i + 1] * factors[half]);
    }
    transposeInQuad(words);
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = $widen({(unsigned short)(words[i / 2] >> i % 2 * 16)});
    put(values, half, run / 2 * 32 + (int)threadIdx.x % 4 * 8);
  }
}

// What is taken from a score before its power gives its weight. A row without keys has no weights.
__device__ __forceinline__ float shiftOf(float logSum) {
  return logSum == -infinityOf<float>() ? infinityOf<float>() : Modified ? logSum : logSum * log2OfE;
}

// A modified score may be huge, as where it stands in for a mask, so it is not scaled first.
__device__ __forceinline__ float weightOf(float score, float shift, float rate) {
  return exp2Approx(Modified ? roundedDifference(score, shift) * log2OfE : fmaf(score, rate, -shift));
}
)cuda";
}

SINTER_DECL std::string_view hopperTiles() {
  return R"cuda(
constexpr int FillingArrivals = 1;
using Source = const TensorMap*;

// The producer warp fills a stage between these two calls.
__device__ __forceinline__ void beginFilling(void* full, unsigned bytes) {
  __syncwarp();
  if (threadIdx.x % 32 == 0) arriveExpectingBytes(full, bytes);
}
__device__ __forceinline__ void endFilling(void*) {}
__device__ __forceinline__ void finishFilling() {}

template <int Rows, int RowsInHead, int Width, int Depth>
__device__ __forceinline__ void fetch(unsigned char* to, Source source, void* full, int batch,
                                      int head, int row) {
  if (threadIdx.x % 32 != 0) return;
#pragma unroll
  for (int panel = 0; panel < Width / 64; ++panel) {
    loadTile(to + panel * Rows * 128, source, full, panel * 64, row, head, batch);
  }
}

// The shuffle lets the compiler advance a descriptor in uniform registers.
struct Descriptor {
  __device__ __forceinline__ Descriptor(const void* tile, unsigned leadingBytes) {
    const unsigned long long whole = matrixDescriptor(tile, leadingBytes, 1024, 128);
    low = __shfl_sync(wholeWarp, (unsigned)whole, 0);
    high = whole >> 32;
  }
  __device__ __forceinline__ unsigned long long at(unsigned bytes) const {
    return (unsigned long long)high << 32 | (low + bytes / 16);
  }
  unsigned low, high;
};

// Starts scores = own * streamed', for the warpgroup's rows.
template <int Depth>
__device__ __forceinline__ void startScores(float* scores, const unsigned char* own,
                                            const unsigned char* streamed) {
  const Descriptor a(own, 16), b(streamed, 16);
  fenceWgmma();
#pragma unroll
  for (int k = 0; k < (Depth + 15) / 16; ++k) {
    $scoreProduct(scores, a.at(k / 4 * TileRows * 128 + k % 4 * 32),
                  b.at(k / 4 * Columns * 128 + k % 4 * 32), k > 0);
  }
  commitWgmma();
}

// Starts totals += weights * streamed.
template <int Width>
__device__ __forceinline__ void startTotals(float* totals, unsigned* weights,
                                            const unsigned char* streamed) {
  const Descriptor b(streamed, Columns * 128);
  fenceRegisters<Scores / 2>(weights);
  fenceRegisters<Width / 2>(totals);
  fenceWgmma();
#pragma unroll
  for (int k = 0; k < Columns / 16; ++k) {
    if constexpr (Width == FirstTotals) {
      $firstProduct<0, 1>(totals, weights + 4 * k, b.at(k * 2048), true);
    } else {
      $secondProduct<0, 1>(totals, weights + 4 * k, b.at(k * 2048), true);
    }
  }
  commitWgmma();
}

// Waits for all but the latest `Pending` products, after which `values` may be read.
template <int Pending, int Count>
__device__ __forceinline__ void finishProducts(float (&values)[Count]) {
  waitWgmma<Pending>();
  fenceRegisters<Count>(values);
}

// Keeps the compiler from moving work on `values` past this point.
template <int Count>
__device__ __forceinline__ void settle(float (&values)[Count]) { fenceRegisters<Count>(values); }
__device__ __forceinline__ void showToProducts() { fenceAsyncProxy(); }
)cuda";
}

SINTER_DECL std::string_view portableTiles() {
  return R"cuda(
constexpr int FillingArrivals = 33;
struct Source {
  const Element* data;
  long long batchStride, headStride, rowStride, end;
  int heads, rows;
};

// Of 16 bytes in a tile.
template <int Rows>
__device__ __forceinline__ int placeOf(int row, int piece) {
  return (piece / 8 * Rows + row) * 128 + (piece ^ row) % 8 * 16;
}

// The producer warp fills a stage between these two calls.
__device__ __forceinline__ void beginFilling(void*, unsigned) {}
__device__ __forceinline__ void endFilling(void* full) {
  arriveAfterAsyncCopies(full);
  __syncwarp();
  if (threadIdx.x % 32 == 0) arriveAtMbarrier(full);
}
// Copies must not outlive their thread.
__device__ __forceinline__ void finishFilling() {
  commitAsyncCopies();
  waitAsyncCopies<0>();
}

template <int Rows, int RowsInHead, int Width, int Depth>
__device__ __forceinline__ void fetch(unsigned char* to, const Source& source, void*, int batch,
                                      int head, int row) {
  // One warp feeds the block, so its loop does little more than copy.
  const int top = threadIdx.x % 32 / 8;
  const Element* const start =
      source.data + batch * source.batchStride + head * source.headStride + row * source.rowStride;
  const Element* from = start + top * source.rowStride;
#pragma unroll 8
  for (int step = 0; step < Rows / 4; ++step, from += 4 * source.rowStride) {
    const int place = 4 * step + top;
    bool inside = place < source.rows - row;
    if constexpr (RowsInHead < Rows) {
      const int h = place / RowsInHead, r = place % RowsInHead;
      inside = h < source.heads - head && r < source.rows - row;
      from = start + h * source.headStride + r * source.rowStride;
    }
#pragma unroll
    for (int panel = 0; panel < Width / 64; ++panel) {
      const int piece = panel * 8 + threadIdx.x % 8;
      const int present = 64 * panel + 64 <= Depth ? 8 : min(max(Depth - 8 * piece, 0), 8);
      void* const slot = to + placeOf<Rows>(step % 2 * 4 + top, piece) + step / 2 * 1024;
      if (Depth % 8 != 0 && panel == Depth / 64) {
        copyAsyncBefore(slot, from + piece * 8, inside ? present : 0, source.data + source.end);
      } else {
        copyAsyncPrefix(slot, from + piece * 8, inside ? 2 * present : 0);
      }
    }
  }
}

// scores = own * streamed', for the warp's rows.
template <int Depth>
__device__ __forceinline__ void startScores(float* scores, const unsigned char* own,
                                            const unsigned char* streamed) {
  const int lane = threadIdx.x % 32, row = threadIdx.x % 128 / 32 * 16 + lane % 16;
#pragma unroll
  for (int i = 0; i < Scores; ++i) scores[i] = 0;
#pragma unroll
  for (int k = 0; k < (Depth + 15) / 16; ++k) {
    unsigned a[4], b[4];
    loadMatrices<4>(a, own + placeOf<TileRows>(row, 2 * k + lane / 16));
#pragma unroll
    for (int n = 0; n < Columns / 16; ++n) {
      loadMatrices<4>(b, streamed + n * 2048 +
                             placeOf<Columns>(lane / 16 * 8 + lane % 8, 2 * k + lane / 8 % 2));
      $product(scores + 8 * n, a, b);
      $product(scores + 8 * n + 4, a, b + 2);
    }
  }
}

// totals += weights * streamed.
template <int Width>
__device__ __forceinline__ void startTotals(float* totals, unsigned* weights,
                                            const unsigned char* streamed) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int k = 0; k < Columns / 16; ++k) {
#pragma unroll
    for (int n = 0; n < Width / 16; ++n) {
      unsigned b[4];
      loadMatrices<4, true>(b, streamed + k * 2048 + placeOf<Columns>(lane % 16, 2 * n + lane / 16));
      $product(totals + 8 * n, weights + 4 * k, b);
      $product(totals + 8 * n + 4, weights + 4 * k, b + 2);
    }
  }
}

// These products are done as soon as they start.
template <int Pending>
__device__ __forceinline__ void finishProducts(float*) {}
__device__ __forceinline__ void settle(float*) {}
__device__ __forceinline__ void showToProducts() {}
)cuda";
}

}  // namespace sinter::detail::attention_text
