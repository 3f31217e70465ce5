#pragma once

#include <string_view>

namespace sinter::detail {

/// One thread of the first warpgroup fills a ring of stages by tile copies, and the other
/// warpgroups multiply them. A block first does its parts of the tiles that it shares with others,
/// then its whole tiles, and last sums its share of each shared tile.
inline constexpr std::string_view hopperText = R"cuda(
constexpr int blockBytes = 64 * 128;
constexpr int tallBytes = tallPairs * tileTall * 128;
constexpr int pairRegisters = tileWide / 2;

struct Ring {
  int stage = 0;
  unsigned phase = 0;

  __device__ __forceinline__ void advance() {
    if (++stage < stages) return;
    stage = 0;
    phase ^= 1;
  }
  __device__ __forceinline__ void skip(int steps) {
    phase ^= (stage + steps) / stages & 1;
    stage = (stage + steps) % stages;
  }
};

// Steps [begin, end) of the tile whose first element is at (tall, wide). A copy is slow over rows
// that do not exist, so the last tile starts early, and its rows before `fresh` are not stored.
struct Item {
  int batch, tall, fresh, wide, begin, end;
};

@signature {
  extern __shared__ __align__(1024) unsigned char shared[];
  auto* const full = reinterpret_cast<unsigned long long*>(shared + stages * stageBytes + stagingBytes);
  auto* const empty = full + stages;
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  const int rank = blockIdx.x % cluster, unit = blockIdx.x / cluster, units = gridDim.x / cluster;
  if (threadIdx.x == 0) {
    $prefetch
    for (int stage = 0; stage < stages; ++stage) {
      initMbarrier(&full[stage], 1);
      initMbarrier(&empty[stage], 4 * tileConsumers * cluster);
    }
    fenceMbarrierInit();
  }
@if clustered
  __syncwarp();
  arriveInCluster();
  waitForCluster();
@else
  __syncthreads();
@endif

  // Bands keep the tiles of a wave close together, so that they find their operands in L2.
  const auto locate = [&](unsigned tile, int begin, int end) {
    const unsigned perBatch = tallTiles * wideTiles, perBand = band * wideTiles;
    const unsigned batch = batches == 1 ? 0 : tile / perBatch;
    tile -= batch * perBatch;
    const unsigned bandNumber = tile / perBand, inBand = tile - bandNumber * perBand;
    const unsigned height = minIndex(band, int(tallTiles - bandNumber * band));
    const unsigned across = inBand / height, down = bandNumber * band + inBand - across * height;
    const int wide = bandNumber % 2 == 0 ? across : wideTiles - 1 - across;
    const int fresh = (down * cluster + rank) * tileTall;
    return Item{int(batch), minIndex(fresh, int(lastTall)), fresh, wide * tileWide, begin, end};
  };
@if shares
  const long long sharedSteps = (long long)sharedTiles * depthSteps;
  const auto firstStepOf = [&](int sharer) { return minIndex(sharer, sharers) * sharedSteps / sharers; };
  const long long firstStep = firstStepOf(unit);
  const int firstTile = firstStep / depthSteps, firstBegin = firstStep % depthSteps;
  const int firstEnd = firstBegin + int(firstStepOf(unit + 1) - firstStep);
  const int parts = firstEnd == firstBegin ? 0 : firstEnd > depthSteps ? 2 : 1;
@else
  constexpr int parts = 0;
@endif
  const int items = parts + (wholeTiles - unit + units - 1) / units;
  const auto itemAt = [&](int place) {
    int tile = unit + (place - parts) * units, begin = 0, end = depthSteps;
@if shares
    if (place < parts) {
      tile = wholeTiles + firstTile + place;
      begin = place == 0 ? firstBegin : 0;
      end = minIndex(firstEnd - place * depthSteps, depthSteps);
    }
@endif
    return locate(tile, begin, end);
  };
@if warmsUp
  // Memory would be idle while the kernel before this one ends. L2 cannot keep a stale value.
  if (threadIdx.x < 16 && items > 0) {
    const Item item = itemAt(0);
    const int batch = item.batch, k = minIndex(item.begin + lane, item.end - 1) * tileDepth;
    $warmUp
  }
  waitForEarlierKernel();
@else
  waitForEarlierKernel();
  allowNextKernel();
@endif

  if (warp < 4) {
@if movesRegisters
    shrinkRegisters<producerRegisters>();
@endif
    if (warp == 0 && electOne()) {
      Ring ring;
      for (int place = 0; place < items; ++place) {
        const Item item = itemAt(place);
        const int batch = item.batch;
@if convolves
        const int image = item.tall / outputWidth / outputHeight;
        const int top = item.tall / outputWidth % outputHeight * strideY - paddingY;
        const int left = item.tall % outputWidth * strideX - paddingX;
        const int channelSteps = (channels + tileDepth - 1) / tileDepth;
@endif
        for (int step = item.begin; step < item.end; ++step, ring.advance()) {
@if convolves
          const int k = step % channelSteps * tileDepth;
          const int tapX = step / channelSteps % filterWidth, tapY = step / channelSteps / filterWidth;
@else
          const int k = step * tileDepth;
@endif
          unsigned char* const tall = shared + ring.stage * stageBytes;
          unsigned char* const wide = tall + tallBytes;
          void* const landed = &full[ring.stage];
          waitForMbarrier(&empty[ring.stage], ring.phase ^ 1);
          arriveExpectingBytes(landed, stageBytes);
$loads
        }
      }
@if warmsUp
      allowNextKernel();
@endif
@if clustered
      // The block must outlive the other's last releases.
      for (int stage = 0; stage < stages; ++stage, ring.advance()) {
        waitForMbarrier(&empty[ring.stage], ring.phase ^ 1);
      }
@endif
    }
  } else {
@if movesRegisters
    growRegisters<consumerRegisters>();
@endif
    const int consumer = warp / 4 - 1;
    const int firstBlock = tileConsumers == 1 ? 0 : consumer * blocks;
    const auto tallStart = matrixDescriptor(shared + firstBlock * blockBytes, blockBytes, 1024, 128);
    const auto wideStart = matrixDescriptor(shared + tallBytes, blockBytes, 1024, 128);
    const auto release = [&](int stage) {
@if clustered
      if (lane < cluster) arriveAtPeerMbarrier(&empty[stage], lane);
@else
      if (lane == 0) arriveAtMbarrier(&empty[stage]);
@endif
    };
@if storesFromRegisters
    // Four accumulators: two neighbours, and the two that lie eight rows below them.
    const auto storeFour = [&](const float* first, const float* second, int batch, int tall, int wide) {
@if storesPairs
#pragma unroll
      for (int i = 0; i < 4; i += 2) {
        const int row = tall + 4 * i, column = wide;
        if (row < rows && column < columns) @store<2, $columnAxis>(out, first + i, $secondPair$at);
      }
@else
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int $tallIndex = tall + i / 2 * 8, $wideIndex = wide + i % 2;
        if (row < rows && column < columns) @store(out, first[i], $secondValue$at);
      }
@endif
    };
@endif
    Ring ring;
@if staged
    int turn = 0;
@endif
@if pingPong
    if (consumer == 1) ring.skip(depthSteps);
    for (int place = consumer; place < items; place += 2, ring.skip(depthSteps)) {
      const Item item = itemAt(place);
      if (place > 0) syncBarrier(1 + consumer, 256);
@else
    for (int place = 0; place < items; ++place) {
      const Item item = itemAt(place);
@endif
@if promotes
      float sums[accumulators] = {};
@else
      float sums[accumulators];
      int previous = 0;
@endif
      for (int step = item.begin; step < item.end; ++step, ring.advance()) {
@if promotes
        // The tensor cores sum Float8 products with few bits, so they get only one stage each time.
        float into[accumulators];
        const bool adds = false;
@else
        float* const into = sums;
        const bool adds = step > item.begin;
@endif
        const unsigned stageStart = ring.stage * (stageBytes / 16);
        waitForMbarrier(&full[ring.stage], ring.phase);
        fenceWgmma();
#pragma unroll
        for (int k = 0; k < 4; ++k) {
#pragma unroll
          for (int block = 0; block < blocks * tallPairs; ++block) {
            constexpr int apart = tallPairs == 1 ? blockBytes : tileTall * 128;
            $multiply(into + block * (accumulators / blocks / tallPairs),
                tallStart + stageStart + (block * apart + k * tallAdvance) / 16,
                wideStart + stageStart + k * wideAdvance / 16, adds || k > 0);
          }
        }
        commitWgmma();
@if promotes
        waitWgmma<0>();
        fenceRegisters<accumulators>(into);
        release(ring.stage);
#pragma unroll
        for (int i = 0; i < accumulators; ++i) sums[i] += into[i];
@else
        waitWgmma<1>();
        if (adds) release(previous);
        previous = ring.stage;
@endif
      }
@if pingPong
      if (place + 1 < items) arriveAtBarrier(2 - consumer, 256);
@endif
@if !promotes
      waitWgmma<0>();
      fenceRegisters<accumulators>(sums);
      release(previous);
@endif
@if shares
      if (place < parts) {
        const int thread = threadIdx.x - 128;
        float* const slot = partials + (blockIdx.x * 2 + place) * (consumers * 128 * accumulators);
#pragma unroll
        for (int i = 0; i < accumulators; i += 4) {
          __align__(16) const float four[4] = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
          copyVector<16>(slot + (i * consumers * 32 + thread) * 4, four);
        }
        syncBarrier(1, consumers * 128);
        if (thread == 0) countRelease(&arrivals[(firstTile + place) * cluster + rank], ~0u);
        continue;
      }
@endif
@if hasWholeTiles
      const int batch = item.batch;
#pragma unroll
      for (int block = 0; block < blocks; ++block) {
        const float* const own = sums + block * (accumulators / blocks);
        const int top = item.tall + (firstBlock + block) * 64 + warp % 4 * 16;
        if (top < item.fresh) continue;
@if staged
        // Each warp sends its own 16 rows, so that no warp waits for another.
#pragma unroll
        for (int left = 0; left < tileWide; left += chunk) {
          unsigned packed[stores][chunk / 4];
#pragma unroll
          for (int i = 0; i < chunk / 4; ++i) {
            const int row = top + lane / 4 + i % 2 * 8;
            const int column = item.wide + left + i / 2 * 8 + lane % 4 * 2;
            const float* const first = own + left / 2;
            const float* const second = first + paired * pairRegisters;
            @epilogue<2, $columnAxis>(out, row < rows, column < columns, $packed first + 2 * i, $secondStaged$at);
          }
#pragma unroll
          for (int store = 0; store < stores; ++store, ++turn) {
            unsigned char* const buffer =
                shared + stages * stageBytes + ((warp - 4) * 2 + turn % 2) * (32 * chunk);
            if (lane == 0) waitTileStoresRead<1>();
            __syncwarp();
#pragma unroll
            for (int i = 0; i < chunk / 16; ++i) {
              const int offset = lane % 16 * (2 * chunk) + lane / 16 * 16 + i * 32;
              storeMatrices<4>(buffer + (offset ^ (offset >> 7 & (chunk / 8 - 1)) << 4), &packed[store][4 * i]);
            }
            fenceAsyncProxy();
            __syncwarp();
            if (lane == 0) {
$tileStores
              commitTileStores();
            }
          }
        }
@else
#pragma unroll
        for (int i = 0; i < pairRegisters; i += 4) {
          storeFour(own + i, own + i + paired * pairRegisters, batch, top + lane / 4,
                    item.wide + 2 * i + lane % 4 * 2);
        }
@endif
      }
@endif
    }
@if shares
    // Each sharer of a tile sums some of its elements, over all the parts and in their order.
    for (int place = 0; place < parts; ++place) {
      constexpr int threads = consumers * 128, slotFloats = threads * accumulators;
      constexpr int perBlock = pairRegisters / 4, lines = blocks * perBlock * consumers * 4;
      const int tile = firstTile + place;
      const long long start = (long long)tile * depthSteps;
      const int first = ((start + 1) * sharers - 1) / sharedSteps;
      const int count = ((start + depthSteps) * sharers - 1) / sharedSteps - first + 1;
      const int firstSlot = firstStepOf(first) < start ? 1 : 0;
      const Item item = itemAt(place);
      if (threadIdx.x == 128) {
        unsigned* const counter = &arrivals[tile * cluster + rank];
        while (loadAcquire(counter) < unsigned(count)) {}
        countRelaxed(counter, 2 * count - 1);
      }
      syncBarrier(1, threads);
      const int endLine = (unit - first + 1) * lines / count;
      for (int line = (unit - first) * lines / count + warp - 4; line < endLine; line += together * consumers * 4) {
        float totals[together][1 + paired][4] = {};
        for (int part = 0; part < count; part += deep) {
          float loaded[deep][together][1 + paired][4] = {};
          // Null where there is no such part.
          const auto lineOf = [&](int i) -> float* {
            const int d = i / (1 + paired) / together, t = i / (1 + paired) % together, pair = i % (1 + paired);
            const int own = line + t * consumers * 4, four = own / (consumers * 4);
            const int slot = ((first + part + d) * cluster + rank) * 2 + (part + d == 0 ? firstSlot : 0);
            const int skipped = (four / perBlock * paired + pair) * perBlock * threads;
            return own < endLine && part + d < count ? partials + slot * slotFloats + (skipped + own * 32) * 4 : nullptr;
          };
          constexpr int vectors = deep * together * (1 + paired);
#pragma unroll
          for (int i = 0; i < vectors; ++i) {
            const float* const from = lineOf(i);
            if (from != nullptr) {
              loadVectorFromL2(loaded[i / (1 + paired) / together][i / (1 + paired) % together][i % (1 + paired)], from + lane * 4);
            }
          }
#pragma unroll
          for (int i = 0; i < deep * together * (1 + paired) * 4; ++i) {
            const int d = i / 4 / (1 + paired) / together, t = i / 4 / (1 + paired) % together;
            totals[t][i / 4 % (1 + paired)][i % 4] += loaded[d][t][i / 4 % (1 + paired)][i % 4];
          }
          // Else the next operands would push these sums out to memory.
          __syncwarp();
          for (int i = lane; i < vectors * 4; i += 32) {
            float* const used = lineOf(i / 4);
            if (used != nullptr) discardLine(used + i % 4 * 32);
          }
        }
#pragma unroll
        for (int t = 0; t < together; ++t) {
          const int own = line + t * consumers * 4;
          const int writer = own % (consumers * 4), four = own / (consumers * 4);
          const int tall = (writer / 4 * blocks + four / perBlock) * 64 + writer % 4 * 16 + lane / 4;
          if (own >= endLine || item.tall + tall < item.fresh) continue;
          storeFour(totals[t][0], totals[t][paired], item.batch, item.tall + tall,
                    item.wide + four % perBlock * 8 + lane % 4 * 2);
        }
      }
    }
@endif
@if staged
    if (lane == 0) waitTileStoresRead<0>();
@endif
  }
})cuda";

}  // namespace sinter::detail
