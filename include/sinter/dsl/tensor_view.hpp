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

  void parallelize(ParallelType type, Location where = Location::current()) const;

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

  // Scheduling acts on the loop domain, which keeps reduction axes. Calls chain.

  int nDims(Location where = Location::current()) const;
  IterDomain axis(int axis, Location where = Location::current()) const;
  TensorView split(int axis, const Scalar& factor, SplitSide side = SplitSide::Inner,
                   Location where = Location::current()) const;
  /// Merges `outer` with the next axis.
  TensorView merge(int outer, Location where = Location::current()) const;
  TensorView merge(int outer, int inner, Location where = Location::current()) const;
  TensorView reorder(const std::vector<std::pair<int, int>>& oldToNew,
                     Location where = Location::current()) const;
  TensorView swizzle(SwizzleType type, int x, int y, SwizzleMode mode = SwizzleMode::Data,
                     Location where = Location::current()) const;
  TensorView parallelize(int axis, ParallelType type, Location where = Location::current()) const;
  TensorView setMemoryType(MemoryType type, Location where = Location::current()) const;
  TensorView computeAt(const TensorView& consumer, int position,
                       ComputeAtMode mode = ComputeAtMode::Standard,
                       Location where = Location::current()) const;
  TensorView inlineAt(int position, bool bestEffort = false,
                      Location where = Location::current()) const;
  TensorView circularBuffer(int stages, Location where = Location::current()) const;
  int computeAtPosition(Location where = Location::current()) const;
  int maxProducerPosition(Location where = Location::current()) const;

  // These return the new tensor.

  TensorView cacheAfter(Location where = Location::current()) const;
  TensorView cacheBefore(Location where = Location::current()) const;
  TensorView cacheFork(Location where = Location::current()) const;
  /// Siblings are factored with it.
  TensorView rFactor(const Axes& axes, Location where = Location::current()) const;

 private:
  friend struct detail::Access;
  friend struct std::hash<TensorView>;
  friend struct std::less<TensorView>;

  std::shared_ptr<detail::Graph> graph_;
  int tensor_ = -1;
};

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
