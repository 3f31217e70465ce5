#pragma once

#include <memory>

#include "sinter/runtime/device.hpp"
#include "sinter/support/shape.hpp"

namespace sinter {

namespace detail {
struct BoundState;
}

/// A runInto that has been checked, planned and compiled once, so that only its launches are left.
/// It keeps its tensors and kernels alive, and is safe from many threads. A copy is another handle.
class BoundCall {
 public:
  /// Runs on the tensors that were bound.
  void operator()(Stream stream = {}, Location where = Location::current()) const;

  /// Runs on other memory of the same types, sizes and strides, borrowed as by Tensor::wrap.
  /// `addresses` has the first element of each tensor input, then of each output. Addresses that
  /// are aligned or overlap unlike the bound ones may need another variant.
  void runAt(ListRef<const void*> addresses, Stream stream = {},
             Location where = Location::current()) const;

 private:
  friend class Executable;
  explicit BoundCall(std::shared_ptr<const detail::BoundState> state);
  const detail::BoundState& state(Location where) const;

  std::shared_ptr<const detail::BoundState> state_;
};

}  // namespace sinter
