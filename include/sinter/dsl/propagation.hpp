// Scheduling many tensors from one: the spanning tree, its propagators, and their short forms.
#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/dsl/tensor_view.hpp"

namespace sinter {
namespace detail {
struct TransformProgress;
struct InlineProgress;
struct TreePath;
}  // namespace detail

/// What a spanning tree does along each edge. `from` has been visited, and `to` has not.
class Propagator {
 public:
  virtual ~Propagator() = default;
  virtual void setUp() {}
  virtual void tearDown() {}
  virtual void propagateC2P(TensorView from, TensorView to) = 0;
  virtual void propagateP2C(TensorView from, TensorView to) = 0;
  virtual void propagateSibling(TensorView from, TensorView to) = 0;
};

/// Gives each tensor the reference's first `position` loops, as far as it has their axes. A tensor
/// that matches already is left alone. If one is refused, all that were changed are restored.
class TransformPropagator : public Propagator {
 public:
  explicit TransformPropagator(const TensorView& reference, int position = -1,
                               Location where = Location::current());
  void setUp() override;
  void tearDown() override;
  void propagateC2P(TensorView from, TensorView to) override;
  void propagateP2C(TensorView from, TensorView to) override;
  void propagateSibling(TensorView from, TensorView to) override;

 private:
  friend class CheckedTransformPropagator;
  std::shared_ptr<detail::TransformProgress> progress_;
};

/// For tests: also throws InternalError unless the two ends of each edge match afterwards.
class CheckedTransformPropagator : public TransformPropagator {
 public:
  explicit CheckedTransformPropagator(const TensorView& reference, int position = -1,
                                      Location where = Location::current());
};

/// Inlines the reference at `position`, and each other tensor at the position that matches it. It
/// changes no loop domain. If one tensor is refused, all that were inlined are restored.
class InlinePropagator : public Propagator {
 public:
  /// An empty `selected` means every tensor. The others still pass the position on.
  InlinePropagator(const TensorView& reference, int position,
                   ComputeAtMode mode = ComputeAtMode::Standard,
                   const std::vector<TensorView>& selected = {},
                   Location where = Location::current());
  void setUp() override;
  void tearDown() override;
  void propagateC2P(TensorView from, TensorView to) override;
  void propagateP2C(TensorView from, TensorView to) override;
  void propagateSibling(TensorView from, TensorView to) override;

 private:
  std::shared_ptr<detail::InlineProgress> progress_;
};

/// Writes three lines for each edge: its kind, `from` and `to`.
class SpanningTreePrinter : public Propagator {
 public:
  explicit SpanningTreePrinter(std::ostream& out) : out_(&out) {}
  void propagateC2P(TensorView from, TensorView to) override;
  void propagateP2C(TensorView from, TensorView to) override;
  void propagateSibling(TensorView from, TensorView to) override;

 private:
  std::ostream* out_;
};

/// Consulted only while a tree is built. By default it allows every edge.
class Selector {
 public:
  virtual ~Selector() = default;
  virtual bool allowC2P(TensorView from, TensorView to) const;
  virtual bool allowP2C(TensorView from, TensorView to) const;
  virtual bool allowSibling(TensorView from, TensorView to) const;
};

/// Allows the edges into `selected`, and all between siblings, which must stay alike.
class SetSelector : public Selector {
 public:
  explicit SetSelector(const std::vector<TensorView>& selected);
  bool allowC2P(TensorView from, TensorView to) const override;
  bool allowP2C(TensorView from, TensorView to) const override;

 private:
  std::unordered_set<TensorView> selected_;
};

/// Reaches each tensor from the reference along the path that keeps most of the reference's axes.
/// Tensors that no output needs are left out. The path is found once, when the tree is made.
class MaxRootDomainInfoSpanningTree {
 public:
  explicit MaxRootDomainInfoSpanningTree(const TensorView& reference,
                                         Location where = Location::current());
  MaxRootDomainInfoSpanningTree(const TensorView& reference, const Selector& selector,
                                Location where = Location::current());
  /// Only the axes that feed the reference's loops left of `position` count.
  MaxRootDomainInfoSpanningTree(const TensorView& reference, int position,
                                const Selector& selector = Selector(),
                                Location where = Location::current());

  /// Calls `setUp`, then one method for each edge, then `tearDown`. Refused if a cache or an
  /// rFactor has since come between the ends of an edge.
  void traverse(Propagator& propagator, Location where = Location::current()) const;
  void traverse(Propagator&& propagator, Location where = Location::current()) const;

  /// The fusion in Graphviz's language, with the tree's edges numbered.
  friend std::string toGraphviz(const MaxRootDomainInfoSpanningTree& tree);

 private:
  std::shared_ptr<const detail::TreePath> path_;
};
std::string toGraphviz(const MaxRootDomainInfoSpanningTree& tree);

/// Traverses the reference's whole tree with a TransformPropagator.
void propagateTransforms(const TensorView& reference, Location where = Location::current());
void propagateTransforms(const TensorView& reference, int position,
                         Location where = Location::current());

/// Binds every loop axis that maps to a block or thread axis of `reference` in the same way.
void parallelizeAllLike(const TensorView& reference, Location where = Location::current());
/// Does so in `selected` (if empty, in all tensors) for `types` (if empty, blocks and threads). An
/// axis that cannot take a type is passed over.
void parallelizeAllLike(const TensorView& reference, const std::vector<TensorView>& selected,
                        const std::vector<ParallelType>& types = {},
                        Location where = Location::current());

/// Inlines each tensor as deeply as its consumers allow.
void inlineMost(Fusion& fusion, Location where = Location::current());
/// No tensor is inlined into an axis in `keepOut`, whether its own or a consumer's.
void inlineMost(const std::vector<TensorView>& tensors, const std::vector<IterDomain>& keepOut = {},
                Location where = Location::current());
/// Inlines every tensor at the position that matches `position` of `reference`, or as near to it as
/// the loops agree.
void inlineAllAt(const TensorView& reference, int position, bool bestEffort = false,
                 Location where = Location::current());
/// Likewise, for `selected` alone.
void inlineSelectedAt(const std::vector<TensorView>& selected, const TensorView& reference,
                      int position, bool bestEffort = false, Location where = Location::current());

/// Gives `consumers` their own copy of the operations between `sources` and them, so that only the
/// sources need be kept until they run. Reductions are shared, and factories such as iota are
/// repeated. Returns the new tensors, producers first; each has its original's transforms. Call it
/// before inlining.
///
///     e = exp(x); y = e / sum(e)   ->   e = exp(x); y = exp(x) / sum(e)   // recompute({y}, {x})
std::vector<TensorView> recompute(const std::vector<TensorView>& consumers,
                                  const std::vector<TensorView>& sources,
                                  Location where = Location::current());

/// Makes independent reductions of one shape and schedule siblings, which synchronize together.
void groupReductions(const std::vector<TensorView>& reductions,
                     Location where = Location::current());

}  // namespace sinter
