#pragma once

#include "sinter/attention/texts.hpp"

namespace sinter::detail::attention_text {

SINTER_DECL std::string_view skeleton() {
  return R"cuda($definitions
$tiles
@signature {
  extern __shared__ __align__(1024) unsigned char shared[];
  Stages& stages = *reinterpret_cast<Stages*>(shared);
  const int lane = threadIdx.x % 32;
  const int warp = __shfl_sync(wholeWarp, (int)threadIdx.x / 32, 0);
  if (threadIdx.x == 0) {
    for (int i = 0; i < OwnDepth; ++i) {
      initMbarrier(&stages.ownFull[i], FillingArrivals);
      initMbarrier(&stages.ownFree[i], 4 * Consumers);
    }
    for (int i = 0; i < RingDepth; ++i) {
      // By key, all lanes write and read a stage's shifts and overlaps.
      initMbarrier(&stages.firstFull[i], FillingArrivals + (ByKey ? 31 : 0));
      initMbarrier(&stages.secondFull[i], FillingArrivals);
      initMbarrier(&stages.firstFree[i], (ByKey ? 128 : 4) * Consumers);
      initMbarrier(&stages.secondFree[i], 4 * Consumers);
    }
    showToProducts();
  }
  __syncthreads();
  waitForEarlierKernel();
  allowNextKernel();

  if (warp >= 4 * Consumers) {
@if tradesRegisters
    shrinkRegisters<ProducerRegisters>();
@endif
    if (warp == 4 * Consumers) {
$producer
    }
  } else {
@if tradesRegisters
    growRegisters<ConsumerRegisters>();
@endif
    const int consumer = warp / 4;
    const float rate = scale * log2OfE;
    unsigned taken = 0;  // steps
@if takesTurns
    // One warpgroup starts its products while the others work on their scores.
    const auto awaitTurn = [&] { syncBarrier(1 + consumer, 256); };
    const auto passTurn = [&] { arriveAtBarrier(1 + (consumer + 1) % Consumers, 256); };
    if (consumer == Consumers - 1) passTurn();
@else
    const auto awaitTurn = [] {};
    const auto passTurn = [] {};
@endif
    for (unsigned tile = 0;; ++tile) {
      const Work work = awaitWork(stages, tile);
      if (__any_sync(wholeWarp, work.heads == 0)) break;
      const bool hasSteps = __any_sync(wholeWarp, work.hasSteps);
      const unsigned char* const own = stages.own[tile % OwnDepth] + consumer * 64 * 128;

      // A thread has two rows. For the hooks, one that does not exist repeats one that does.
      int heads[2], rows[2];
      bool exists[2];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int place = 16 * warp + 8 * half + lane / 4;
        const int head = HeadRows == TileRows ? 0 : place / HeadRows;
        const int row = work.row + (HeadRows == TileRows ? place : place % HeadRows);
        exists[half] = head < work.heads && row < rowCount;
        heads[half] = work.head + (HeadRows == TileRows ? 0 : min(head, work.heads - 1));
        rows[half] = min(row, rowCount - 1);
      }

      const auto shows = [&](int head, int query, int key) -> bool {
@if masked
        return @load(mask, work.batch, head, query, key);
@else
        return true;
@endif
      };
      const auto modified = [&](float product, int head, int query, int key) -> float {
@if modifies
        return @modify(score, product * scale, work.batch, head, query, key);
@else
        return product;
@endif
      };
      const auto putFirst = [&](const float* values, int head, int row, int column) {
        if (column + 8 <= FirstResultDepth) {
          @store<8>(firstResult, values, work.batch, head, row, column);
@if firstIsRagged
        } else {
#pragma unroll
          for (int i = 0; i < FirstResultDepth % 8; ++i) {
            if (column >= FirstResultDepth) break;
            @store(firstResult, values[i], work.batch, head, row, column + i);
          }
@endif
        }
      };
$consumer
    }
    if (consumer == 0) awaitTurn();
  }
}
)cuda";
}

