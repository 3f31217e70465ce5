#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "sinter/ir/graph.hpp"
#include "sinter/support/union_find.hpp"

namespace sinter::detail {

struct AxisTerm;
using TermId = Id<AxisTerm>;

/// An axis as a formula over root axes, such as inner(merge(M, B), 4).
struct AxisTerm {
  enum class Kind : std::uint8_t { Leaf, Outer, Inner, Merge };
  Kind kind = Kind::Leaf;
  TermId first = {}, second = {};  // the inputs
  Expr factor = {};
  SplitSide side = SplitSide::Inner;
  int exact = 0;           // its class; terms of one class have one extent and one index
  bool broadcast = false;  // made of broadcasts only
};

/// The exact classes of a graph's axes, and the terms that stand for them. Like transforms of one
/// class give one class, so applying a transform is a lookup. Swizzles are looked through.
class Terms {
 public:
  Terms(const Graph& graph, const std::vector<TensorId>& tensors);

  const AxisTerm& operator[](TermId term) const { return terms_[term]; }
  int classOf(AxisId axis) const { return classes_.find(axis.value); }
  const Expr& extentOf(TermId term) const { return extents_[terms_[term].exact]; }
  /// Whether the split that gives this term is known to leave no holes, as a reshape's is.
  bool divides(TermId outer) const { return divides_[terms_[outer].exact]; }

  /// The axis as its own tensor derives it.
  TermId of(AxisId axis);
  /// The axis's own transform, on other inputs.
  TermId derive(AxisId axis, const std::vector<TermId>& inputs);
  /// The other output of the split that gives `term`.
  TermId partner(TermId term);

  /// Whether `big` is `small` with broadcasts resolved or with more axes merged in.
  bool covers(TermId big, TermId small) const;

 private:
  using Key = std::tuple<AxisTerm::Kind, int, int, Expr, SplitSide>;

  void joinPairedAxes(const Graph& graph, const Operation& operation);
  void closeUnderTransforms(const std::vector<TransformId>& transforms);
  void recordExtents(const std::vector<TensorId>& tensors);
  AxisTerm::Kind kindOf(AxisId axis) const;
  TermId intern(AxisTerm term);

  const Graph& graph_;
  UnionFind classes_;
  std::map<Key, int> outputs_;   // the class that a transform of classes gives
  std::map<Key, TermId> known_;  // the same, for terms
  Arena<AxisTerm> terms_;
  std::vector<TermId> own_;  // of each axis
  std::vector<Expr> extents_;
  std::vector<bool> divides_;
};

}  // namespace sinter::detail
