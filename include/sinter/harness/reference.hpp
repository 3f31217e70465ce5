#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sinter/ir/graph.hpp"
#include "sinter/scalar/number.hpp"
#include "sinter/support/shape.hpp"

namespace sinter::detail {

/// One argument of a call, on the host.
struct HostArgument {
  Shape sizes = {};
  /// A tensor's elements in row-major order, or a scalar's one value.
  std::vector<Number> values = {};
};

/// What a correct kernel may compute for one floating element. `value` is the result in Float64,
/// and rounding can lead anywhere from `low` to `high`. All three are NaN where NaN is the result.
/// From -infinity to infinity means undetermined: any result is right, NaN too.
struct Estimate {
  double value = 0, low = 0, high = 0;
};

/// The elements of one tensor, in row-major order.
struct Expected {
  DataType dtype = DataType::Float32;
  Shape sizes = {};
  std::vector<Estimate> reals = {};         // of a floating type
  std::vector<std::int64_t> integers = {};  // of the others,
  std::vector<std::uint8_t> unknown = {};   // with 1 for each that is undetermined

  std::size_t size() const { return reals.size() + integers.size(); }
  Number value(std::size_t element) const;
  /// The greatest distance of a right result from `value`: 0 if exact, infinity if undetermined.
  double bound(std::size_t element) const;
  /// False where rounding decides a comparison, a step or an overflow on the way to the element.
  bool isDetermined(std::size_t element) const;
  bool matches(std::size_t element, Number actual) const;
  /// "1.5", or "1.5 (from 1.49 to 1.51)".
  std::string describe(std::size_t element) const;
};

struct Reference {
  std::vector<Expected> outputs;
  std::vector<Expected> updates;  // in the order of Graph::updates
  /// Whether an index is out of range, so that the call must report a fault.
  bool faults = false;
  /// Whether an index is undetermined, so that it may.
  bool mayFault = false;
};

/// Interprets the graph's operations one after another, ignoring its schedule. Throws
/// ArgumentError if the arguments do not fit its inputs or break one of its requirements.
Reference evaluateReference(const Graph& graph, const std::vector<HostArgument>& arguments);

}  // namespace sinter::detail
