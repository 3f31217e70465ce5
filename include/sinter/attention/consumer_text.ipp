#pragma once

#include "sinter/attention/texts.hpp"

namespace sinter::detail::attention_text {

SINTER_DECL std::string_view forwardConsumer() {
  return R"cuda(      const float lowest = -infinityOf<float>();
      // Maxima are in powers of two, unless the scores are modified.
      constexpr float topRate = Modified ? log2OfE : 1;
      float totals[FirstTotals / 2] = {}, scores[Scores] = {};
      float tops[2] = {lowest, lowest}, sums[2] = {0, 0}, factors[2];
      unsigned weights[Scores / 2];

      // Turns products into weights, and finds the factors for what came before.
      const auto weigh = [&](const Step& step) {
        const auto apply = [&](int i, bool visible, int head, int query, int key) {
          const float score = modified(scores[i], head, query, key);
          scores[i] = visible ? score : lowest;
        };
        forEachScore(step, heads, rows, columnCount, shows, apply);
        float chains[4], shifts[2];
#pragma unroll
        for (int i = 0; i < Scores; ++i) {
          chains[i % 4] = i < 4 ? scores[i] : fmaxf(chains[i % 4], scores[i]);
        }
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          float top = fmaxf(chains[2 * half], chains[2 * half + 1]);
          top = fmaxf(top, __shfl_xor_sync(wholeWarp, top, 1));
          top = fmaxf(top, __shfl_xor_sync(wholeWarp, top, 2));
          top = fmaxf(tops[half], Modified ? top : top * rate);
          shifts[half] = top == lowest ? 0 : top;
          factors[half] = exp2Approx((tops[half] - shifts[half]) * topRate);
          tops[half] = top;
        }
#pragma unroll
        for (int i = 0; i < Scores; ++i) {
          scores[i] = weightOf(scores[i], shifts[i / 2 % 2], rate);
          chains[i % 4] = i < 4 ? scores[i] : chains[i % 4] + scores[i];
        }
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          sums[half] = fmaf(sums[half], factors[half], chains[2 * half] + chains[2 * half + 1]);
        }
        settle(scores);
      };

      // The unused end of a cache may hold anything, and 0 times NaN is NaN.
      const auto clearUnseenValues = [&](const Step& step) {
@if clearsValues
        if (!step.partial) return;
        awaitFull(stages.secondFull, taken);
        const int key = step.column + threadIdx.x;
        bool seen = threadIdx.x >= Columns || key >= columnCount;
        for (int head = work.head; !seen && head < work.head + work.heads; ++head) {
          for (int query = 0; !seen && query < rowCount; ++query) {
            seen = shows(head, query, key);
          }
        }
        for (int piece = 0; !seen && piece < SecondWidth / 8; ++piece) {
          const int row = piece / 8 * Columns + threadIdx.x;
          reinterpret_cast<uint4*>(stages.second[taken % RingDepth])[row * 8 + (piece + lane) % 8] = {};
        }
        showToProducts();
        syncBarrier(1, 128);
@endif
      };

      if (hasSteps) {
        Step step = awaitStep(stages, taken);
        startScores<FirstDepth>(scores, own, stages.first[taken % RingDepth]);
        finishProducts<0>(scores);
        release(stages.firstFree, taken);
        weigh(step);
        packScores(weights, scores);
        clearUnseenValues(step);
        // The next scores are weighed while the last weights meet their values.
        Step next = step.last ? step : awaitStep(stages, taken + 1);
        for (++taken; !step.last; ++taken) {
          step = next;
          awaitTurn();
          startScores<FirstDepth>(scores, own, stages.first[taken % RingDepth]);
          awaitFull(stages.secondFull, taken - 1);
          startTotals<FirstTotals>(totals, weights, stages.second[(taken - 1) % RingDepth]);
          passTurn();
          finishProducts<1>(scores);
          release(stages.firstFree, taken);
          weigh(step);
          // This branch also keeps the assembler from moving the wait below above the weighing.
          if (!step.last) next = awaitStep(stages, taken + 1);
          finishProducts<0>(totals);
          release(stages.secondFree, taken - 1);
          packScores(weights, scores);
#pragma unroll
          for (int i = 0; i < FirstTotals / 2; ++i) totals[i] *= factors[i / 2 % 2];
          clearUnseenValues(step);
        }
        release(stages.ownFree, tile);
        awaitFull(stages.secondFull, taken - 1);
        startTotals<FirstTotals>(totals, weights, stages.second[(taken - 1) % RingDepth]);
        finishProducts<0>(totals);
        release(stages.secondFree, taken - 1);
      } else {
        release(stages.ownFree, tile);
      }

