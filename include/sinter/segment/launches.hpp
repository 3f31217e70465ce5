#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sinter/schedulers/edits.hpp"
#include "sinter/segment/segments.hpp"

namespace sinter::detail {

struct Launches {
  std::vector<ProgramKernel> kernels;
  /// The groups of the segments that no scheduler could make a kernel of, and the last one's error.
  std::vector<int> failed;
  std::string error;
};

/// Schedules and lowers segments that are sorted by level. Those of one level share launches where
/// their scheduler allows.
Launches makeLaunches(const Segmentation& segmentation, const Grouping& grouping,
                      std::vector<Segment> segments, const SymbolNamer& symbolName,
                      const ParamsEdits& edits);

/// Such as "pointwise_add_gelu": from the scheduler and the first few operations.
std::string kernelName(std::string_view scheduler, const std::vector<Graph>& parts);

}  // namespace sinter::detail
