#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "sinter/lower/loops.hpp"

namespace sinter::detail {

/// The indices and guards of one tensor's statement, found by walking from its loops back to its
/// root axes. A *foreign* axis is one that the tensor lacks but that inlining has merged into its
/// loops; its value is the same all along it.
class LoopFrame {
 public:
  enum class Span : std::uint8_t {
    Whole,    // every loop, back to the root axes
    Results,  // of a reduction: without its reduction axes, back to the logical ones
  };
  struct Foreign {
    TermId term;
    Expr index;
  };

  LoopFrame(const Graph& graph, Loops& loops, TensorId tensor, Span span);

  TensorId tensor() const { return tensor_; }
  /// Along any of the tensor's own axes in the span; 0 along a broadcast.
  Expr index(AxisId axis) const;
  /// Along the promotion of one of its axes. For a loop axis, that is after any Loop swizzle.
  Expr promotedIndex(AxisId axis) const;

  /// False at the holes that splits leave.
  const Expr& bounds() const { return bounds_; }
  /// False in threads and blocks beyond the extents that the tensor binds.
  const Expr& withinLaunch() const { return withinLaunch_; }
  const std::vector<Foreign>& foreign() const { return foreign_; }

  /// Goes forward from an element of another tensor to the loop point at which it is computed.
  class Locator {
   public:
    /// `indices` are along `producer`'s visible axes.
    Locator(const LoopFrame& reader, TensorId producer, const std::vector<Expr>& indices);
    /// Like LoopFrame::promotedIndex, for the producer's statement when it computes that element.
    Expr promotedIndex(AxisId axis);

   private:
    Expr find(TermId term);
    bool isForeign(TermId term) const;

    const LoopFrame& reader_;
    std::unordered_map<int, Expr> known_;
    std::unordered_map<int, TermId> own_;
  };

 private:
  struct SplitStep {
    TermId outer, inner;
    Expr guard;
  };

  void seedLoops(Span span);
  void gather(TermId term, std::vector<TermId>& steps) const;
  bool stepBack(TermId term);
  void learn(TermId term, const Expr& index);
  void collectBounds();

  const Graph& graph_;
  Loops& loops_;
  TensorId tensor_;
  std::vector<int> stops_, ownClasses_;
  std::unordered_map<int, Expr> known_;  // by exact class
  std::vector<TermId> reached_;
  std::vector<SplitStep> splits_;
  std::vector<Expr> guards_;
  Expr bounds_ = 1, withinLaunch_ = 1;
  std::vector<Foreign> foreign_;
  // Each `whole = outer * extent + inner` that the walk met. Going forward again by looking these
  // up gives back the very loop variables, where the simplifier would need the guards.
  std::map<std::pair<Expr, Expr>, std::pair<Expr, Expr>> parts_;
  std::map<std::tuple<Expr, Expr, Expr>, Expr> wholes_;
};

/// The element that position (x, y) of a swizzle stands for.
std::pair<Expr, Expr> swizzled(SwizzleType type, const Expr& x, const Expr& y, const Expr& extentY);

}  // namespace sinter::detail
