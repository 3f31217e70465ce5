// Draws programs with matmuls and convolutions.
#pragma once

#include <algorithm>
#include <numeric>

#include "sinter/harness/random_fusion.hpp"
#include "sinter/matmul/params.hpp"

namespace sinter::detail::random_fusion {

/// These keep a case to a second or so on the emulator.
inline constexpr std::int64_t mostTerms = 1'500'000;
inline constexpr std::int64_t mostProductElements = 24'000;

/// Whole tiles, parts of tiles and a few rows all occur.
SINTER_DECL std::int64_t FusionDrawer::drawProductSize(std::int64_t most) {
  most = std::min<std::int64_t>(most, dice_.pick({16, 64, 144, 320}));
  if (most < 16 || dice_.percent(raggedChance_)) {
    return dice_.percent(30) ? drawSize(most) : dice_.between(1, std::max<std::int64_t>(most, 1));
  }
  return 16 * dice_.between(1, most / 16);
}

SINTER_DECL int FusionDrawer::withType(int x, DataType type) {
  if (draft_.tensor(x).dtype() == type) return x;
  return draft_.add({"cast", {x}, {static_cast<int>(type)}}).value_or(x);
}

/// A new factor, which may come through a view or a prologue.
SINTER_DECL int FusionDrawer::factor(const DrawnSizes& sizes, DataType type, int summedAxis) {
  const int rank = length(sizes);
  const int kind = dice_.weighted({40, rank == 4 ? 80 : 25, 10, 8, 8, 5});
  if (kind == 1 && rank > 1) {
    // Channels-last, or transposed.
    std::vector<std::int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    DrawnSizes stored = sizes;
    const int moved = std::min(summedAxis, rank - 2);
    std::rotate(stored.begin() + moved, stored.begin() + moved + 1, stored.end());
    std::rotate(order.begin() + moved, order.end() - 1, order.end());
    return draft_.add({"permute", {input(stored, type)}, order}).value();
  }
  if (kind == 2) {
    const int wide = withType(input(sizes, DataType::Int8), type);
    const int scales = input(withSize(sizes, summedAxis, 1), type);
    return dice_.percent(50) ? wide : draft_.add({"mul", {wide, scales}}).value();
  }
  if (kind == 3) {
    const std::string call = callOf(Family::WithNumber);
    return withType(draft_.add({call, {input(sizes, commonType_)}, {3}}).value(), type);
  }
  const int axis = dice_.below(rank);
  if (kind == 4) {
    const std::int64_t start = dice_.pick({0, 3, 16});
    const int whole = input(withSize(sizes, axis, sizes[axis] + 16), type);
    return draft_.add({"slice", {whole}, {axis, start, start + sizes[axis], 1}}).value();
  }
  if (kind == 5) {
    const int first = input(withSize(sizes, axis, sizes[axis] / 2), type);
    const int second = input(withSize(sizes, axis, sizes[axis] - sizes[axis] / 2), type);
    return draft_.add({"cat", {first, second}, {axis}}).value();
  }
  return input(sizes, type);
}

/// Whether TF32 is allowed, and the result's type.
SINTER_DECL std::vector<std::int64_t> FusionDrawer::productOptions(int x) {
  const DataType type = draft_.tensor(x).dtype();
  const bool tf32 = type == DataType::Float32 && dice_.percent(40);
  const DataType usual = sizeOf(type) == 1 ? commonType_ : type;
  return {tf32, static_cast<int>(dice_.percent(15) ? DataType::Float32 : usual)};
}

SINTER_DECL std::optional<int> FusionDrawer::addLinear(int x, std::int64_t columns) {
  const int weight = factor({columns, draft_.sizesOf(x).back()}, draft_.tensor(x).dtype(), 1);
  if (dice_.percent(50)) return add({"linear", {x, weight}, productOptions(x)});
  return add({"linear with a bias", {x, weight, input({columns}, commonType_)}, productOptions(x)});
}

/// With `x` on either side, beside a vector, a matrix, a batch or itself.
SINTER_DECL std::optional<int> FusionDrawer::addMatmul(int x, std::int64_t columns) {
  const DrawnSizes sizes = draft_.sizesOf(x);
  const DataType type = draft_.tensor(x).dtype();
  const int rank = length(sizes);
  if (rank > 1 && sizes[rank - 2] <= columns && dice_.percent(25)) {
    std::vector<std::int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rank - 1], order[rank - 2]);
    return add({"matmul", {x, draft_.add({"permute", {x}, order}).value()}, productOptions(x)});
  }
  const bool onLeft = rank == 1 || sizes[rank - 2] < sizes.back() / 4 || dice_.percent(75);
  const std::int64_t depth = onLeft ? sizes.back() : sizes[rank - 2];
  DrawnSizes other(sizes.begin(), sizes.end() - std::min(rank, 2));
  for (std::int64_t& size : other) size = dice_.percent(25) ? 1 : size;
  if (dice_.percent(25)) other.clear();
  if (length(other) < 2 && rank < 4 && columns > 2 && dice_.percent(15)) {
    other.insert(other.begin(), rank == 3 && other.empty() ? sizes[0] : 2);
    columns /= 2;
  }
  other.insert(other.end(), {onLeft ? depth : columns, onLeft ? columns : depth});
  if (dice_.percent(8)) other = {depth};
  const int summedAxis = std::max(length(other) - (onLeft ? 2 : 1), 0);
  std::vector<int> operands = {x, factor(other, type, summedAxis)};
  if (!onLeft) std::swap(operands[0], operands[1]);
  if (sizeOf(type) > 1 || rank == 1 || other.size() == 1) {
    return add({"matmul", operands, productOptions(x)});
  }
  const DrawnSizes perRow = {draft_.sizesOf(operands[0]).end()[-2], 1};
  const DrawnSizes perColumn = {draft_.sizesOf(operands[1]).back()};
  for (const DrawnSizes& shape : {perRow, perColumn}) {
    operands.push_back(input(dice_.percent(50) ? shape : DrawnSizes{}, DataType::Float32));
  }
  return add({"scaledMatmul", operands, productOptions(x)});
}

