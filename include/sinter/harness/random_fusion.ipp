#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

#include "sinter/harness/random_fusion.hpp"

namespace sinter::detail {
namespace random_fusion {

inline constexpr std::int64_t mostElements = 5000;
inline constexpr int mostAxes = 4;

SINTER_DECL std::int64_t elementsOf(const DrawnSizes& sizes) {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= std::max<std::int64_t>(size, 1);
  return count;
}

SINTER_DECL DrawnSizes withSize(DrawnSizes sizes, int axis, std::int64_t size) {
  sizes[axis] = size;
  return sizes;
}

SINTER_DECL FusionDrawer::FusionDrawer(CaseDraft& draft)
    : draft_(draft),
      dice_(draft.dice),
      isScheduled_(draft.drawn().mode == RandomMode::Scheduled),
      dynamicChance_(isScheduled_ ? dice_.pick({0, 0, 50, 100}) : dice_.pick({0, 50, 100})),
      oddLayoutChance_(isScheduled_ ? dice_.pick({0, 0, 0, 50}) : dice_.pick({0, 40, 90})),
      emptyChance_(dice_.percent(isScheduled_ ? 2 : 8) ? 30 : 0) {
  if (!isScheduled_ || dice_.percent(20)) commonType_ = drawType();
  const RandomMode mode = draft.drawn().mode;
  broadcastWeight_ = isScheduled_ ? dice_.pick({0, 15, 40}) : 10;
  viewWeight_ = isScheduled_ ? dice_.pick({0, 0, 15, 60}) : dice_.pick({10, 40, 90});
  if (!isScheduled_ && mode != RandomMode::Pointwise) {
    reductionWeight_ = dice_.pick({5, 25});
    normWeight_ = dice_.pick({0, 15});
  }
}

SINTER_DECL std::int64_t FusionDrawer::drawSize(std::int64_t most) {
  if (dice_.percent(emptyChance_)) return 0;
  if (dice_.percent(isScheduled_ ? 3 : 10)) return 1;
  most = std::max<std::int64_t>(most, 2);
  if (most >= 4 && dice_.percent(35)) {
    return std::min<std::int64_t>(most / 4 * 4, dice_.pick({4, 8, 12, 16, 32, 64, 128, 1024}));
  }
  return dice_.between(2, std::min<std::int64_t>(most, dice_.pick({7, 13, 40, 300})));
}

SINTER_DECL DrawnSizes FusionDrawer::drawShape() {
  DrawnSizes sizes(dice_.weighted({isScheduled_ ? 0 : 3, 12, 48, 30, 7}));
  for (int axis = length(sizes) - 1; axis >= 0; --axis) {
    // Room is left for the axes still to come, and for operations that add elements.
    sizes[axis] = drawSize((mostElements / 2 / elementsOf(sizes)) >> (2 * axis));
  }
  if (length(sizes) > 1 && dice_.percent(25)) std::swap(sizes.front(), sizes.back());
  return sizes;
}

SINTER_DECL DataType FusionDrawer::drawType() {
  if (dice_.percent(35)) return DataType::Float32;
  if (!isScheduled_ && dice_.percent(60)) return static_cast<DataType>(dice_.below(dataTypeCount));
  return dice_.pick({DataType::Float16, DataType::BFloat16, DataType::Float64, DataType::Int32});
}

SINTER_DECL void FusionDrawer::drawLayout(harness::RandomTensor& tensor) {
  const int rank = length(tensor.sizes);
  std::vector<std::int64_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (dice_.percent(40)) order = dice_.permutation(rank);
  DrawnSizes strides(rank);
  std::int64_t stride = dice_.percent(15) ? dice_.between(2, 3) : 1;
  for (const std::int64_t axis : order) {
    // Dense, reversed, expanded or overlapping.
    const std::array<std::int64_t, 4> choices = {stride, -stride, 0, 1};
    strides[axis] = choices[dice_.weighted({76, 9, 9, 6})];
    stride *= std::max<std::int64_t>(tensor.sizes[axis], 1);
    if (dice_.percent(25)) stride += dice_.pick({1, 3, 4, 8});
  }
  tensor.strides = strides;
  if (dice_.percent(35)) tensor.misalignment = dice_.between(1, 7);
}

SINTER_DECL int FusionDrawer::input(const DrawnSizes& sizes, DataType type,
                                    std::int64_t indexBound) {
  harness::RandomInput drawn{
      .tensor = {
          .dtype = type, .sizes = sizes, .seed = dice_.next() % 1000, .indexBound = indexBound}};
  for (const std::int64_t size : sizes) {
    // Only on the automatic path does a dynamic axis broadcast.
    const bool mayVary = !isScheduled_ || size != 1;
    drawn.declared.push_back(mayVary && dice_.percent(dynamicChance_) ? dynamic : size);
  }
  if (dice_.percent(oddLayoutChance_)) drawLayout(drawn.tensor);
  return draft_.addInput(drawn);
}

SINTER_DECL int FusionDrawer::indices(const DrawnSizes& sizes, std::int64_t bound) {
  return input(sizes, dice_.pick({DataType::Int32, DataType::Int64}), bound);
}

SINTER_DECL std::optional<int> FusionDrawer::add(harness::RandomStep step) {
  const std::optional<int> result = draft_.add(std::move(step));
  if (result) values_.push_back(*result);
  return result;
}

SINTER_DECL std::string FusionDrawer::callOf(Family family) {
  // Mostly calls that keep values in a range where a wrong one shows.
  if (dice_.percent(isScheduled_ ? 95 : 45)) {
    if (family == Family::Unary) return dice_.pick({"neg", "abs", "sin", "tanh", "copy"});
    if (family == Family::Binary) return dice_.pick({"add", "add", "sub", "mul", "maximum"});
    if (family == Family::WithNumber) return dice_.pick({"addReal", "mulReal", "integerMinus"});
    if (family == Family::Reduction)
      return dice_.pick({"sum", "sum", "sum", "max", "welford", "maxSumExp"});
  }
  std::vector<std::string_view> names;
  for (const RandomCall& call : randomCalls()) {
    if (call.family == family) names.push_back(call.name);
  }
  return std::string(dice_.pick(names));
}

SINTER_DECL int FusionDrawer::recentValue() {
  if (dice_.percent(70)) return values_.back();
  return values_[length(values_) - 1 - dice_.below(std::min(length(values_), 8))];
}

/// A tensor that broadcasts with `x`: an earlier one, or a new input.
SINTER_DECL int FusionDrawer::partnerOf(int x) {
  DrawnSizes sizes = draft_.sizesOf(x);
  const auto fits = [&](int other) {
    const DrawnSizes theirs = draft_.sizesOf(other);
    std::int64_t elements = elementsOf(length(theirs) > length(sizes) ? theirs : sizes);
    for (int back = 1; back <= std::min(length(sizes), length(theirs)); ++back) {
      const std::int64_t a = sizes.end()[-back];
      const std::int64_t b = theirs.end()[-back];
      if (a != b && a != 1 && b != 1) return false;
      if ((length(theirs) > length(sizes) ? b : a) == 1) elements *= std::max(a, b);
    }
    return other != x && elements <= mostElements;
  };
  for (int tries = dice_.percent(60) ? 4 : 0; tries > 0; --tries) {
    if (const int other = dice_.pick(values_); fits(other)) return other;
  }
  if (dice_.percent(25 + broadcastWeight_)) {
    for (std::int64_t& size : sizes) size = dice_.percent(35) ? 1 : size;
    sizes.erase(sizes.begin(), sizes.begin() + dice_.below(length(sizes) + 1) * 2 / 3);
  }
  const int partner =
      input(sizes, dice_.percent(isScheduled_ ? 95 : 70) ? commonType_ : drawType());
  values_.insert(values_.begin(), partner);
  return partner;
}

SINTER_DECL int FusionDrawer::floating(int x) {
  if (isFloating(draft_.tensor(x).dtype())) return x;
  return add({"cast", {x}, {static_cast<int>(DataType::Float32)}}).value_or(x);
}

/// Casts the operands to integers if the call does not take their types.
SINTER_DECL std::optional<int> FusionDrawer::addSuitably(const std::string& call,
                                                         std::vector<int> operands) {
  if (const std::optional<int> result = add({call, operands})) return result;
  for (int& operand : operands) {
    const DataType type = dice_.pick({DataType::Int8, DataType::Int32, DataType::Int64});
    operand = add({"cast", {operand}, {static_cast<int>(type)}}).value_or(operand);
  }
  return add({call, operands});
}

SINTER_DECL int FusionDrawer::combine(int x, int y) {
  if (dice_.percent(50)) std::swap(x, y);
  return addSuitably(callOf(Family::Binary), {x, y}).value_or(x);
}

SINTER_DECL void FusionDrawer::addElementwise(int x) {
  switch (dice_.weighted({24, 48, 14, 5, isScheduled_ ? 3 : 18})) {
    case 0:
      addSuitably(callOf(Family::Unary), {x});
      break;
    case 1:
      combine(x, partnerOf(x));
      break;
    case 2:
      add({callOf(Family::WithNumber), {x}, {dice_.pick({-12, -3, 2, 3, 5, 8, 11})}});
      break;
    case 3: {
      const int other = partnerOf(x);
      add({callOf(Family::Ternary), {dice_.pick({x, other}), x, other}});
      break;
    }
    default:
      addSpecialElementwise(x);
  }
}

SINTER_DECL void FusionDrawer::addSpecialElementwise(int x) {
  const int rank = draft_.tensor(x).rank();
  const std::string call = dice_.percent(30) ? "cast" : callOf(Family::Elementwise);
  if (call == "cast") {
    add({call, {x}, {static_cast<int>(drawType())}});
  } else if (call == "bitCast") {
    for (const std::int64_t type : dice_.permutation(dataTypeCount)) {
      if (add({call, {x}, {type}})) break;
    }
  } else if (call == "mulScalar") {
    const DataType type = dice_.pick({DataType::Float32, DataType::Float64, DataType::Int64});
    add({call, {x}, {draft_.addScalar(type, isFloating(type) ? -1.25 : 3)}});
  } else if (call == "dropout") {
    add({call, {floating(x)}, {dice_.pick({0, 1, 4, 4, 8}), dice_.below(100)}});
  } else if (call == "dropout by a tensor seed") {
    const int values = floating(x);
    add({call, {values, input({}, DataType::Int64)}, {dice_.pick({1, 4})}});
  } else if (call == "uniformLike") {
    add({call, {floating(x)}, {draft_.addScalar(DataType::Int64, dice_.below(100))}});
  } else if (call == "normalLike") {
    add({call, {floating(x), input({}, DataType::Int64)}});
  } else if (rank > 0) {
    add({call, {x}, {dice_.below(rank)}});
  }
}

/// Adds an axis and resolves it later, at times to two different extents.
SINTER_DECL void FusionDrawer::addBroadcast(int x) {
  DrawnSizes sizes = draft_.sizesOf(x);
  const std::int64_t room = std::min<std::int64_t>(mostElements / elementsOf(sizes), 12);
  int axis = indexOf(sizes, 1);
  if (axis < 0 && (length(sizes) >= mostAxes || room < 2)) {
    // There is no room for a new axis, so an operand without one of the old ones is given it.
    axis = dice_.below(length(sizes));
    sizes.erase(sizes.begin() + axis);
    const int narrow = add({callOf(Family::Unary), {input(sizes, commonType_)}}).value_or(-1);
    if (narrow >= 0) combine(x, add({"broadcast", {narrow}, {axis}}).value_or(x));
    return;
  }
  if (axis < 0) {
    axis = dice_.below(length(sizes) + 1);
    sizes.insert(sizes.begin() + axis, 1);
    x = add({"broadcast", {x}, {axis}}).value_or(x);
  }
  if (dice_.percent(40)) x = add({callOf(Family::Unary), {x}}).value_or(x);
  for (int ways = dice_.percent(30) ? 2 : 1; ways > 0 && room >= 2; --ways) {
    const DrawnSizes resolved = withSize(sizes, axis, drawSize(room));
    DrawnSizes target = withSize(DrawnSizes(sizes.size(), -1), axis, resolved[axis]);
    const int kind = dice_.weighted({70, 15, 15});
    if (kind == 0) {
      combine(x, input(resolved, commonType_));
    } else if (kind == 1) {
      add({"expand", {x}, target});
    } else {
      add({"expand", {x, input(resolved, commonType_)}, withSize(target, axis, sizeOfAxis(axis))});
    }
  }
}

SINTER_DECL void FusionDrawer::addReshape(int x, const DrawnSizes& sizes) {
  const bool isEmpty = contains(sizes, 0);
  DrawnSizes target;
  for (int axis = 0; axis < length(sizes); ++axis) {
    target.push_back(dice_.percent(70) ? sizeOfAxis(axis) : sizes[axis]);
  }
  int axis = dice_.below(length(sizes));
  std::int64_t extent = sizes[axis];
  const bool merges = length(sizes) > 1 && (length(sizes) >= mostAxes || dice_.percent(60));
  if (merges) {
    axis = std::min(axis, length(sizes) - 2);
    extent = sizes[axis] * sizes[axis + 1];
    target.erase(target.begin() + axis + 1);
  }
  std::int64_t factor = 1;
  if (!merges || dice_.percent(35)) {
    factor = dice_.between(2, 8);
    while (extent % factor != 0) --factor;
    target.insert(target.begin() + axis, factor);
    if (dice_.percent(50)) {
      ++axis;
    } else {
      std::swap(target[axis], target[axis + 1]);
    }
  }
  target[axis] = isEmpty || dice_.percent(30) ? extent / factor : -1;
  add({"reshape", {x}, target});
}

SINTER_DECL void FusionDrawer::addCut(int x, const DrawnSizes& sizes, int axis) {
  const std::int64_t size = sizes[axis];
  const bool mayGrow = elementsOf(withSize(sizes, axis, 2 * size + 6)) <= mostElements;
  // By hand, a dynamic extent that happens to be 1 would not broadcast as later steps expect.
  const std::int64_t least = isScheduled_ ? 2 : 0;
  const int kind = dice_.weighted({30, 10, 8, mayGrow ? 26 : 0, mayGrow ? 26 : 0});
  if (kind == 0 && size >= 3 * least) {
    const std::int64_t start = dice_.below(size / 3 + 1);
    const std::int64_t stop = size - dice_.below(size / 3 + 1);
    const std::int64_t step = stop - start > 3 ? dice_.pick({1, 1, 2, 3}) : 1;
    add({"slice", {x}, {axis, start, stop < size && dice_.percent(40) ? stop - size : stop, step}});
  } else if (kind == 2 && size >= 2 * least) {
    add({"chunk", {x}, {isScheduled_ ? 2 : dice_.between(2, 3), axis}});
  } else if (kind == 3) {
    add({"pad", {x}, {axis, dice_.between(size > 2 ? -1 : 0, 3), dice_.below(4), dice_.below(3)}});
  } else if (kind == 4) {
    std::vector<int> pieces = {x, input(withSize(sizes, axis, drawSize(6)), commonType_)};
    if (dice_.percent(40)) pieces.push_back(add({callOf(Family::Unary), {x}}).value_or(x));
    std::rotate(pieces.begin(), pieces.begin() + dice_.below(2), pieces.end());
    add({"cat", pieces, {axis}});
  } else {
    add({"flip", {x}, {axis}});
  }
}

SINTER_DECL void FusionDrawer::addIndexing(int x, const DrawnSizes& sizes, int axis) {
  if (sizes[axis] == 0) return;
  const std::int64_t count = drawSize(sizes[axis]);
  const int kind = dice_.below(isScheduled_ ? 2 : 3);
  if (kind == 0) {
    const bool isMatrix = count > 3 && length(sizes) < mostAxes && dice_.percent(25);
    const DrawnSizes shape = isMatrix ? DrawnSizes{2, count / 2} : DrawnSizes{count};
    add({"indexSelect", {x, indices(shape, sizes[axis])}, {axis}});
  } else if (kind == 1) {
    add({"gather", {x, indices(withSize(sizes, axis, count), sizes[axis])}, {axis}});
  } else {
    // Either rows are replaced in `x`, or `x` is written into a longer input, perhaps in place.
    const DataType type = draft_.tensor(x).dtype();
    if (elementsOf(sizes) * 4 > mostElements || dice_.percent(40)) {
      add({"indexCopy",
           {x, indices({count}, sizes[axis]), input(withSize(sizes, axis, count), type)},
           {axis}});
      return;
    }
    const std::int64_t rows = sizes[axis] + dice_.below(4);
    const int cache = input(withSize(sizes, axis, rows), type);
    const bool isDense = draft_.drawn().inputs.back().tensor.strides.empty();
    if (dice_.percent(30)) {  // It reorders its own rows.
      x = add({"indexSelect", {cache, indices({sizes[axis]}, rows)}, {axis}}).value_or(x);
    }
    const auto written = add({"indexCopy", {cache, indices({sizes[axis]}, rows), x}, {axis}});
    if (written && isDense && draft_.add({"update", {cache, *written}})) {
      updated_.insert(cache);
    }
  }
}

SINTER_DECL void FusionDrawer::addView(int x) {
  const DrawnSizes sizes = draft_.sizesOf(x);
  if (sizes.empty()) return addBroadcast(x);
  const int axis = dice_.below(length(sizes));
  const int unit = indexOf(sizes, 1);
  switch (dice_.weighted({20, 20, 50, isScheduled_ ? 6 : 16, unit >= 0 ? 20 : 0})) {
    case 0:
      add({"permute", {x}, dice_.permutation(length(sizes))});
      break;
    case 1:
      return addReshape(x, sizes);
    case 2:
      return addCut(x, sizes, axis);
    case 3:
      return addIndexing(x, sizes, axis);
    default:
      add({"squeeze", {x}, {unit}});
  }
}

SINTER_DECL std::vector<std::int64_t> FusionDrawer::reductionAxes(const DrawnSizes& sizes) {
  if (dice_.percent(45)) return {length(sizes) - 1};
  std::vector<std::int64_t> axes = dice_.permutation(length(sizes));
  axes.resize(std::min(length(sizes), dice_.pick({1, 1, 1, 2, 2, 3})));
  std::ranges::sort(axes);
  return axes;
}

/// One or two reductions over the same axes; in a normalization, their results meet `x` again.
SINTER_DECL void FusionDrawer::addReduction(int x, bool isNormalization) {
  const DrawnSizes sizes = draft_.sizesOf(x);
  if (sizes.empty()) return;
  const std::vector<std::int64_t> axes = reductionAxes(sizes);
  const bool isEmpty = std::ranges::any_of(axes, [&](auto axis) { return sizes[axis] == 0; });
  int running = x;
  for (int count = dice_.percent(40) ? 2 : 1; count > 0; --count) {
    std::string call =
        isEmpty ? dice_.pick({"sum", "prod", "any", "maxSumExp"}) : callOf(Family::Reduction);
    if (call.starts_with("arg") && axes.size() > 1) call = "min";
    const bool hasSiblings = call == "welford" || call == "maxSumExp";
    const bool needsReals = hasSiblings || call == "mean" || call == "variance";
    const bool keepsDims = !hasSiblings && dice_.percent(isNormalization ? 60 : 20);
    std::vector<std::int64_t> numbers = axes;
    numbers.insert(numbers.begin(), keepsDims ? 1 : 0);
    int operand = dice_.percent(30) ? running : x;
    if (needsReals) operand = floating(operand);
    std::optional<int> result = add({call, {operand}, numbers});
    if (!result) continue;
    if (call == "welford" && dice_.percent(70)) {
      if (const auto other = add({"sibling", {*result}, {dice_.pick({0, 0, 1})}})) {
        result = combine(*result, *other);
      }
    }
    if (call == "maxSumExp" && dice_.percent(60)) {
      // The sum's second operand is the maximum's sibling.
      const auto total = draft_.add({"producer", {*result}, {1}});
      if (const auto top = total ? add({"sibling", {*total}, {0}}) : std::nullopt) {
        result = combine(*result, *top);
      }
    }
    if (!isNormalization) continue;
    if (dice_.percent(30)) result = add({callOf(Family::Unary), {*result}}).value_or(*result);
    if (!keepsDims) result = add({"broadcast", {*result}, axes});
    if (result) running = combine(running, *result);
  }
}

SINTER_DECL void FusionDrawer::addNorm(int x) {
  const DrawnSizes sizes = draft_.sizesOf(x);
  if (sizes.empty() || contains(sizes, 0) || dice_.percent(35)) return addReduction(x, true);
  x = floating(x);
  const DataType type = draft_.tensor(x).dtype();
  const std::string call = callOf(Family::Normalization);
  const int axis = dice_.percent(60) ? length(sizes) - 1 : dice_.below(length(sizes));
  const DrawnSizes trailing(sizes.begin() + std::max(axis, length(sizes) - 2), sizes.end());
  if (call == "layerNorm") {
    add({call, {x, input(trailing, type), input(trailing, type)}});
  } else if (call == "rmsNorm") {
    add({call, {x, input(trailing, type)}});
  } else if (call == "softmaxBackward") {
    add({call, {x, input(sizes, type)}, {axis}});
  } else if (call == "softmax" || call == "logSoftmax" || length(sizes) < 2) {
    add({call == "logSoftmax" ? call : "softmax", {x}, {axis}});
  } else if (call == "crossEntropy") {
    DrawnSizes targets = sizes;
    targets.erase(targets.begin() + 1);
    add({call, {x, indices(targets, sizes[1])}});
  } else if (elementsOf(sizes) > sizes[1]) {
    const std::int64_t groups = std::gcd(sizes[1], dice_.between(2, 6));
    add({call, {x, input({sizes[1]}, type), input({sizes[1]}, type)}, {groups}});
  }
}

SINTER_DECL void FusionDrawer::addOperation() {
  const int x = recentValue();
  switch (dice_.weighted({100, broadcastWeight_, viewWeight_, reductionWeight_, normWeight_})) {
    case 0:
      return addElementwise(x);
    case 1:
      return addBroadcast(x);
    case 2:
      return addView(x);
    case 3:
      return addReduction(x, false);
    default:
      return addNorm(x);
  }
}

SINTER_DECL void FusionDrawer::addUpdate(int value) {
  const DrawnSizes sizes = draft_.sizesOf(value);
  for (const harness::RandomInput& candidate : std::vector(draft_.drawn().inputs)) {
    const harness::RandomTensor& tensor = candidate.tensor;
    if (candidate.scalar || updated_.contains(candidate.name) || tensor.sizes != Shape(sizes) ||
        (!tensor.strides.empty() && overlapsItself(tensor.sizes, tensor.strides))) {
      continue;
    }
    const auto stored = draft_.add({"cast", {value}, {static_cast<int>(tensor.dtype)}});
    if (stored && draft_.add({"update", {candidate.name, *stored}}))
      updated_.insert(candidate.name);
    return;
  }
}

SINTER_DECL void FusionDrawer::addOutputs() {
  std::set<int> read;
  std::set<int> computed;
  for (const harness::RandomStep& step : draft_.drawn().steps) {
    if (step.call != "sibling" && step.call != "producer")
      read.insert(step.tensors.begin(), step.tensors.end());
    computed.insert(step.result);
  }
  for (const int value : values_) {
    // Most tensors that nothing reads are outputs, and the others are left as dead code.
    const bool isWanted =
        dice_.percent(computed.contains(value) ? (read.contains(value) ? 7 : 92) : 0);
    if (isWanted || value == values_.back()) draft_.add({"output", {value}});
  }
}

SINTER_DECL void FusionDrawer::draw() {
  const RandomMode mode = draft_.drawn().mode;
  if (mode == RandomMode::Products) return drawProducts();
  if (mode == RandomMode::Attention) return drawAttention();
  values_.push_back(input(drawShape(), commonType_));
  const int count = mode == RandomMode::Programs ? dice_.between(10, 56)
                                                 : dice_.between(isScheduled_ ? 4 : 1, 10);
  // A hand schedule has one family of reductions, since it is made for one reference tensor.
  const bool reduces = isScheduled_ ? dice_.percent(48) : mode == RandomMode::Reductions;
  int reductionStep = reduces ? dice_.below(count) : -1;
  for (int tries = 0; tries < 200 && (draft_.stepCount() < count || reductionStep >= 0); ++tries) {
    if (reductionStep < 0 || draft_.stepCount() < reductionStep) {
      addOperation();
      continue;
    }
    reductionStep = -1;
    if (isScheduled_) broadcastWeight_ = viewWeight_ = viewWeight_ / 4;
    const bool isNormalization = dice_.percent(60);
    if (isNormalization && !isScheduled_) {
      addNorm(values_.back());
    } else {
      addReduction(values_.back(), isNormalization);
    }
  }
  if (dice_.percent(isScheduled_ ? 10 : 25)) addUpdate(recentValue());
  addOutputs();
  draft_.rewind(draft_.stepCount());
}

}  // namespace random_fusion

SINTER_DECL void drawFusion(CaseDraft& draft) { random_fusion::FusionDrawer(draft).draw(); }

}  // namespace sinter::detail
