#pragma once

#include <algorithm>
#include <ostream>
#include <set>

#include "sinter/cuda/nvtx.hpp"
#include "sinter/exec/executor.hpp"
#include "sinter/exec/profile.hpp"
#include "sinter/runtime/stopwatch.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::profiles {

/// An element that several indices reach counts once.
SINTER_DECL std::int64_t distinctBytes(const TensorSpec& spec) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < spec.sizes.size(); ++axis) {
    if (spec.strides[axis] != 0) count *= spec.sizes[axis];
  }
  return std::min(count, offsetRange(spec.sizes, spec.strides).size()) * sizeOf(spec.dtype);
}

SINTER_DECL std::int64_t bytesMoved(const Variant& variant, const Variant::Launch& launch,
                                    const Frame& frame) {
  std::set<std::pair<int, bool>> uses;
  for (const Parameter& parameter : launch.parameters) {
    if (parameter.addressesBuffer()) uses.emplace(parameter.buffer, parameter.written);
  }
  std::int64_t bytes = 0;
  for (const auto& [buffer, written] : uses) {
    const int intermediate = buffer - length(frame.bound);
    bytes += intermediate < 0 ? distinctBytes(*frame.bound[buffer].spec)
                              : frame.slots[variant.intermediates[intermediate].bytes];
  }
  return bytes;
}

}  // namespace detail::profiles

SINTER_DECL Profile Executable::profile(ListRef<Argument> arguments, Stream stream,
                                        Location where) const {
  using namespace detail;
  Executor& owner = executor(where);
  const cuda::NvtxRange range(owner.label().c_str());
  const FrameLease lease;
  Frame& frame = *lease;
  bindInputs(owner.interface(), arguments, owner.device(), frame.bound, where);
  const std::shared_ptr<const Variant> variant = owner.prepare(frame, false, stream, where);

  Stopwatch stopwatch(owner.device(), stream, variant->launches.size(), where);
  Profile result = {{}, 0, peakBytesPerSecond(owner.device())};
  result.outputs = owner.allocateOutputs(*variant, frame, stream, where);
  frame.stopwatch = &stopwatch;
  owner.launch(*variant, frame, stream);
  const std::vector<double> laps = stopwatch.microseconds();
  reportFault(owner.device(), where);

  for (std::size_t place = 0; place < laps.size(); ++place) {
    const Variant::Launch& launch = variant->launches[place];
    const LaunchConfig config = launch.config(frame.slots);
    const std::int64_t bytes = profiles::bytesMoved(*variant, launch, frame);
    const double most = result.peakBytesPerSecond * laps[place] * 1e-6;
    result.kernels.push_back({launch.entry, laps[place], bytes,
                              most > 0 ? static_cast<double>(bytes) / most : 0,
                              launch.module->registers(), launch.module->localBytes(), config.grid,
                              config.block, config.sharedBytes});
    result.microseconds += laps[place];
  }
  return result;
}

SINTER_DECL std::string toString(const Profile& profile) {
  using detail::concat;
  using detail::fixedPoint;
  using Row = std::array<std::string, 10>;
  std::vector<Row> rows = {{"us", "bytes", "GB/s", "of peak", "registers", "local", "shared",
                            "grid", "block", "kernel"}};
  for (const KernelProfile& kernel : profile.kernels) {
    const double time = kernel.microseconds;
    rows.push_back(
        {fixedPoint(time, 1), concat(kernel.bytes),
         time > 0 ? fixedPoint(static_cast<double>(kernel.bytes) / time / 1e3, 1) : "-",
         profile.peakBytesPerSecond > 0 ? fixedPoint(100 * kernel.shareOfPeak, 1) + "%" : "-",
         concat(kernel.registers), concat(kernel.localBytes), concat(kernel.sharedBytes),
         detail::join(kernel.grid, "x"), detail::join(kernel.block, "x"), kernel.name});
  }
  rows.push_back({fixedPoint(profile.microseconds, 1)});
  rows.back().back() = "in all";

  std::array<std::size_t, std::tuple_size_v<Row> - 1> widths{};
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      text += concat(std::string(widths[column] - row[column].size(), ' '), row[column], "  ");
    }
    text += row.back() + "\n";
  }
  return text;
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  return out << toString(profile);
}

}  // namespace sinter
