#pragma once

#include <cstdint>
#include <vector>

#include "sinter/exec/binding.hpp"
#include "sinter/segment/program.hpp"

namespace sinter::detail {

/// Whether two tensors whose address ranges meet still share no byte, as with two column slices of
/// one matrix. False where that cannot be shown.
bool interleaveDisjointly(const Binding& a, const Binding& b);

/// Finds the inputs that share memory with a destination. It keeps its buffers between calls.
class OverlapSweep {
 public:
  /// Appends to `overlaps`, in an order that does not depend on addresses. Throws ArgumentError if
  /// two destinations overlap.
  void run(const Interface& interface, const Bindings& bound, std::vector<Overlap>& overlaps,
           Location where);

 private:
  struct Span {
    std::int64_t begin, end;
    int argument;
  };

  std::vector<Span> spans_, openReads_, openWrites_;
};

}  // namespace sinter::detail
