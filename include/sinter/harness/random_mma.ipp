// Draws a contraction, and a hand schedule that runs it on tensor cores.
#pragma once

#include <algorithm>
#include <array>

#include "sinter/harness/random_nest.hpp"

namespace sinter::detail {
namespace random_mma {

enum Role : std::uint8_t { M, N, K, Batch };
inline constexpr std::array<int, 3> tileExtents = {16, 8, 16};  // by role

using Numbers = std::vector<std::int64_t>;

class MmaDrawer {
 public:
  explicit MmaDrawer(CaseDraft& draft) : draft_(draft), dice_(draft.dice) {}

  void draw() {
    drawContraction();
    drawBlockTile();
    drawWarpTile();
    drawStages();
    for (const int tile : tiles_) drawLoad(tile);
  }

 private:
  template <class T>
  void shuffle(std::vector<T>& items) {
    std::vector<T> shuffled;
    for (const std::int64_t place : dice_.permutation(length(items)))
      shuffled.push_back(items[place]);
    items = std::move(shuffled);
  }

  /// An input without the axes of one role, brought to the order and the rank of the product.
  int drawOperand(Role lacked, const DrawnSizes& sizes, DataType type) {
    Numbers own;
    Numbers missing;
    for (int axis = 0; axis < length(roles_); ++axis)
      (roles_[axis] == lacked ? missing : own).push_back(axis);
    Numbers stored = own;
    if (dice_.percent(50)) shuffle(stored);
    harness::RandomInput input{.tensor = {.dtype = type, .seed = dice_.next() % 1000}};
    for (const std::int64_t axis : stored) {
      input.tensor.sizes.push_back(sizes[axis]);
      input.declared.push_back(sizes[axis] < 2 || dice_.percent(40) ? dynamic : sizes[axis]);
    }
    if (dice_.percent(15)) input.tensor.misalignment = dice_.between(1, 7);
    int operand = draft_.addInput(input);
    if (dice_.percent(20)) {
      operand = draft_.add({dice_.pick({"neg", "abs"}), {operand}}).value_or(operand);
      tiles_.push_back(operand);
    } else if (dice_.percent(90)) {
      cached_.push_back(operand);
    }
    Numbers order;
    for (const std::int64_t axis : own) order.push_back(indexOf(stored, axis));
    if (stored != own) operand = draft_.add({"permute", {operand}, order}).value_or(operand);
    return draft_.add({"broadcast", {operand}, missing}).value_or(operand);
  }

  void drawContraction() {
    roles_ = {M, N, K};
    DrawnSizes sizes;
    for (int extra = dice_.pick({0, 0, 1, 1, 2}); extra > 0; --extra)
      roles_.push_back(dice_.pick({M, N, K, Batch}));
    shuffle(roles_);
    Numbers summed;
    for (int axis = 0; axis < length(roles_); ++axis) {
      const bool isLong = roles_[axis] != Batch && indexOf(roles_, roles_[axis]) == axis;
      const int most = length(roles_) > 3 ? 24 : 48;
      const int size = dice_.percent(55) ? 8 * dice_.between(1, most / 8) : dice_.between(0, most);
      sizes.push_back(isLong ? size : dice_.between(2, 3));
      if (roles_[axis] == K) summed.push_back(axis);
    }
    const DataType type = dice_.pick({DataType::BFloat16, DataType::Float16});
    std::vector<int> operands = {drawOperand(N, sizes, type), drawOperand(M, sizes, type)};
    shuffle(operands);
    total_ = draft_.add({"mma", operands, summed}).value_or(-1);
    int last = total_;
    for (int count = dice_.below(3); count > 0; --count) {
      last = draft_
                 .add(dice_.percent(50) ? harness::RandomStep{"cast", {last}, {numberOf(type)}}
                                        : harness::RandomStep{"addReal", {last}, {3}})
                 .value_or(last);
      followers_.push_back(last);
    }
    draft_.add({"output", {last}});
  }

  // The MMA's loops are known by labels, which index `roles_`.

  std::int64_t placeOf(int label) const { return indexOf(loops_, label); }
  void bind(int label, ParallelType type) {
    draft_.add({"parallelize", {total_}, {placeOf(label), numberOf(type)}});
  }

  /// The outer part keeps the label. Returns the inner part's.
  int split(int label, int factor, SplitSide side = SplitSide::Inner) {
    draft_.add({"split", {total_}, {placeOf(label), factor, numberOf(side)}});
    loops_.insert(loops_.begin() + placeOf(label) + 1, length(roles_));
    roles_.push_back(Role{roles_[label]});
    return length(roles_) - 1;
  }

  void arrange(const std::vector<int>& labels) {
    Numbers moves;
    for (int place = 0; place < length(labels); ++place)
      moves.insert(moves.end(), {placeOf(labels[place]), place});
    draft_.add({"reorder", {total_}, moves});
    loops_ = labels;
  }

  /// The loop of `role` that tiles are cut from, after perhaps merging all of that role.
  int longAxis(Role role) {
    const int first = indexOf(roles_, role);
    for (const int label : std::vector(loops_)) {
      if (label == first || roles_[label] != role || dice_.percent(50)) continue;
      const bool isMinor = dice_.percent(30);
      draft_.add({"merge",
                  {total_},
                  {placeOf(isMinor ? first : label), placeOf(isMinor ? label : first)}});
      std::erase(loops_, label);
    }
    return first;
  }

