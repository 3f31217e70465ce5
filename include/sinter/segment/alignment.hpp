#pragma once

#include <array>
#include <vector>

#include "sinter/analysis/linear.hpp"

namespace sinter::detail {

/// Lays two spaces over each other, splitting their axes where the one is finer than the other.
///
///     [N, C, H*W] and [N, G, C/G*H*W]   ->   [N, G, C/G, H*W]
class Alignment {
 public:
  Alignment(Facts& facts, const std::vector<Expr>& first, const std::vector<Expr>& second);

  /// Pairs the free axes along which two accesses to one tensor take the same steps, from the
  /// smallest step up, for as long as they agree.
  void follow(const Linear& first, const Linear& second);
  /// Pairs the free axes in their order, from the last, for as long as their extents agree.
  void pairInOrder();
  bool hasFreeAxes(int side) const;

  /// The rest need that one side at most has free axes. The common space is then that side's.
  std::vector<Expr> extents() const;
  /// A form over the axes of one side, over those of the common space.
  Linear carry(int side, const Linear& form) const;
  AxisSet carry(int side, AxisSet axes) const;

 private:
  /// Index `axis` of its side is the sum of `scale` times the index of each of its pieces.
  struct Piece {
    int axis;
    Expr scale, extent;
    int pair = -1;
  };

  int smallestFree(int side, const Linear& form) const;
  bool pairUp(std::array<int, 2> pieces);
  const std::vector<Piece>& whole() const { return sides_[hasFreeAxes(1) ? 1 : 0]; }
  std::vector<const Piece*> piecesOf(int side) const;

  Facts& facts_;
  std::array<std::vector<Piece>, 2> sides_;
  int pairs_ = 0;
};

}  // namespace sinter::detail
