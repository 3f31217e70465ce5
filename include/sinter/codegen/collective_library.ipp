#pragma once

#include "sinter/codegen/device_library.hpp"

namespace sinter::detail {

SINTER_DECL std::span<const DeviceDefinition> collectiveLibrary() {
  static constexpr DeviceDefinition definitions[] = {
      {"ThreadGroups", R"cuda(
// A block's threads, in groups that are reduced apart. Bits 0 to 2 of `Reduced` stand for x, y
// and z. A dimension of 0 is read at run time.
template <int Reduced, int X, int Y, int Z>
struct ThreadGroups {
  static constexpr bool byCells = false;
  static __device__ __forceinline__ unsigned nx() { return X ? X : blockDim.x; }
  static __device__ __forceinline__ unsigned ny() { return Y ? Y : blockDim.y; }
  static __device__ __forceinline__ unsigned nz() { return Z ? Z : blockDim.z; }
  template <int Mask>
  static __device__ __forceinline__ unsigned extent() {
    return (Mask & 1 ? nx() : 1) * (Mask & 2 ? ny() : 1) * (Mask & 4 ? nz() : 1);
  }
  template <int Mask>
  static __device__ __forceinline__ unsigned place() {
    unsigned at = Mask & 4 && Z != 1 ? threadIdx.z : 0;
    if (Mask & 2 && Y != 1) at = at * ny() + threadIdx.y;
    if (Mask & 1 && X != 1) at = at * nx() + threadIdx.x;
    return at;
  }
  static __device__ __forceinline__ unsigned thread() { return place<7>(); }
  static __device__ __forceinline__ unsigned rank() { return place<Reduced>(); }
  static __device__ __forceinline__ unsigned size() { return extent<Reduced>(); }
  static __device__ __forceinline__ unsigned group() { return place<7 - Reduced>(); }
  static __device__ __forceinline__ unsigned groups() { return extent<7 - Reduced>(); }
  // The lanes of this warp that exist.
  static __device__ __forceinline__ unsigned lanes() {
    const unsigned rest = extent<7>() % 32;
    return rest == 0 || thread() < extent<7>() - rest ? ~0u : (1u << rest) - 1;
  }
};)cuda"},
      {"BlockGroups", R"cuda(
// The grid's blocks, in groups that are reduced apart.
template <int Reduced>
struct BlockGroups {
  template <int Mask>
  static __device__ __forceinline__ unsigned long long extent() {
    return 1ull * (Mask & 1 ? gridDim.x : 1) * (Mask & 2 ? gridDim.y : 1) *
           (Mask & 4 ? gridDim.z : 1);
  }
  template <int Mask>
  static __device__ __forceinline__ unsigned long long place() {
    unsigned long long at = Mask & 4 ? blockIdx.z : 0;
    if (Mask & 2) at = at * gridDim.y + blockIdx.y;
    if (Mask & 1) at = at * gridDim.x + blockIdx.x;
    return at;
  }
  static __device__ __forceinline__ unsigned rank() { return place<Reduced>(); }
  static __device__ __forceinline__ unsigned size() { return extent<Reduced>(); }
  static __device__ __forceinline__ unsigned long long group(long long entry) {
    return entry * extent<7 - Reduced>() + place<7 - Reduced>();
  }
};)cuda"},
      {"BlockRuns", R"cuda(
// Groups of `Size` consecutive blocks. Wherever a run starts, it holds each rank once.
template <unsigned Size>
struct BlockRuns {
  static __device__ __forceinline__ unsigned rank() { return blockIdx.x % Size; }
  static __device__ __forceinline__ unsigned size() { return Size; }
  static __device__ __forceinline__ unsigned long long group(long long entry) { return entry; }
};)cuda"},
      {"shufflePartial", R"cuda(
// The value of lane `source`, modulo 32.
template <class P>
__device__ __forceinline__ P shufflePartial(P value, unsigned lanes, unsigned source) {
  unsigned words[sizeof(P) / 4];
  memcpy(words, &value, sizeof(P));
#pragma unroll
  for (unsigned i = 0; i < sizeof(P) / 4; ++i) words[i] = __shfl_sync(lanes, words[i], source);
  memcpy(&value, words, sizeof(P));
  return value;
})cuda"},
      {"shufflePartialDown", R"cuda(
template <class P>
__device__ __forceinline__ P shufflePartialDown(P value, unsigned lanes, unsigned step) {
  unsigned words[sizeof(P) / 4];
  memcpy(words, &value, sizeof(P));
#pragma unroll
  for (unsigned i = 0; i < sizeof(P) / 4; ++i) words[i] = __shfl_down_sync(lanes, words[i], step);
  memcpy(&value, words, sizeof(P));
  return value;
})cuda"},
      {"storePartial", R"cuda(
// The words go `stride` apart, so that neighbouring threads touch neighbouring words.
template <class P>
__device__ __forceinline__ void storePartial(const P& value, unsigned* to, unsigned stride) {
  unsigned words[sizeof(P) / 4];
  memcpy(words, &value, sizeof(P));
#pragma unroll
  for (unsigned i = 0; i < sizeof(P) / 4; ++i) to[i * stride] = words[i];
})cuda"},
      {"loadPartial", R"cuda(
template <class P>
__device__ __forceinline__ void loadPartial(P& value, const unsigned* from, unsigned stride) {
  unsigned words[sizeof(P) / 4];
#pragma unroll
  for (unsigned i = 0; i < sizeof(P) / 4; ++i) words[i] = from[i * stride];
  memcpy(&value, words, sizeof(P));
})cuda"},
      {"mergeSlots", R"cuda(
// Replaces `value` with the merge of `count` stored partials that begin `step` words apart.
template <class P>
__device__ __forceinline__ void mergeSlots(P& value, const unsigned* from, unsigned stride,
                                           unsigned count, unsigned step) {
  loadPartial(value, from, stride);
#pragma unroll 8
  for (unsigned slot = 1; slot < count; ++slot) {
    P next = value;
    loadPartial(next, from + slot * step, stride);
    value.merge(next);
  }
})cuda"},
      {"LoneReducer", R"cuda(
// For groups of one thread.
template <class Groups>
struct LoneReducer : Groups {
  static constexpr bool usesShared = false;
  template <class P>
  static __device__ __forceinline__ void reduce(P&, unsigned*) {}
};)cuda"},
      {"WarpReducer", R"cuda(
// For groups inside a warp: `Size` lanes that are `Stride` apart, both powers of two.
template <class Groups, int Stride, int Size>
struct WarpReducer : Groups {
  static constexpr bool usesShared = false;
  template <class P>
  static __device__ __forceinline__ void reduce(P& value, unsigned*) {
    const unsigned lanes = Groups::lanes();
#pragma unroll
    for (int step = Stride; step < Stride * Size; step *= 2) {
      value.merge(shufflePartialDown(value, lanes, step));
    }
    value = shufflePartial(value, lanes, Groups::thread() & ~(Stride * (Size - 1)));
  }
};)cuda"},
      {"RowReducer", R"cuda(
// For groups of consecutive threads. Each warp's piece of a group has one shared slot.
template <class Groups>
struct RowReducer : Groups {
  static constexpr bool usesShared = true;
  template <class P>
  static __device__ __forceinline__ void reduce(P& value, unsigned* slots) {
    const unsigned size = Groups::size(), rank = Groups::rank(), row = Groups::group();
    const unsigned lane = Groups::thread() % 32, lanes = Groups::lanes();
    const bool wholeWarps = size % 32 == 0;
#pragma unroll
    for (unsigned step = 1; step < 32; step *= 2) {
      const P next = shufflePartialDown(value, lanes, step);
      if (wholeWarps || (lane + step < 32 && rank + step < size)) value.merge(next);
    }
    const unsigned stride = (size * Groups::groups() + 31) / 32 + Groups::groups();
    if (lane == 0 || (!wholeWarps && rank == 0)) {
      storePartial(value, slots + row + Groups::thread() / 32, stride);
    }
    __syncthreads();
    const unsigned start = row * size;
    const unsigned count = wholeWarps ? size / 32 : (start % 32 + size + 31) / 32;
    const unsigned* first = slots + row + start / 32;
    if (!wholeWarps || count <= 4) return mergeSlots(value, first, stride, count, 1);
    loadPartial(value, first + (lane < count ? lane : 0), stride);
#pragma unroll
    for (unsigned step = 1; step < 32; step *= 2) {
      if (step >= count) break;
      const P next = shufflePartialDown(value, ~0u, step);
      if ((count & (count - 1)) == 0 || lane + step < count) value.merge(next);
    }
    value = shufflePartial(value, ~0u, 0);
  }
};)cuda"},
      {"ColumnReducer", R"cuda(
// For any groups. Each run of `Fold` ranks shares a warp, and is merged there into one slot. With
// `TwoSteps`, up to four threads of a group merge the slots first, so that the rest read little.
template <class Groups, int Fold, bool TwoSteps>
struct ColumnReducer : Groups {
  static constexpr bool usesShared = true;
  template <class P>
  static __device__ __forceinline__ void reduce(P& value, unsigned* slots) {
    const unsigned rank = Groups::rank(), groups = Groups::groups();
    const unsigned count = Groups::size() / Fold, stride = count * groups;
    unsigned* column = slots + Groups::group();
#pragma unroll
    for (int step = 32 / Fold; step < 32; step *= 2) {
      value.merge(shufflePartialDown(value, ~0u, step));
    }
    if (rank % Fold == 0) storePartial(value, column + rank / Fold * groups, stride);
    __syncthreads();
    unsigned run = 1;
    if constexpr (TwoSteps) {
      run = count <= 16 ? count : count <= 64 ? 16 : (count + 3) / 4;
      const unsigned first = rank / Fold * run;
      if (rank % Fold == 0 && first < count) {
        const unsigned mine = count % run == 0 || count - first > run ? run : count - first;
        mergeSlots(value, column + first * groups, stride, mine, groups);
        storePartial(value, column + first * groups, stride);
      }
      __syncthreads();
    }
    mergeSlots(value, column, stride, (count + run - 1) / run, run * groups);
  }
};)cuda"},
      {"PartialItems", R"cuda(
template <class One, int Count>
struct PartialItems {
  using Item = One;
  static constexpr unsigned items = Count;
  Item item[Count];
  __device__ __forceinline__ void merge(const PartialItems& later) {
#pragma unroll
    for (int k = 0; k < Count; ++k) item[k].merge(later.item[k]);
  }
};)cuda"},
      {"CellReducer", R"cuda(
// For wide partials, which a few threads would be slow to merge. A cell is one item of one group,
// a row holds every cell once, and the whole block shares the work of merging rows.
template <class Groups, int Fold>
struct CellReducer : Groups {
  static constexpr bool usesShared = true, byCells = true;
  static __device__ __forceinline__ unsigned threads() { return Groups::size() * Groups::groups(); }

  // Leaves in the first row of `rows` the merge of the `count` at `from`, which may be the same.
  template <class P, bool InL2>
  static __device__ __forceinline__ void mergeRows(unsigned* rows, const unsigned* from,
                                                   unsigned count) {
    using Item = typename P::Item;
    constexpr unsigned words = sizeof(Item) / 4, batch = words <= 4 ? 8 : 2;
    const unsigned cells = Groups::groups() * P::items, row = cells * words;
    const unsigned room = Groups::size() / Fold < 16 ? Groups::size() / Fold : 16;
    const unsigned teams = (threads() + cells - 1) / cells, most = teams < room ? teams : room;
    const unsigned run = (count + most - 1) / most, runs = (count + run - 1) / run;
    const unsigned apart = InL2 ? row : run * row;
    for (unsigned job = Groups::thread(); job < cells * runs; job += threads()) {
      const unsigned cell = job % cells, first = job / cells * run;
      const unsigned end = first + run < count ? first + run : count;
      Item total = {};
      for (unsigned at = first; at < end; at += batch) {
        unsigned loaded[batch][words] = {};
#pragma unroll
        for (unsigned k = 0; k < batch; ++k) {
          if (k >= run || at + k >= end) continue;
#pragma unroll
          for (unsigned i = 0; i < words; ++i) {
            const unsigned* word = from + (at + k) * row + i * cells + cell;
            loaded[k][i] = InL2 ? loadFromL2(word) : *word;
          }
        }
#pragma unroll
        for (unsigned k = 0; k < batch; ++k) {
          if (k >= run || at + k >= end) continue;
          Item next;
          memcpy(&next, loaded[k], sizeof(Item));
          if (k == 0 && at == first) total = next; else total.merge(next);
        }
      }
      storePartial(total, rows + job / cells * apart + cell, cells);
    }
    __syncthreads();
    for (unsigned cell = Groups::thread(); cell < cells && runs > 1; cell += threads()) {
      Item total;
      mergeSlots(total, rows + cell, cells, runs, apart);
      storePartial(total, rows + cell, cells);
    }
    __syncthreads();
  }

  // Leaves the block's result in the first row.
  template <class P>
  static __device__ __forceinline__ void mergeThreads(P& value, unsigned* rows) {
    const unsigned cells = Groups::groups() * P::items;
#pragma unroll
    for (int step = 32 / Fold; step < 32; step *= 2) {
      value.merge(shufflePartialDown(value, ~0u, step));
    }
    if (Groups::rank() % Fold == 0) {
      unsigned* own = rows + Groups::rank() / Fold * Groups::groups() * (sizeof(P) / 4);
#pragma unroll
      for (unsigned k = 0; k < P::items; ++k) {
        storePartial(value.item[k], own + k * Groups::groups() + Groups::group(), cells);
      }
    }
    __syncthreads();
    mergeRows<P, false>(rows, rows, Groups::size() / Fold);
  }

  template <class P>
  static __device__ __forceinline__ void readRow(P& value, const unsigned* row) {
#pragma unroll
    for (unsigned k = 0; k < P::items; ++k) {
      loadPartial(value.item[k], row + k * Groups::groups() + Groups::group(),
                  Groups::groups() * P::items);
    }
  }

  template <class P>
  static __device__ __forceinline__ void reduce(P& value, unsigned* rows) {
    mergeThreads(value, rows);
    readRow(value, rows);
  }
};)cuda"},
      {"blockAllReduce", R"cuda(
// Gives every thread the merge of its group's values, in the order of their ranks.
template <class Reducer, bool Repeated, class P>
__device__ __forceinline__ void blockAllReduce(P& value, void* scratch) {
  Reducer::reduce(value, static_cast<unsigned*>(scratch));
  if (Repeated && Reducer::usesShared) __syncthreads();
})cuda"},
      {"GridSlots", R"cuda(
// Where the blocks of one group leave their partials for each other.
template <class Threads, class Blocks, class P>
struct GridSlots {
  unsigned* column;

  __device__ __forceinline__ GridSlots(void* workspace, long long entry)
      : column(static_cast<unsigned*>(workspace) +
               Blocks::group(entry) * Blocks::size() * wordsPerBlock() + Threads::group()) {}
  static __device__ __forceinline__ unsigned long long wordsPerBlock() {
    return sizeof(P) / 4 * Threads::groups();
  }
  __device__ __forceinline__ void put(const P& value) const {
    storePartial(value, column + Blocks::rank() * wordsPerBlock(), Threads::groups());
  }
  // Merges this thread's run of slots into `value`.
  __device__ __forceinline__ void take(P& value) const {
    const unsigned run = (Blocks::size() + Threads::size() - 1) / Threads::size();
    const unsigned first = Threads::rank() * run;
    const unsigned end = first + run < Blocks::size() ? first + run : Blocks::size();
    // Several slots are in flight at once, as each takes a trip to L2.
    constexpr unsigned batch = sizeof(P) <= 32 ? 4 : sizeof(P) <= 64 ? 2 : 1;
    for (unsigned slot = first; slot < end; slot += batch) {
      unsigned words[batch][sizeof(P) / 4];
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        const unsigned* from = column + (slot + k < end ? slot + k : slot) * wordsPerBlock();
#pragma unroll
        for (unsigned i = 0; i < sizeof(P) / 4; ++i) {
          words[k][i] = loadFromL2(from + i * Threads::groups());
        }
      }
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        P next = value;
        memcpy(&next, words[k], sizeof(P));
        if (slot + k < end) value.merge(next);
      }
    }
  }
};)cuda"},
      {"publishPartial", R"cuda(
// Leaves the block's result in its slots, which it writes only after `wait()`.
template <class Reducer, class Blocks, class P, class Wait>
__device__ __forceinline__ void publishPartial(P& value, void* scratch,
                                               const GridSlots<Reducer, Blocks, P>& slots, Wait wait) {
  if constexpr (Reducer::byCells) {
    unsigned* row = static_cast<unsigned*>(scratch);
    Reducer::mergeThreads(value, row);
    const unsigned words = slots.wordsPerBlock();
    unsigned* own = slots.column - Reducer::group() + Blocks::rank() * slots.wordsPerBlock();
    if (Reducer::thread() < words) wait();
    for (unsigned i = Reducer::thread(); i < words; i += Reducer::threads()) own[i] = row[i];
  } else {
    blockAllReduce<Reducer, false>(value, scratch);
    if (Reducer::rank() != 0) return;
    wait();
    slots.put(value);
  }
})cuda"},
      {"collectPartials", R"cuda(
// Gives every thread the merge of what the blocks of its group have published.
template <bool Repeated, class Reducer, class Blocks, class P>
__device__ __forceinline__ void collectPartials(P& value, const P& identity, void* scratch,
                                                const GridSlots<Reducer, Blocks, P>& slots) {
  if constexpr (Reducer::byCells) {
    unsigned* rows = static_cast<unsigned*>(scratch);
    Reducer::template mergeRows<P, true>(rows, slots.column - Reducer::group(), Blocks::size());
    Reducer::readRow(value, rows);
    if (Repeated) __syncthreads();
  } else {
    value = identity;
    slots.take(value);
    blockAllReduce<Reducer, Repeated>(value, scratch);
  }
})cuda"},
      {"lastBlockReduce", R"cuda(
// Returns whether this block came last in its group; only then does `value` hold the result.
template <class Reducer, class Blocks, bool Repeated, class P>
__device__ __forceinline__ bool lastBlockReduce(P& value, const P identity, void* scratch,
                                                void* workspace, unsigned* counters,
                                                long long entry) {
  const GridSlots<Reducer, Blocks, P> slots(workspace, entry);
  publishPartial(value, scratch, slots, [] {});
  __syncthreads();
  const unsigned top = Blocks::size() - 1;
  const bool last =
      Reducer::thread() == 0 && countAcquireRelease(counters + Blocks::group(entry), top) == top;
  if (!__syncthreads_or(last)) return false;
  collectPartials<Repeated>(value, identity, scratch, slots);
  return true;
})cuda"},
      {"GridMeeting", R"cuda(
// The counter rises to `blocks` as they arrive, and wraps to zero as the last of them leaves.
struct GridMeeting {
  unsigned* counter;
  unsigned blocks;

  __device__ __forceinline__ void waitUntilAllLeft() const {
    while (loadAcquire(counter) >= blocks) {}
  }
  __device__ __forceinline__ void arriveAndWait() const {
    countRelease(counter, 2 * blocks - 1);
    while (loadAcquire(counter) < blocks) {}
  }
  __device__ __forceinline__ void leave() const { countRelaxed(counter, 2 * blocks - 1); }
  __device__ __forceinline__ void leaveAfterReads() const {
    countRelease(counter, 2 * blocks - 1);
  }
};)cuda"},
      {"gridAllReduce", R"cuda(
// Gives every block of a group the result. The launch must be cooperative.
template <class Reducer, class Blocks, bool Repeated, class P>
__device__ __forceinline__ void gridAllReduce(P& value, const P identity, void* scratch,
                                              void* workspace, unsigned* counters) {
  const GridSlots<Reducer, Blocks, P> slots(workspace, 0);
  const GridMeeting meeting = {counters + Blocks::group(0), Blocks::size()};
  publishPartial(value, scratch, slots, [&] {
    if (Repeated) meeting.waitUntilAllLeft();
  });
  __syncthreads();
  if (Reducer::thread() == 0) meeting.arriveAndWait();
  __syncthreads();
  if (!Repeated && Reducer::thread() == 0) meeting.leave();
  collectPartials<false>(value, identity, scratch, slots);
  if (Repeated) {
    __syncthreads();
    if (Reducer::thread() == 0) meeting.leaveAfterReads();
  }
})cuda"},
      {"gridBarrier", R"cuda(
// Orders all accesses of a cooperative grid. Takes one counter, and leaves it at zero.
__device__ __forceinline__ void gridBarrier(unsigned* counters) {
  __syncthreads();
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {
    const GridMeeting meeting = {counters, gridDim.x * gridDim.y * gridDim.z};
    meeting.waitUntilAllLeft();
    meeting.arriveAndWait();
    meeting.leave();
  }
  __syncthreads();
})cuda"},
      {"clusterAllReduce", R"cuda(
// Gives every block of the cluster the result. `Size` is the cluster's, or 0 if unknown.
template <class Reducer, int Size, bool Repeated, class P>
__device__ __forceinline__ void clusterAllReduce(P& value, void* scratch) {
  constexpr unsigned count = sizeof(P) / 4;
  const unsigned blocks = Size ? Size : blocksInCluster(), groups = Reducer::groups();
  const unsigned stride = blocks * groups;
  void* mbarrier = scratch;
  unsigned* slots = static_cast<unsigned*>(scratch) + 2;
  if (Reducer::thread() == 0) initMbarrier(mbarrier, 1);
  __syncwarp(Reducer::lanes());  // The init runs on behalf of the warp, and racecheck sees it so.
  if (Reducer::thread() == 0) {
    arriveExpectingBytes(mbarrier, stride * sizeof(P));
    fenceMbarrierInit();
  }
  // The block's own step hides the barrier that says that every peer is ready to receive.
  arriveInClusterRelaxed();
  blockAllReduce<Reducer, false>(value, slots + stride * count);
  waitForCluster();
  unsigned words[count];
  memcpy(words, &value, sizeof(P));
  unsigned* mine = slots + rankInCluster() * groups + Reducer::group();
  for (unsigned peer = Reducer::rank(); peer < blocks; peer += Reducer::size()) {
#pragma unroll
    for (unsigned i = 0; i < count; ++i) {
      storeToPeerAsync(mine + i * stride, peer, words[i], mbarrier);
    }
  }
  // No block can exit while a store to it is under way, since it waits for them all here.
  waitForPeerStores(mbarrier, 0);
  mergeSlots(value, slots + Reducer::group(), stride, blocks, groups);
  if (Repeated) {
    __syncthreads();
    if (Reducer::thread() == 0) invalidateMbarrier(mbarrier);
  }
})cuda"},
  };
  return definitions;
}

}  // namespace sinter::detail
