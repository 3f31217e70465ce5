#pragma once

#include <algorithm>

#include "sinter/segment/alignment.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {

SINTER_DECL Alignment::Alignment(Facts& facts, const std::vector<Expr>& first,
                                 const std::vector<Expr>& second)
    : facts_(facts) {
  for (const Expr& extent : first) sides_[0].push_back({length(sides_[0]), 1, extent});
  for (const Expr& extent : second) sides_[1].push_back({length(sides_[1]), 1, extent});
}

SINTER_DECL bool Alignment::hasFreeAxes(int side) const {
  return std::ranges::any_of(sides_[side], [](const Piece& piece) { return piece.pair < 0; });
}

SINTER_DECL int Alignment::smallestFree(int side, const Linear& form) const {
  int best = -1;
  Expr least;
  for (int place = length(sides_[side]) - 1; place >= 0; --place) {
    const Piece& piece = sides_[side][place];
    if (piece.pair >= 0 || form.strides[piece.axis] == 0) continue;
    const Expr step = form.strides[piece.axis] * piece.scale;
    if (best >= 0 && !smallerStride(facts_, step, least)) continue;
    best = place;
    least = step;
  }
  return best;
}

/// Splits the longer of two pieces if need be, and pairs its inner part.
SINTER_DECL bool Alignment::pairUp(std::array<int, 2> pieces) {
  const std::array<Expr, 2> extents = {sides_[0][pieces[0]].extent, sides_[1][pieces[1]].extent};
  if (!sameValue(facts_, extents[0], extents[1])) {
    const int side = facts_.holds(less(extents[0], extents[1])) ? 1 : 0;
    const Expr& inner = extents[1 - side];
    if (!facts_.divides(inner, extents[side])) return false;
    Piece& piece = sides_[side][pieces[side]];
    const Piece outer{piece.axis, piece.scale * inner, knownQuotient(facts_, piece.extent, inner)};
    piece.extent = inner;
    sides_[side].insert(sides_[side].begin() + pieces[side]++, outer);
  }
  sides_[0][pieces[0]].pair = sides_[1][pieces[1]].pair = pairs_++;
  return true;
}

SINTER_DECL void Alignment::follow(const Linear& first, const Linear& second) {
  while (true) {
    const std::array<int, 2> pieces = {smallestFree(0, first), smallestFree(1, second)};
    if (pieces[0] < 0 || pieces[1] < 0) return;
    const Piece& a = sides_[0][pieces[0]];
    const Piece& b = sides_[1][pieces[1]];
    if (!sameValue(facts_, first.strides[a.axis] * a.scale, second.strides[b.axis] * b.scale)) {
      return;
    }
    if (!pairUp(pieces)) return;
  }
}

SINTER_DECL void Alignment::pairInOrder() {
  const auto lastFree = [&](int side) {
    int place = length(sides_[side]) - 1;
    while (sides_[side][place].pair >= 0) --place;
    return place;
  };
  while (hasFreeAxes(0) && hasFreeAxes(1)) {
    if (!pairUp({lastFree(0), lastFree(1)})) return;
  }
}

SINTER_DECL std::vector<Expr> Alignment::extents() const {
  std::vector<Expr> extents;
  for (const Piece& piece : whole()) extents.push_back(piece.extent);
  return extents;
}

/// For each axis of the common space, the side's piece; null where it has none.
SINTER_DECL std::vector<const Alignment::Piece*> Alignment::piecesOf(int side) const {
  const std::vector<Piece>& own = sides_[side];
  const std::vector<Piece>& common = whole();
  std::vector<const Piece*> pieces;
  for (const Piece& piece : common) {
    if (&own == &common) {
      pieces.push_back(&piece);
    } else {
      pieces.push_back(piece.pair < 0 ? nullptr
                                      : &*std::ranges::find(own, piece.pair, &Piece::pair));
    }
  }
  return pieces;
}

SINTER_DECL Linear Alignment::carry(int side, const Linear& form) const {
  Linear carried = form;
  carried.strides.clear();
  for (const Piece* piece : piecesOf(side)) {
    const Expr stride = piece == nullptr ? Expr() : form.strides[piece->axis];
    carried.strides.push_back(piece == nullptr || piece->scale == 1 ? stride
                                                                    : stride * piece->scale);
  }
  return carried;
}

SINTER_DECL AxisSet Alignment::carry(int side, AxisSet axes) const {
  AxisSet carried = 0;
  int place = 0;
  for (const Piece* piece : piecesOf(side)) {
    if (piece != nullptr && hasAxis(axes, piece->axis)) carried |= axisBit(place);
    ++place;
  }
  return carried;
}

}  // namespace sinter::detail
