#pragma once

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sinter/dsl/scalar.hpp"
#include "sinter/ir/schedule_types.hpp"
#include "sinter/scalar/data_type.hpp"
#include "sinter/support/location.hpp"
#include "sinter/support/shape.hpp"

namespace sinter {

/// One axis of a tensor's loop domain.
class IterDomain {
 public:
  IterDomain() = default;

  Scalar extent(Location where = Location::current()) const;
  bool isReduction(Location where = Location::current()) const;
  bool isBroadcast(Location where = Location::current()) const;
  ParallelType parallelType(Location where = Location::current()) const;

  bool isClustered(Location where = Location::current()) const;
  bool sameAs(const IterDomain& other) const {
    return graph_ == other.graph_ && axis_ == other.axis_;
  }

  /// As TensorView::parallelize. Refused once a transform has replaced this axis.
  void parallelize(ParallelType type, Location where = Location::current()) const;
  /// Makes the blocks along this axis one cluster, so that a reduction over it goes through their
  /// shared memory. The axis must be bound to BIDx, and have a constant extent of at least 2.
  void cluster(Location where = Location::current()) const;

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::Graph> graph_;
  int tensor_ = -1, axis_ = -1;
};

/// A tensor of a fusion. A handle is a cheap value that keeps its fusion alive; a
/// default-constructed one is null, and throws DefinitionError on use.
///
/// `==` compares elements. To compare handles use `sameAs`, std::equal_to, std::less or std::hash.
class TensorView {
 public:
  TensorView() = default;

  DataType dtype(Location where = Location::current()) const;
  /// The number of logical axes that a consumer sees.
  int rank(Location where = Location::current()) const;
  /// A logical extent.
  Scalar size(int axis, Location where = Location::current()) const;
  std::vector<Scalar> sizes(Location where = Location::current()) const;
  bool sameAs(const TensorView& other) const {
    return graph_ == other.graph_ && tensor_ == other.tensor_;
  }
  /// The name in messages and in generated code; "T12" unless one was set.
  std::string name(Location where = Location::current()) const;
  TensorView setName(std::string name, Location where = Location::current()) const;
  /// The name of the operation that defines it, or "input".
  std::string operation(Location where = Location::current()) const;
  std::vector<TensorView> producers(Location where = Location::current()) const;
  std::vector<TensorView> consumers(Location where = Location::current()) const;
  /// The other results of the operation that defines it.
  std::vector<TensorView> siblings(Location where = Location::current()) const;
  MemoryType memoryType(Location where = Location::current()) const;

  // Scheduling acts on the loop domain, which keeps reduction axes. Calls chain. A negative axis
  // counts from the end; position p is the gap after p axes, and position -1 is after the last.
  // A call that is refused throws ScheduleError and changes nothing. An axis that is shared with
  // another tensor by inlining is *frozen*: it can be parallelized, but not transformed.

  int nDims(Location where = Location::current()) const;
  IterDomain axis(int axis, Location where = Location::current()) const;
  /// The axes as the defining operation sees them, before a permute, a reshape or an rFactor.
  std::vector<IterDomain> rootDomain(Location where = Location::current()) const;
  /// The shape, with any reduction axes.
  std::vector<IterDomain> logicalDomain(Location where = Location::current()) const;
  /// The loops, outermost first.
  std::vector<IterDomain> loopDomain(Location where = Location::current()) const;

