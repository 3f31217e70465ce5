#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sinter/harness/validate.hpp"

namespace sinter::harness {

struct SweepOptions {
  /// What the definition is called with.
  std::vector<DataType> types = {DataType::Float32, DataType::BFloat16, DataType::Float64};
  /// Extents for the `dynamic` axes. Axes that the fusion needs to be equal get the same one.
  std::vector<std::int64_t> sizes = {0, 1, 2, 3, 8, 31, 32, 33, 127, 128, 129, 256, 1000, 1031};
  /// If not empty, replaces `sizes`. Each entry has one shape for each tensor input.
  std::vector<std::vector<Shape>> shapes = {};
  /// The scalar inputs' values, in order. There must be one for each.
  std::vector<Argument> scalars = {};
  /// An input's elements in row-major order. Where it is unset or returns none, floating inputs get
  /// values in [-2, 2) and integers 0 or 1.
  std::function<std::vector<double>(const std::string& input, const Shape& sizes)> values = {};
  /// Each case may compile a kernel.
  int cases = 42;
  std::int64_t maxElements = 1 << 14;  // the product of the extents chosen, where `sizes` allow
  std::uint64_t seed = 0;
  std::optional<Device> device = {};  // by default, Device::preferred()
};

/// `ok` if every case that ran was right, and some did. The message describes the first wrong one.
struct SweepReport : Report {
  int passed = 0;
  int declined = 0;  // by the scheduler
  int skipped = 0;   // for sizes that the fusion does not allow
};

using Definition = std::function<Fusion(DataType)>;

/// Validates `scheduler` on the fusion over awkward sizes and types, with inputs that are dense,
/// misaligned, padded, transposed, stepped, reversed and expanded. An error that a case throws
/// counts as a failure: a scheduler should decline what it cannot run.
SweepReport sweep(const Definition& define, const CustomScheduler& scheduler,
                  const SweepOptions& options = {}, Location where = Location::current());
/// The same for the fusion as it is: scheduled by hand, or else automatically.
SweepReport sweep(const Definition& define, const SweepOptions& options = {},
                  Location where = Location::current());

}  // namespace sinter::harness
