#pragma once

#include <vector>

#include "sinter/analysis/axis_map.hpp"
#include "sinter/support/union_find.hpp"

namespace sinter::detail {

/// Every edge to a producer, and from each sibling to the first, of `tensors`.
std::vector<Edge> edgesAmong(const Graph& graph, const std::vector<TensorId>& tensors);

/// The axes of a set of tensors, in classes that are closed under one rule: like transforms of the
/// same classes have outputs in the same classes.
class AxisClasses {
 public:
  enum class Broadcasts : std::uint8_t { PairWithEachOther, StayApart };

  /// `tensors` must include its members' producers and siblings. Classes start out exact: they join
  /// paired axes of which neither is a broadcast, or, if so chosen, both are. Then they take in the
  /// permissive pairs of each of `permissiveEdges`.
  AxisClasses(const Graph& graph, const std::vector<TensorId>& tensors,
              Broadcasts broadcasts = Broadcasts::PairWithEachOther,
              const std::vector<Edge>& permissiveEdges = {});

  /// Axes that were made later are alone in their classes.
  int classOf(AxisId axis) const {
    return axis.value < sets_.size() ? sets_.find(axis.value) : axis.value;
  }
  bool together(AxisId a, AxisId b) const { return classOf(a) == classOf(b); }

 private:
  void joinLikeTransforms(const Graph& graph, const std::vector<TensorId>& tensors);

  UnionFind sets_;
};

}  // namespace sinter::detail
