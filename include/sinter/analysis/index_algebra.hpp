#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "sinter/analysis/linear.hpp"
#include "sinter/ir/graph.hpp"

namespace sinter::detail {

/// A wish to split an axis of a space in two, the inner of extent `inner`, which divides it.
struct Refinement {
  int axis;
  Expr inner;
};

/// Arithmetic on indices over one space. With `facts` it simplifies as far as this class of calls
/// allows; without, only in ways that hold for all arguments.
class IndexAlgebra {
 public:
  IndexAlgebra(std::vector<Expr> extents, Facts* facts);

  /// The quotient and the remainder, without a division wherever whole axes make them up.
  std::pair<Expr, Expr> divide(const Expr& index, const Expr& extent);
  /// 0 or 1 if the ranges of its variables decide `condition`, else its undecided conjuncts.
  Expr decide(const Expr& condition);
  bool inRange(const Expr& index, const Expr& extent);
  bool same(const Expr& a, const Expr& b);
  /// The index along each root axis of `tensor`, given those along its visible axes.
  std::vector<Expr> rootIndex(const Graph& graph, TensorId tensor, const std::vector<Expr>& index);
  /// An operation's expression, with Index(k) as `root[k]`, and Data(k) renumbered to `data[k]`.
  Expr place(const Expr& expr, const std::vector<Expr>& root, const std::vector<int>& data);

  /// The first split of the space that would have saved a division.
  const std::optional<Refinement>& refinement() const { return refinement_; }

 private:
  bool isNonNegative(const Expr& value);
  void noteRefinement(int axis, const Expr& stride, const Expr& extent);

  std::vector<Expr> extents_, index_;
  Facts* facts_;
  std::optional<Refinement> refinement_;
};

}  // namespace sinter::detail
