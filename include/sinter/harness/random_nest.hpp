#pragma once

#include <cstdint>
#include <vector>

#include "sinter/harness/random_draft.hpp"

namespace sinter::detail {

template <class Enum>
constexpr std::int64_t numberOf(Enum value) {
  return static_cast<std::int64_t>(value);
}

/// Tiles a reference tensor at random, and remembers the parallel type that each loop is meant for.
class ReferenceNest {
 public:
  ReferenceNest(CaseDraft& draft, int name);

  void drawFlat();
  /// Ends with two axes of one constant extent.
  void drawTiled();
  /// The same, but cut from any two axes, reduced or not, and run in any way.
  void drawSquare();
  void drawFree();
  void drawReduction(bool isNormalization);
  /// Gives the reference's loops their types, all but Vectorize, Group and clustering.
  void bind();

  int name() const { return name_; }
  int dims() const { return length(roles_); }
  /// The first loop that is meant for `type`, or -1.
  int placeOf(ParallelType type) const { return indexOf(roles_, type); }
  bool isClustered() const { return isClustered_; }

 private:
  std::int64_t extentOf(int axis) const;
  void split(int axis, std::int64_t factor, SplitSide side, ParallelType outer, ParallelType inner);
  /// Splits off an inner loop for `role`.
  void peel(int axis, std::int64_t factor, ParallelType role);
  void mergeRange(int first, int count);
  void merge(int outer, int inner);
  void reorder(const std::vector<std::int64_t>& newToOld);
  int moveReductionsLast();
  void drawReducedPart(int axis, bool isGrid);

  CaseDraft& draft_;
  Dice& dice_;
  int name_;
  std::vector<ParallelType> roles_;
  bool isClustered_ = false;
};

}  // namespace sinter::detail