  void drawBlockTile() {
    for (int label = 0; label < length(roles_); ++label) loops_.push_back(label);
    for (const int input : cached_) {
      tiles_.push_back(draft_.add({"cacheAfter", {input}}).value_or(input));
    }
    for (const Role role : {M, N, K}) {
      const int extent = tileExtents[role] * dice_.pick({1, 2, 2, 3, 4}) +
                         (dice_.percent(8) ? dice_.pick({3, 8}) : 0);
      inner_[role] = split(longAxis(role), extent);
    }
    if (dice_.percent(20)) {
      acrossBlocks_ = indexOf(roles_, K);
      split(acrossBlocks_, dice_.between(2, 3), SplitSide::Outer);
    }
    std::vector<int> outer = loops_;
    std::erase_if(outer, [&](int label) { return contains(inner_, label); });
    shuffle(outer);
    std::vector<int> order;
    for (const bool isSummed : {false, true}) {
      for (const int label : outer) {
        if ((roles_[label] == K) == isSummed) order.push_back(label);
      }
    }
    order.insert(order.end(), inner_.begin(), inner_.end());
    arrange(order);
    draft_.add({"propagateTransforms", {total_}, {-1}});
    for (const int place : {0, 1}) {
      if (dice_.percent(75))
        bind(order[place], place == 0 ? ParallelType::BIDx : ParallelType::BIDy);
    }
    if (acrossBlocks_ >= 0) bind(acrossBlocks_, ParallelType::BIDz);
    draft_.add({"parallelizeAllLike", {total_}});
  }

  void drawWarpTile() {
    std::vector<int> order(loops_.begin(), loops_.end() - 3);
    std::vector<int> middle(inner_.begin(), inner_.end());
    std::vector<int> tile;
    for (const Role role : {M, N, K}) tile.push_back(split(inner_[role], tileExtents[role]));
    int acrossWarps = -1;
    if (dice_.percent(70)) {
      acrossWarps = dice_.pick(middle);
      warps_ = dice_.between(2, 3);
      middle.push_back(split(acrossWarps, warps_, SplitSide::Outer));
    }
    shuffle(middle);
    order.insert(order.end(), middle.begin(), middle.end());
    order.insert(order.end(), tile.begin(), tile.end());
    arrange(order);
    if (dice_.percent(30))
      bind(dice_.pick(middle), dice_.pick({ParallelType::Unroll, ParallelType::Unswitch}));
    if (acrossWarps >= 0) bind(acrossWarps, ParallelType::TIDy);
    draft_.add({"scheduleMmaTile", {total_}});
  }

  void drawStages() {
    const TensorView total = draft_.tensor(total_);
    Numbers serial;
    for (int place = 0; place < total.nDims(); ++place) {
      const IterDomain axis = total.axis(place);
      if (axis.isReduction() && !isLaunched(axis.parallelType())) serial.push_back(place);
    }
    // It is refused, and so left out, unless a K axis is spread.
    if (acrossBlocks_ >= 0 || dice_.percent(70)) draft_.add({"rFactor", {total_}, serial});
    if (followers_.empty()) return;
    std::vector<int> selection = followers_;
    selection.insert(selection.begin(), total_);
    draft_.add({"SetSelector", selection});
    draft_.add({"parallelizeAllLike", {total_}});
    if (dice_.percent(90)) draft_.add({"inlineMost of some", selection});
  }

  void drawLoad(int tile) {
    const auto act = [&](const char* call, Numbers numbers) {
      return draft_.add({call, {tile}, std::move(numbers)});
    };
    const int outer = draft_.tensor(tile).nDims() - 2;
    act("setMemoryType", {numberOf(MemoryType::Shared)});
    if (dice_.percent(50)) act("reorder", {-1, -2});
    const int lanes = dice_.pick({8, 8, 8, 8, 4, 1});
    act("split", {-1, lanes, 0});
    if (dice_.percent(40)) {
      act("split", {-2, 2, 0});
      act("split", {outer, 2, 0});
      act("swizzle", {dice_.below(4), -4, -2, numberOf(SwizzleMode::Data)});
    }
    while (draft_.tensor(tile).nDims() > outer + 2 && act("merge", {outer, outer + 1})) continue;
    act("split", {outer, 32, 0});
    act("split", {outer, warps_, 0});
    act("parallelize", {-2, numberOf(ParallelType::TIDx)});
    act("parallelize", {-3, numberOf(ParallelType::TIDy)});
    const bool copies = draft_.tensor(tile).operation() == "copy";
    if (copies && dice_.percent(70)) {
      act("parallelize", {-1, numberOf(ParallelType::Vectorize)});
      act("ragged vectors", {});
    }
    act("inlineAt", {outer, 1});
    if (!copies || dice_.percent(30)) return;
    if (dice_.percent(25) || !act("circularBuffer", {dice_.between(2, 3)}))
      act("asynchronous copy", {});
  }

  CaseDraft& draft_;
  Dice& dice_;
  std::vector<Role> roles_;  // of the root axes, and then of the loops made from them
  std::vector<int> loops_;
  std::array<int, 3> inner_ = {};                // by role: the loop within a block's tile
  std::vector<int> cached_, tiles_, followers_;  // inputs, what goes to Shared memory, the epilogue
  int total_ = -1, acrossBlocks_ = -1, warps_ = 1;
};

}  // namespace random_mma

SINTER_DECL void drawMmaCase(CaseDraft& draft) {
  random_mma::MmaDrawer(draft).draw();
  disturbSchedule(draft);
}

}  // namespace sinter::detail