#pragma unroll
      for (int half = 0; half < 2; ++half) {
        sums[half] += __shfl_xor_sync(wholeWarp, sums[half], 1);
        sums[half] += __shfl_xor_sync(wholeWarp, sums[half], 2);
      }
      // Returns what the row's totals are multiplied by.
      const auto finishRow = [&](float top, float sum, bool writes, int head, int row) {
        const float logSum = fmaf(log2Approx(sum), 1 / log2OfE, top * (topRate / log2OfE));
        if (writes) @store(secondResult, logSum, work.batch, head, row);
        return sum == 0 ? 0.0f : reciprocalApprox(sum);
      };
@if splits
      // Each part leaves its rows' totals, maxima and sums. The last to finish merges them in order.
      constexpr int Record = FirstTotals + 4;
      const auto recordOf = [&](int unit, int place) {
        return partials + (unit * keptRows + place) * Record;
      };
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (!exists[half]) continue;
        float2* const record = (float2*)recordOf(work.unit, 16 * warp + 8 * half + lane / 4);
#pragma unroll
        for (int i = 0; i < FirstTotals / 8; ++i) {
          record[4 * i + lane % 4] = {totals[4 * i + 2 * half], totals[4 * i + 2 * half + 1]};
        }
        if (lane % 4 < 2) record[FirstTotals / 2 + lane % 4] = {tops[half], sums[half]};
      }
      syncBarrier(1, 128);
      if (threadIdx.x == 0) {
        stages.merges = countAcquireRelease(finishedParts + work.unit / parts, parts - 1) == parts - 1;
      }
      syncBarrier(1, 128);
      const int runs = stages.merges ? work.heads * HeadRows * (FirstTotals / 8) : 0;
      for (int run = threadIdx.x; run < runs; run += 128) {
        const int place = run / (FirstTotals / 8), column = run % (FirstTotals / 8) * 8;
        const int head = work.head + place / HeadRows, row = work.row + place % HeadRows;
        if (row >= rowCount) continue;
        float merged[8] = {}, top = lowest, sum = 0;
#pragma unroll 4
        for (int part = 0; part < parts; ++part) {
          const float* const record = recordOf(work.unit - work.part + part, place);
          float more[12];
          loadVectorFromL2(more, record + column);
          loadVectorFromL2(more + 4, record + column + 4);
          loadVectorFromL2(more + 8, record + FirstTotals);
          const float greater = fmaxf(top, more[8]), shift = greater == lowest ? 0 : greater;
          const float kept = exp2Approx((top - shift) * topRate);
          const float added = exp2Approx((more[8] - shift) * topRate);
          top = greater;
          sum = fmaf(sum, kept, more[9] * added);
#pragma unroll
          for (int i = 0; i < 8; ++i) merged[i] = fmaf(merged[i], kept, more[i] * added);
        }
        const float factor = finishRow(top, sum, column == 0, head, row);
#pragma unroll
        for (int i = 0; i < 8; ++i) merged[i] *= factor;
        putFirst(merged, head, row, column);
      }
@else
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        factors[half] = finishRow(tops[half], sums[half], exists[half] && lane % 4 == 0,
                                  heads[half], rows[half]);
      }
      forEachRun<FirstTotals>(totals, factors, [&](const float* values, int half, int column) {
        if (exists[half]) putFirst(values, heads[half], rows[half], column);
      });
@endif
)cuda";
}

SINTER_DECL std::string_view gradientConsumer() {
  return R"cuda(      // Where the gradients are too deep for the registers, each part has some of their panels.
      const int firstColumn = work.part * FirstTotals, offset = firstColumn / 64 * Columns * 128;
      float totals[FirstTotals / 2] = {};
@if byKey
      float valueTotals[SecondTotals / 2] = {};
@else
      // A row's overlap is its output times its gradient. The pass over the keys needs it too.
      float shifts[2], overlaps[2] = {};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        shifts[half] = shiftOf(@load(logSumExp, work.batch, heads[half], rows[half]));
        const int head = heads[half], row = rows[half];
#pragma unroll
        for (int run = 0; run < (SecondDepth + 24) / 32; ++run) {
          const int column = 32 * run + lane % 4 * 8;
          if (32 * run + 32 > SecondDepth && column + 8 > SecondDepth) break;
          __align__(16) Element outputs[8];
          __align__(16) Element gradients[8];
          @load<8>(output, outputs, work.batch, head, row, column);
          @load<8>(gradient, gradients, work.batch, head, row, column);
#pragma unroll
          for (int i = 0; i < 8; ++i) {
            overlaps[half] = fmaf($widen(outputs[i]), $widen(gradients[i]), overlaps[half]);
          }
        }
@if secondIsRagged
        for (int column = SecondDepth / 8 * 8 + lane % 4; column < SecondDepth; column += 4) {
          overlaps[half] = fmaf(@load(output, work.batch, head, row, column),
                                @load(gradient, work.batch, head, row, column), overlaps[half]);
        }
@endif
      }
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        overlaps[half] += __shfl_xor_sync(wholeWarp, overlaps[half], 1);
        overlaps[half] += __shfl_xor_sync(wholeWarp, overlaps[half], 2);
        if (exists[half] && lane % 4 == 0) {
          @store(secondResult, overlaps[half], work.batch, heads[half], rows[half]);
        }
      }