  /// Replaces a Serial axis with two. `factor` is the extent of the one at `side`.
  ///
  ///     t.split(0, 4);   // for i < n   ->   for o < ceilDiv(n, 4)
  ///                      //                    for k < 4: i = o * 4 + k, if that is below n
  TensorView split(int axis, const Scalar& factor, SplitSide side = SplitSide::Inner,
                   Location where = Location::current()) const;
  /// Merges `outer` with the next axis.
  TensorView merge(int outer, Location where = Location::current()) const;
  /// Replaces two Serial axes with one, in the earlier of their places. Along it `inner` varies
  /// fastest. Either both are reductions or neither is.
  TensorView merge(int outer, int inner, Location where = Location::current()) const;
  /// Moves the named axes. The others fill the gaps in their old order.
  TensorView reorder(const std::vector<std::pair<int, int>>& oldToNew,
                     Location where = Location::current()) const;
  /// Permutes the points of two axes: where they are stored (Data), or when they are visited
  /// (Loop).
  TensorView swizzle(SwizzleType type, int x, int y, SwizzleMode mode = SwizzleMode::Data,
                     Location where = Location::current()) const;
  /// Vectorize, Unroll and Group need a constant extent.
  TensorView parallelize(int axis, ParallelType type, Location where = Location::current()) const;
  /// Inputs and outputs stay Global.
  TensorView setMemoryType(MemoryType type, Location where = Location::current()) const;
  /// Says what this tensor's Vectorize axis does with arguments that do not suit it.
  TensorView setVectorMode(VectorMode mode, Location where = Location::current()) const;
  /// Says how this copy of an input reaches Shared memory.
  TensorView setCopyMode(CopyMode mode, Location where = Location::current()) const;
  /// Gives this tensor, and those between it and `consumer`, the first `position` loops of
  /// `consumer`, and inlines them there.
  TensorView computeAt(const TensorView& consumer, int position,
                       ComputeAtMode mode = ComputeAtMode::Standard,
                       Location where = Location::current()) const;
  /// Shares the first `position` loops with all consumers, whose loops must already match. With
  /// `bestEffort` it shares as many of them as it can. Siblings move with it.
  TensorView inlineAt(int position, bool bestEffort = false,
                      Location where = Location::current()) const;
  /// Makes an inlined copy load `stages - 1` iterations ahead of its readers.
  TensorView circularBuffer(int stages, Location where = Location::current()) const;
  /// How many loops are shared with the consumers.
  int computeAtPosition(Location where = Location::current()) const;
  /// The position after the innermost loop that is shared with a producer.
  int maxProducerPosition(Location where = Location::current()) const;

  // These return the new tensor, which has this one's transforms. Call them before inlining.

  /// A Local copy that takes over this tensor's uses.
  TensorView cacheAfter(Location where = Location::current()) const;
  /// A Local copy that only `consumers` read.
  TensorView cacheAfter(const std::vector<TensorView>& consumers,
                        Location where = Location::current()) const;
  /// A Local tensor that takes over the definition. This one becomes its copy.
  TensorView cacheBefore(Location where = Location::current()) const;
  /// A copy that takes this tensor's place as an output. This one becomes Local, and keeps its
  /// uses.
  TensorView cacheFork(Location where = Location::current()) const;
  /// A first stage that reduces `axes`, leaving the other reduction axes to this tensor. Siblings
  /// are factored with it.
  ///
  ///     [M, r(K/64), r(64)].rFactor({1})   ->   first [M, r(K/64), 64], then this [M, r(64)]
  TensorView rFactor(const Axes& axes, Location where = Location::current()) const;

 private:
  friend struct detail::Access;
  friend struct std::hash<TensorView>;
  friend struct std::less<TensorView>;

  std::shared_ptr<detail::Graph> graph_;
  int tensor_ = -1;
};

std::ostream& operator<<(std::ostream& out, const IterDomain& axis);
/// The name, type, memory, loop domain and positions.
std::ostream& operator<<(std::ostream& out, const TensorView& tensor);

}  // namespace sinter

template <>
struct std::hash<sinter::TensorView> {
  std::size_t operator()(const sinter::TensorView& tensor) const noexcept {
    return static_cast<std::size_t>(tensor.tensor_);
  }
};

template <>
struct std::equal_to<sinter::TensorView> {
  bool operator()(const sinter::TensorView& a, const sinter::TensorView& b) const noexcept {
    return a.sameAs(b);
  }
};

template <>
struct std::less<sinter::TensorView> {
  bool operator()(const sinter::TensorView& a, const sinter::TensorView& b) const noexcept {
    return a.tensor_ != b.tensor_ ? a.tensor_ < b.tensor_ : a.graph_ < b.graph_;
  }
};
