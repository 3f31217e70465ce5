#pragma once

#include <algorithm>
#include <numeric>

#include "sinter/harness/random_nest.hpp"

namespace sinter::detail {

SINTER_DECL ReferenceNest::ReferenceNest(CaseDraft& draft, int name)
    : draft_(draft), dice_(draft.dice), name_(name), roles_(draft.tensor(name).nDims()) {}

SINTER_DECL std::int64_t ReferenceNest::extentOf(int axis) const {
  return draft_.valueOf(draft_.tensor(name_).axis(axis).extent());
}

SINTER_DECL void ReferenceNest::split(int axis, std::int64_t factor, SplitSide side,
                                      ParallelType outer, ParallelType inner) {
  const ParallelType sized = side == SplitSide::Inner ? inner : outer;
  const bool isSymbolic = isLaunched(sized) && !isClustered_ && dice_.percent(8);
  if (isSymbolic) factor = draft_.addScalar(DataType::Int64, static_cast<double>(factor));
  if (!draft_.add(
          {isSymbolic ? "symbolic split" : "split", {name_}, {axis, factor, numberOf(side)}})) {
    return;
  }
  roles_[axis] = outer;
  roles_.insert(roles_.begin() + axis + 1, inner);
}

SINTER_DECL void ReferenceNest::peel(int axis, std::int64_t factor, ParallelType role) {
  split(axis, factor, SplitSide::Inner, roles_[axis], role);
}

SINTER_DECL void ReferenceNest::merge(int outer, int inner) {
  if (!draft_.add({"merge", {name_}, {outer, inner}})) return;
  roles_.erase(roles_.begin() + std::max(outer, inner));
}

SINTER_DECL void ReferenceNest::mergeRange(int first, int count) {
  for (; count > 1; --count) {
    const int outer = first + dice_.below(count - 1);
    merge(outer, outer + 1);
  }
}

SINTER_DECL void ReferenceNest::reorder(const std::vector<std::int64_t>& newToOld) {
  std::vector<std::int64_t> moves;
  std::vector<ParallelType> roles;
  for (const std::int64_t old : newToOld) {
    if (old != length(roles)) moves.insert(moves.end(), {old, length(roles)});
    roles.push_back(roles_[old]);
  }
  if (!moves.empty() && draft_.add({"reorder", {name_}, moves})) roles_ = roles;
}

SINTER_DECL void ReferenceNest::drawFlat() {
  using enum ParallelType;
  if (dice_.percent(15)) reorder(dice_.permutation(dims()));
  const int axis = dims() > 1 && dice_.percent(25) ? 1 : 0;
  mergeRange(axis, dims() - axis);
  if (axis == 1) roles_[0] = dice_.pick({Serial, BIDy, BIDz});
  if (dice_.percent(45)) peel(axis, dice_.pick({2, 2, 4}), Vectorize);
  const bool threadsLast = dice_.percent(50);
  const int threads = dice_.pick({3, 5, 8, 12, 32, 33, 64});
  if (threadsLast) peel(axis, threads, TIDx);
  if (dice_.percent(40)) peel(axis, dice_.between(2, 3), Unroll);
  if (dice_.percent(35)) peel(axis, dice_.percent(70) ? 1 : 2, Unswitch);
  if (!threadsLast) peel(axis, threads, TIDx);
  if (dice_.percent(15)) peel(axis, dice_.between(2, 3), TIDz);
  if (dice_.percent(35)) {
    split(axis, dice_.between(2, 5), SplitSide::Outer, BIDx, Serial);
  } else if (dice_.percent(75)) {
    roles_[axis] = BIDx;
  }
}

SINTER_DECL void ReferenceNest::drawTiled() {
  using enum ParallelType;
  if (dims() == 1) peel(0, dice_.between(3, 12), Serial);
  if (dice_.percent(25)) reorder(dice_.permutation(dims()));
  mergeRange(0, dims() - 1);
  if (dims() != 2) return;
  const int tile = dice_.pick({2, 4, 4, 4, 8, 8, 3, 6});
  const bool isThreaded = dice_.percent(70);
  for (const int axis : {1, 0}) {
    draft_.add({"split", {name_}, {axis, tile, 0}});
    roles_.insert(roles_.begin() + axis + 1, isThreaded ? (axis == 1 ? TIDx : TIDy) : Serial);
  }
  reorder({0, 2, 1, 3});
  if (dice_.percent(60)) roles_[0] = BIDy;
  if (dice_.percent(60)) roles_[1] = BIDx;
}

SINTER_DECL void ReferenceNest::drawSquare() {
  using enum ParallelType;
  if (dims() == 1) peel(0, dice_.between(3, 12), Serial);
  if (dims() < 2) return;
  reorder(dice_.permutation(dims()));
  const int tile = dice_.pick({2, 4, 4, 3});
  const int first = dims() - 2;
  peel(first + 1, tile, dice_.pick({Serial, Serial, TIDx, TIDx, BIDx, Unroll}));
  peel(first, tile, dice_.pick({Serial, Serial, TIDy, TIDy, BIDy, Unroll}));
  if (dims() != first + 4) return;
  std::vector<std::int64_t> order(dims());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[first + 1], order[first + 2]);
  reorder(order);
  if (dice_.percent(25)) roles_[first + 1] = Unswitch;
}