@endif
      if (!hasSteps) release(stages.ownFree, tile);
      for (bool more = hasSteps; more; ++taken) {
        const int stage = taken % RingDepth;
        float scores[Scores], products[Scores];
        unsigned weights[Scores / 2], changes[Scores / 2];
        const Step step = awaitStep(stages, taken);
        more = !step.last;
        awaitTurn();
        startScores<FirstDepth>(scores, own, stages.first[stage]);
        awaitFull(stages.secondFull, taken);
        startScores<SecondDepth>(products, own + OwnFirstBytes, stages.second[stage]);
        passTurn();
@if byKey
        const auto ofColumn = [&](const float* all, int i) {
          const float2 pair = reinterpret_cast<const float2*>(all)[i / 4 * 4 + lane % 4];
          return i % 2 ? pair.y : pair.x;
        };
        const auto shiftAt = [&](int i) { return ofColumn(stages.shifts[stage], i); };
        const auto overlapAt = [&](int i) { return ofColumn(stages.overlaps[stage], i); };
@else
        const auto shiftAt = [&](int i) { return shifts[i / 2 % 2]; };
        const auto overlapAt = [&](int i) { return overlaps[i / 2 % 2]; };
@endif

        // Each score becomes its weight times the slope of the score function.
        float previous = 0;
        const auto apply = [&](int i, bool visible, int head, int query, int key) {
          float weight = weightOf(modified(scores[i], head, query, key), shiftAt(i), rate);
@if modifies
          const float sloped = weight * @modify(slope, scores[i] * scale, work.batch, head, query, key);
@else
          const float sloped = weight;
@endif
          scores[i] = visible ? sloped : 0;
          weight = visible ? weight : 0;
          if (i % 2) weights[i / 2] = packPair(previous, weight);
          previous = weight;
        };
        finishProducts<1>(scores);
        forEachScore(step, heads, rows, columnCount, shows, apply);
        settle(scores);
@if byKey
        startTotals<SecondTotals>(valueTotals, weights, stages.second[stage] + offset);
        finishProducts<1>(products);
@else
        finishProducts<0>(products);
        release(stages.secondFree, taken);
@endif
        if (!more) release(stages.ownFree, tile);
#pragma unroll
        for (int i = 0; i < Scores; ++i) scores[i] *= products[i] - overlapAt(i);
        packScores(changes, scores);
        startTotals<FirstTotals>(totals, changes, stages.first[stage] + offset);
        finishProducts<0>(totals);
@if byKey
        settle(valueTotals);
        release(stages.secondFree, taken);
        arriveAtMbarrier(&stages.firstFree[stage]);
@else
        release(stages.firstFree, taken);
@endif
      }

      const float scales[2] = {scale, scale};
      forEachRun<FirstTotals>(totals, scales, [&](const float* values, int half, int column) {
        if (exists[half]) putFirst(values, heads[half], rows[half], firstColumn + column);
      });
@if byKey
      const float ones[2] = {1, 1};
      forEachRun<SecondTotals>(valueTotals, ones, [&](const float* values, int half, int column) {
        column += firstColumn;
        if (exists[half] && column + 8 <= SecondDepth) {
          @store<8>(secondResult, values, work.batch, heads[half], rows[half], column);
@if secondIsRagged
        } else if (exists[half] && column < SecondDepth) {
#pragma unroll
          for (int i = 0; i < SecondDepth % 8; ++i) {
            @store(secondResult, values[i], work.batch, heads[half], rows[half], column + i);
          }
@endif
        }
      });
@endif
)cuda";
}

}  // namespace sinter::detail::attention_text
