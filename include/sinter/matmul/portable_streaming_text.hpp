// The portable kernel for a few rows, whose speed is that of reading the columns' factor once.
#pragma once

#include <string_view>

namespace sinter::detail::portable_text {

// Four lanes share a column, each with its own stretches of the depth. An MMA may take the depth in
// any order that is the same for both factors, so what a lane loads is already its fragment.
inline constexpr std::string_view streamingLoop = R"cuda(
  constexpr int ColumnsEach = TileColumns / 8, Turns = TileDepth / (4 * Lanes);
@if tensorCores
  constexpr int RowsEach = TileRows / 8, Words = Lanes * sizeof(Element) / 4;
  using Word = unsigned;
  const auto rowAt = [&](int i) { return Index(8 * i + lane / 4); };
  float sums[Products][ColumnsEach / 2][RowsEach][4] = {};
@else
  constexpr int RowsEach = TileRows, Words = Lanes;
  using Word = Element;
  const auto rowAt = [&](int i) { return Index(i); };
  Sum sums[Products][ColumnsEach][RowsEach] = {};
@endif
  // Rows and columns past the end repeat the last, so that only the last step needs a test.
  const auto takeStep = [&](Index first, bool whole) __attribute__((always_inline)) {
    __align__(16) Word right[Turns][Products][ColumnsEach][Words];
#pragma unroll
    for (int n = 0; n < Turns * ColumnsEach; ++n) {
      const int j = n / Turns, turn = n % Turns;
      const Row column = {minIndex(firstColumn + Index(8 * j + lane / 4), columnCount - 1), true};
      loadB(right[turn][0][j], column, first + turn * 4 * Lanes, whole);
@if paired
      loadC(right[turn][1][j], column, first + turn * 4 * Lanes, whole);
@endif
    }
#pragma unroll
    for (int n = 0; n < Turns * RowsEach; ++n) {
      const int turn = n / RowsEach, i = n % RowsEach;
      __align__(16) Word left[Words];
      loadA(left, Row{minIndex(rowAt(i), rowCount - 1), true}, first + turn * 4 * Lanes, whole);
@if tensorCores
#pragma unroll
      for (int m = 0; m < Products * ColumnsEach * Words / 4; ++m) {
        const int p = m % Products, j = m / Products % (ColumnsEach / 2) * 2;
        const int w = m / (Products * ColumnsEach / 2) * 2;
        const unsigned fragment[4] = {right[turn][p][j][w], right[turn][p][j + 1][w],
                                      right[turn][p][j][w + 1], right[turn][p][j + 1][w + 1]};
        $mma(sums[p][j / 2][i], fragment, left + w);
      }
@else
#pragma unroll
      for (int m = 0; m < Products * ColumnsEach * Words; ++m) {
        const int p = m % Products, j = m / Products % ColumnsEach, w = m / (Products * ColumnsEach);
        sums[p][j][i] += left[w] * right[turn][p][j][w];
      }
@endif
    }
  };
  const Index wholeEnd = minIndex(firstStep + steps, terms / TileDepth);
  Index step = firstStep + warp;
#pragma unroll 1
  for (; step < wholeEnd; step += WarpRows) {
    takeStep(step * TileDepth + lane % 4 * Lanes, true);
  }
@if raggedDepth
  if (step < firstStep + steps) takeStep(step * TileDepth + lane % 4 * Lanes, false);
@endif

  Sum* const own = staged + warp * StagedSums;
@if tensorCores
#pragma unroll
  for (int n = 0; n < Products * ColumnsEach * RowsEach * 2; ++n) {
    const int i = n / 4 % RowsEach, j = n / 4 / RowsEach % (ColumnsEach / 2);
    const int p = n / (ColumnsEach * RowsEach * 2);
    own[stagedAt(p, 8 * i + lane % 4 * 2 + n % 2, 16 * j + n / 2 % 2 * 8 + lane / 4)] = sums[p][j][i][n % 4];
  }
@else
#pragma unroll
  for (int n = 0; n < Products * ColumnsEach * RowsEach; ++n) {
    const int i = n % RowsEach, j = n / RowsEach % ColumnsEach, p = n / (ColumnsEach * RowsEach);
    Sum sum = sums[p][j][i];
    sum += __shfl_xor_sync(~0u, sum, 1);
    sum += __shfl_xor_sync(~0u, sum, 2);
    if (lane % 4 == 0) own[stagedAt(p, i, 8 * j + lane / 4)] = sum;
  }
@endif
  __syncthreads();
  for (unsigned n = thread; n < StagedVectors * SumLanes; n += Threads) {
    Sum* const first = staged + stagedVector(n / SumLanes) + n % SumLanes;
    Sum total = *first;
#pragma unroll
    for (int other = 1; other < WarpRows; ++other) total += first[other * StagedSums];
    *first = total;
  }
)cuda";

}  // namespace sinter::detail::portable_text