SINTER_DECL void ReferenceNest::drawFree() {
  using enum ParallelType;
  for (int count = dice_.between(2, 6); count > 0; --count) {
    const int axis = dice_.below(dims());
    const int kind = dice_.weighted({50, dims() > 1 ? 35 : 0, 15});
    if (kind == 0) {
      const SplitSide side = dice_.percent(25) ? SplitSide::Outer : SplitSide::Inner;
      split(axis, dice_.between(1, 7), side, Serial, Serial);
    } else if (kind == 1) {
      merge(axis, (axis + (dice_.percent(70) ? 1 : dice_.between(1, dims() - 1))) % dims());
    } else {
      reorder(dice_.permutation(dims()));
    }
  }
  std::int64_t threads = 1;
  std::int64_t blocks = 1;
  for (int axis = 0; axis < dims(); ++axis) {
    const ParallelType role =
        dice_.pick({BIDx, BIDy, BIDz, TIDx, TIDx, TIDy, TIDz, Unroll, Unswitch});
    std::int64_t& launched = isThread(role) ? threads : blocks;
    const std::int64_t most = isThread(role) ? 64 : 24;
    if (dice_.percent(40) || placeOf(role) >= 0 || launched * extentOf(axis) > most) continue;
    roles_[axis] = role;
    if (isLaunched(role)) launched *= extentOf(axis);
  }
}

/// Returns the number of other axes.
SINTER_DECL int ReferenceNest::moveReductionsLast() {
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> reduced;
  for (int axis = 0; axis < dims(); ++axis) {
    (draft_.tensor(name_).axis(axis).isReduction() ? reduced : kept).push_back(axis);
  }
  const int count = length(kept);
  kept.insert(kept.end(), reduced.begin(), reduced.end());
  reorder(kept);
  return count;
}

SINTER_DECL void ReferenceNest::drawReducedPart(int axis, bool isGrid) {
  using enum ParallelType;
  const bool isThreaded = dice_.percent(80);
  if (dice_.percent(15)) peel(axis, 2, Vectorize);
  // Every thread takes part in the reduction of every row, so many rows get few threads.
  std::int64_t rows = 1;
  for (int kept = 0; kept < axis; ++kept) rows *= extentOf(kept);
  const int threads =
      rows > (isGrid ? 24 : 96) ? dice_.between(2, 5) : dice_.pick({3, 5, 8, 12, 32, 32, 33, 64});
  if (isThreaded) peel(axis, threads, TIDx);
  if (!isThreaded || dice_.percent(30)) {
    const ParallelType role = dice_.pick({Serial, Serial, Unroll, Unswitch});
    peel(axis, dice_.between(role == Unswitch ? 1 : 2, 4), role);
  }
  if (dice_.percent(12)) peel(axis, 2, TIDz);
  if (!isGrid) return;
  isClustered_ = dice_.percent(rows <= 48 ? 35 : 0);
  if (dice_.percent(70)) {
    split(axis, dice_.between(2, 4), SplitSide::Outer, BIDx, Serial);
  } else {
    peel(axis, dice_.between(2, 4), BIDx);
  }
}

SINTER_DECL void ReferenceNest::drawReduction(bool isNormalization) {
  using enum ParallelType;
  int kept = moveReductionsLast();
  mergeRange(kept, dims() - kept);
  if (kept > 1 && dice_.percent(70)) {
    mergeRange(0, kept);
    kept = 1;
  }
  const bool isGrid = dice_.percent(isNormalization ? 55 : 45);
  drawReducedPart(kept, isGrid);
  if (kept == 0) return;

  const int last = kept - 1;
  if (isGrid && isNormalization && !isClustered_ && dice_.percent(80)) {
    peel(last, dice_.between(2, 4), Group);
  } else if (dice_.percent(25)) {
    const ParallelType role = dice_.pick({Serial, Unroll, Unswitch});
    peel(last, dice_.between(role == Unswitch ? 1 : 2, 3), role);
  }
  if (dice_.percent(45)) peel(last, dice_.between(2, 4), placeOf(TIDx) < 0 ? TIDx : TIDy);
  const ParallelType rows = isGrid ? BIDy : dice_.pick({BIDx, BIDx, BIDz});
  if (extentOf(0) > (isGrid ? 6 : 32)) {
    split(0, dice_.between(2, 6), SplitSide::Outer, rows, Serial);
  } else if (dice_.percent(70)) {
    roles_[0] = rows;
  }
}

SINTER_DECL void ReferenceNest::bind() {
  for (int axis = 0; axis < dims(); ++axis) {
    const ParallelType role = roles_[axis];
    if (role == ParallelType::Serial || role == ParallelType::Vectorize ||
        role == ParallelType::Group) {
      continue;
    }
    draft_.add({"parallelize", {name_}, {axis, numberOf(role)}});
  }
}

}  // namespace sinter::detail
