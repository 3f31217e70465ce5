// What the reduction and outer persistent schedulers both learn about a problem.
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "sinter/schedulers/scheduler.hpp"

namespace sinter::detail {

/// Why a problem's reductions cannot all run at once, over the same axes.
Refusal oneStageRefusal(const Problem& problem);

/// The axes and tensors of a problem that oneStageRefusal accepts.
struct ReductionSpace {
  explicit ReductionSpace(const Problem& problem);

  const Problem& problem;
  std::vector<int> kept, reduced;  // outermost in memory first
  bool inner = false;              // whether the innermost axis is reduced
  std::vector<int> resultAxes;     // where each axis of a reduction lies
  Expr keptCount = 1, reducedCount = 1;
  /// The tensors that have a reduced axis and wait for a reduction's result.
  std::vector<TensorId> late;
  int partialWords = 0;  // that one partial result of all the reductions takes

  const std::vector<int>& vectorAxes() const { return inner ? reduced : kept; }
  /// Whether a tensor of the problem has one of the reduced axes, other than as a broadcast.
  bool varies(TensorId tensor) const;
  /// The widest vector that a large access can move, and whose partial results take at most
  /// `words`.
  int widestVector(int words) const;
  /// The bytes that the large loads take for each element.
  int loadedBytes() const;
  /// Whether a thread can go along the outermost reduced axis while its vectors lie along others.
  bool canMarch() const { return inner && reduced.size() > 1; }
  /// Whether it can, and one large load reads what another reads at the next place along that axis.
  bool isStencil() const;
};

/// At least the smaller of `count` and `most`, a power of two: that itself if `count` is a
/// constant, and else the next power of two.
std::int64_t sizeClass(Facts& facts, const Expr& count, std::int64_t most);

}  // namespace sinter::detail