/// The filter's height and width, then the stride, the padding and the dilation along each.
SINTER_DECL std::vector<std::int64_t> FusionDrawer::drawWindow(const DrawnSizes& image) {
  std::vector<std::int64_t> window(8);
  for (int axis = 0; axis < 2; ++axis) {
    const std::array<std::int64_t, 4> drawn = {dice_.pick({1, 2, 3, 3, 3}),
                                               dice_.pick({1, 1, 2, 3}), dice_.pick({0, 1, 1, 3}),
                                               dice_.pick({1, 1, 1, 2})};
    const bool square = axis == 1 && dice_.percent(60);
    for (int k = 0; k < 4; ++k) window[2 * k + axis] = square ? window[2 * k] : drawn[k];
    const std::int64_t lacking = (window[axis] - 1) * window[6 + axis] + 1 - image.end()[axis - 2];
    window[4 + axis] = std::max(window[4 + axis], (lacking + 1) / 2);
  }
  return window;
}

SINTER_DECL std::optional<int> FusionDrawer::addConvolution(
    int x, std::int64_t filters, const std::vector<std::int64_t>& window) {
  const DrawnSizes sizes = {filters, draft_.sizesOf(x).end()[-3], window[0], window[1]};
  const int weight = factor(sizes, draft_.tensor(x).dtype(), 1);
  std::vector<std::int64_t> numbers = productOptions(x);
  numbers.insert(numbers.end(), window.begin() + 2, window.end());
  if (dice_.percent(50)) return add({"conv2d", {x, weight}, numbers});
  return add({"conv2d with a bias", {x, weight, input({filters}, commonType_)}, numbers});
}