SINTER_DECL std::string_view producer() {
  return R"cuda(      const Source ownFirst = $ownFirst, first = $first, second = $second;
@if backward
      const Source ownSecond = $ownSecond;
@endif
      unsigned tile = 0, sent = 0;

      // Heads come in sections whose columns fit in L2. Within one, the tiles that a causal mask
      // leaves most to do come first.
      const auto locate = [&](unsigned unit) {
        const unsigned whole = unit / parts, sectionTiles = sectionPacks * rowTiles;
        const unsigned begin = whole / sectionTiles * sectionPacks, rest = whole % sectionTiles;
        const unsigned width = min(sectionPacks, packCount - (int)begin);
        const unsigned pack = begin + rest % width, rank = rest / width;
        Work work;
        work.unit = unit;
        work.part = unit % parts;
        work.batch = pack / packsInGroup / keyHeads;
        work.keyHead = pack / packsInGroup % keyHeads;
@if byKey
        work.head = work.keyHead;
        work.heads = 1;
        work.row = rank * HeadRows;
@else
        const int skipped = pack % packsInGroup * (TileRows / HeadRows);
        work.head = work.keyHead * groupSize + skipped;
        work.heads = min(TileRows / HeadRows, groupSize - skipped);
        work.row = (rowTiles - 1 - rank) * HeadRows;
@endif
        return work;
      };

      // 1 if the step may show a score, plus 2 if it may hide one.
      const auto classify = [&](const Work& work, int head, int column) {
        int found = column + Columns > columnCount ? 2 : 0;
@if masked
        const unsigned lastRow = min(work.row + HeadRows, rowCount) - 1;
        const unsigned lastColumn = min(column + Columns, columnCount) - 1;
#pragma unroll 1
        for (int h = 0; h < (HeadRows == TileRows ? 1 : work.heads); ++h) {
#pragma unroll 1
          for (unsigned i = (unsigned)work.row / BlockLength; i <= lastRow / BlockLength; ++i) {
#pragma unroll 1
            for (unsigned j = (unsigned)column / BlockLength; j <= lastColumn / BlockLength; ++j) {
@if byKey
              found |= @load(blocks, work.batch, head, (int)j, (int)i);
@else
              found |= @load(blocks, work.batch, work.head + h, (int)i, (int)j);
@endif
            }
          }
        }
        return found;
@else
        return found | 1;
@endif
      };

      const auto sendSecond = [&](int batch, const Step& step, unsigned count) {
        void* const full = &stages.secondFull[count % RingDepth];
        awaitFree(stages.secondFree, count);
        beginFilling(full, SecondBytes);
        fetch<Columns, Columns, SecondWidth, SecondDepth>(stages.second[count % RingDepth], second,
                                                          full, batch, step.head, step.column);
        endFilling(full);
      };
      const auto sendFirst = [&](int batch, const Step& step, unsigned count) {
        void* const full = &stages.firstFull[count % RingDepth];
@if byKey
        float shifts[(Columns + 31) / 32], overlaps[(Columns + 31) / 32];
#pragma unroll
        for (int i = 0; i < (Columns + 31) / 32; ++i) {
          const int query = min(step.column + 32 * i + lane, columnCount - 1);
          shifts[i] = @load(logSumExp, batch, step.head, query);
          overlaps[i] = @load(overlap, batch, step.head, query);
        }
@endif
        awaitFree(stages.firstFree, count);
@if byKey
#pragma unroll
        for (int i = 0; i < (Columns + 31) / 32; ++i) {
          if (32 * i + lane >= Columns) break;
          stages.shifts[count % RingDepth][32 * i + lane] = shiftOf(shifts[i]);
          stages.overlaps[count % RingDepth][32 * i + lane] = overlaps[i];
        }
        if (lane != 0) arriveAtMbarrier(full);
@endif
        if (lane == 0) stages.steps[count % RingDepth] = step;
        beginFilling(full, FirstBytes);
        fetch<Columns, Columns, FirstWidth, FirstDepth>(stages.first[count % RingDepth], first, full,
                                                        batch, step.head, step.column);
        endFilling(full);
      };
      const auto sendOwn = [&](const Work& work) {
        void* const full = &stages.ownFull[tile % OwnDepth];
        unsigned char* const to = stages.own[tile % OwnDepth];
        awaitFree(stages.ownFree, tile);
        if (lane == 0) stages.work[tile % OwnDepth] = work;
        beginFilling(full, work.hasSteps ? OwnBytes : 0);
        if (work.hasSteps) {
          fetch<TileRows, HeadRows, FirstWidth, FirstDepth>(to, ownFirst, full, work.batch,
                                                            work.head, work.row);
@if backward
          fetch<TileRows, HeadRows, SecondWidth, SecondDepth>(to + OwnFirstBytes, ownSecond, full,
                                                              work.batch, work.head, work.row);
@endif
        }
        endFilling(full);
        ++tile;
      };

      for (unsigned unit = blockIdx.x; unit < unitCount;) {
        // There is one draw for each unit, so the last one leaves the counter at zero.
        const unsigned drawn = lane == 0 ? atomicInc(nextUnit, unitCount - 1) : 0;
        Work work = locate(unit);
@if byKey
        const int stepCount = groupSize * columnTiles;
@else
        // The parts take turns along the keys, so they share evenly whatever the mask shows.
        const int stepCount = (columnTiles - work.part + parts - 1) / parts;
@endif
        // Each lane classifies one of 32 steps. A step is sent once the next is known.
        int seen = 0, column = 0, head = work.keyHead, found = 0;
        unsigned shown = 0;
        Step held = {-1};
@if !backward
        Step lagging = held;
@endif
        do {
          for (; shown == 0 && seen < stepCount; seen += 32) {
            const unsigned index = seen + lane;
@if byKey
            head = work.keyHead * groupSize + index / columnTiles;
            column = index % columnTiles * Columns;
@else
            column = (index * parts + work.part) * Columns;
@endif
            found = (int)index < stepCount ? classify(work, head, column) : 0;
            shown = __ballot_sync(wholeWarp, found & 1);
          }
          held.last = shown == 0;
          if (held.column < 0) {
            work.hasSteps = shown != 0;
            sendOwn(work);
          } else {
            sendFirst(work.batch, held, sent);
@if backward
            sendSecond(work.batch, held, sent);
@else
            // Values are used a step later than their keys.
            if (lagging.column >= 0) sendSecond(work.batch, lagging, sent - 1);
            lagging = held;
@endif
            ++sent;
          }
          const int next = (__ffs(shown) - 1) & 31;
          held.column = __shfl_sync(wholeWarp, column, next);
          held.head = __shfl_sync(wholeWarp, head, next);
          held.partial = __shfl_sync(wholeWarp, found, next) & 2;
          shown &= shown - 1;
        } while (!held.last);
@if !backward
        if (lagging.column >= 0) sendSecond(work.batch, lagging, sent - 1);
@endif
        unit = gridDim.x + __shfl_sync(wholeWarp, drawn, 0);
      }
      sendOwn({});
      finishFilling();
)cuda";
}

}  // namespace sinter::detail::attention_text
