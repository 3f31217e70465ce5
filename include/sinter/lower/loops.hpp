#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "sinter/lower/terms.hpp"

namespace sinter::detail {

/// Axes of several tensors that are one loop.
struct LoopClass {
  TermId term = {};  // the promotion: what the loop runs over, with broadcasts resolved
  Expr extent = {};
  ParallelType type = ParallelType::Serial;
  bool idle = true;  // all its axes are broadcasts, so there is no loop
  int number = -1;   // unique in the kernel
  Expr variable = {};
  int parent = -1;  // the `for` around it, if it is one itself
  int depth = 0;
  TensorId tensor = {};  // the last tensor to have it, and that tensor's axis
  AxisId axis = {};

  /// Whether it is a `for` that statements can share.
  bool nests() const { return !idle && !isLaunched(type) && !isLanes(); }
  /// Whether its one statement takes it whole, innermost.
  bool isLanes() const { return type == ParallelType::Vectorize || type >= ParallelType::Group; }
};

struct LoopSwizzle {
  int x, y;  // classes
  SwizzleType type;

  bool operator==(const LoopSwizzle&) const = default;
};

/// A Loop swizzle as it acts on two axes of one tensor, which may have it only through inlining.
struct SwizzledAxes {
  AxisId x, y;
  SwizzleType type;
};

/// The extent of each block and thread type, by ParallelType.
class LaunchExtents {
 public:
  static constexpr std::array types = {ParallelType::BIDx, ParallelType::BIDy, ParallelType::BIDz,
                                       ParallelType::TIDx, ParallelType::TIDy, ParallelType::TIDz};

  Expr& operator[](ParallelType type) { return extents_[static_cast<int>(type) - 1]; }
  const Expr& operator[](ParallelType type) const { return extents_[static_cast<int>(type) - 1]; }
  /// blockIdx.x and the like.
  Expr index(ParallelType type) const;
  std::array<Expr, 3> grid() const { return {extents_[0], extents_[1], extents_[2]}; }
  std::array<Expr, 3> block() const { return {extents_[3], extents_[4], extents_[5]}; }

 private:
  std::array<Expr, 6> extents_ = {1, 1, 1, 1, 1, 1};
};

/// The loops of a scheduled graph: which axes share one, what it runs over, and how they nest.
/// Throws ScheduleError where inlining has no consistent answer.
class Loops {
 public:
  /// `tensors` are the live ones, producers first.
  Loops(const Graph& graph, const std::vector<TensorId>& tensors);

  Terms terms;
  std::vector<LoopClass> classes;
  LaunchExtents launch;
  int clusterSize = 1;

  /// The class of a loop axis.
  int classOf(AxisId axis) const { return places_[sets_.find(axis.value)]; }
  const LoopClass& operator[](AxisId axis) const { return classes[classOf(axis)]; }
  /// What any axis of a tensor runs over.
  TermId promotion(AxisId axis);
  /// The Loop swizzles of which a tensor has both loops.
  std::vector<SwizzledAxes> swizzlesOf(TensorId tensor) const;

  /// The `for` loops around a tensor's statement, outermost first.
  std::vector<int> nestOf(TensorId tensor) const;
  /// The same, for just its first `position` axes.
  std::vector<int> nestOf(TensorId tensor, int position) const;

  /// The index of a split's input, and whether it is an element, given the indices of `outer` and
  /// its partner. Most tensors of a kernel ask the same, so the answers are kept.
  const std::pair<Expr, Expr>& undoSplit(TermId outer, const Expr& major, const Expr& minor);

  /// Numbers the loops from `next` and makes their variables, once `launch` is final.
  void makeVariables(int& next);

 private:
  void joinInlinedAxes(TensorId producer);
  void joinSiblings(TensorId first);
  void addClasses(TensorId tensor);
  void addSwizzles(TensorId tensor);
  void checkBindings(TensorId tensor) const;
  void checkSwizzledReduction(TensorId tensor) const;
  TermId offer(AxisId axis);
  void nest(const std::vector<TensorId>& tensors);

  struct Member {
    TensorId tensor;
    AxisId axis;
  };

  const Graph& graph_;
  UnionFind sets_;
  std::vector<std::vector<Member>> members_;  // of each set, loop axes or not
  std::vector<TermId> promotions_;            // of each set
  std::vector<bool> promoting_;
  std::vector<int> places_;  // of each set among `classes`
  std::vector<LoopSwizzle> swizzles_;
  std::map<std::tuple<TermId, Expr, Expr>, std::pair<Expr, Expr>> undoneSplits_;
};

}  // namespace sinter::detail