/// One product of `x`, or two that are gated or joined.
SINTER_DECL void FusionDrawer::addProducts(int x) {
  const DrawnSizes sizes = draft_.sizesOf(x);
  const int rank = length(sizes);
  if (rank == 0 || elementsOf(sizes) > mostProductElements) return;
  const bool convolves = rank > 2 && rank <= 4 && dice_.percent(rank == 4 ? 80 : 10);
  const bool quantizes = !convolves && commonType_ != DataType::Float64 && dice_.percent(15);
  x = withType(x,
               quantizes ? dice_.pick({DataType::Float8E4M3, DataType::Float8E5M2}) : commonType_);
  const std::vector<std::int64_t> window = convolves ? drawWindow(sizes) : DrawnSizes{};
  const std::int64_t depth = std::max<std::int64_t>(sizes.end()[convolves ? -3 : -1], 1);
  const std::int64_t most = std::min(mostTerms / elementsOf(sizes) / (convolves ? 6 : 1),
                                     mostProductElements / (elementsOf(sizes) / depth));
  const std::int64_t columns = drawProductSize(most);
  const int form = dice_.weighted({convolves ? 0 : 40, 35, 12, 13});
  if (form == 0) {
    addMatmul(x, columns);
    return;
  }
  const auto addOne = [&](std::int64_t width) {
    const int sums = (convolves ? addConvolution(x, width, window) : addLinear(x, width)).value();
    return dice_.percent(40) ? add({dice_.pick({"relu", "silu", "geluTanh"}), {sums}}).value()
                             : sums;
  };
  const int first = addOne(columns);
  if (form == 2) combine(first, addOne(columns));
  if (form == 3) {
    const bool alongColumns = dice_.percent(75);
    const int second = addOne(alongColumns ? drawProductSize(most) : columns);
    add({"cat", {first, second}, {alongColumns ? (convolves ? -3 : -1) : 0}});
  }
}

/// At these sizes, only forcing Wgmma makes the planner pack factors.
SINTER_DECL void FusionDrawer::forceParameters() {
  const bool narrow = isNarrowFloat(commonType_);
  const MatmulKernel kernel =
      narrow && dice_.percent(75)
          ? MatmulKernel::Wgmma
          : dice_.pick({narrow ? MatmulKernel::Mma : MatmulKernel::Fma, MatmulKernel::Fma});
  const bool wgmma = kernel == MatmulKernel::Wgmma;
  const bool swap = wgmma && dice_.percent(20);
  const std::vector<std::int64_t> numbers = {
      static_cast<int>(kernel),
      swap ? dice_.pick({8, 16, 64}) : dice_.pick({64, 128, 128}),
      wgmma && !swap ? dice_.pick({64, 96, 128, 128, 256}) : dice_.pick({64, 128}),
      dice_.pick({0, 0, 2, 3}),
      wgmma && !swap && dice_.percent(25) ? 2 : 1,
      dice_.pick({1, 2, 16}),
      wgmma && !swap && dice_.percent(20),
      swap,
      dice_.pick({1, 1, 2, 5}),
      wgmma && dice_.percent(25)};
  draft_.add({"scheduleMatmul", {values_.back()}, numbers});
}

SINTER_DECL void FusionDrawer::drawProducts() {
  commonType_ = dice_.pick({DataType::BFloat16, DataType::BFloat16, DataType::Float16,
                            DataType::Float16, DataType::Float32, DataType::Float64});
  raggedChance_ = dice_.pick({0, 0, 30, 90});
  oddLayoutChance_ = dice_.pick({0, 0, 15, 60});
  const int rank = dice_.weighted({0, 4, 46, 25, 25});
  DrawnSizes sizes(rank);
  const int summedAxis = rank == 4 ? 1 : rank - 1;
  sizes[summedAxis] = drawProductSize(rank == 4 ? 80 : 320);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (axis == summedAxis) continue;
    const std::int64_t room = mostProductElements / elementsOf(sizes);
    if (axis == rank - 2 && rank < 4) {
      sizes[axis] = dice_.percent(50) ? drawProductSize(room) : drawSize(room);
    } else {
      sizes[axis] = drawSize(std::min<std::int64_t>(room, axis == 0 ? 3 : 12));
    }
  }
  values_.push_back(factor(sizes, commonType_, summedAxis));
  for (int before = dice_.weighted({60, 25, 15}); before > 0; --before) addOperation();
  const int stepsBefore = draft_.stepCount();
  addProducts(values_.back());
  if (draft_.stepCount() == stepsBefore) addProducts(values_.front());
  for (int after = dice_.between(0, 7); after > 0; --after) {
    if (dice_.percent(15)) {
      addProducts(recentValue());
    } else {
      addOperation();
    }
  }
  if (dice_.percent(35)) addUpdate(recentValue());
  addOutputs();
  if (dice_.percent(40)) forceParameters();
  draft_.rewind(draft_.stepCount());
}

}  // namespace sinter::detail::random_fusion
