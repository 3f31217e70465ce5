#pragma once

#include <string>
#include <vector>

#include "sinter/exec/options.hpp"

namespace sinter {

/// The sizes to expect of the input with that name, of which any may be `dynamic`. For an integer
/// scalar, its one value.
struct SizeHint {
  std::string input;
  Shape sizes;
};

/// Tunes ahead of any call, for row-major inputs, and stores the winners. Tensors of integers hold
/// zeros, and a scalar without a hint is 1, or 0.5 if it is floating. `options.tuning` is ignored.
TuningReport tune(const Fusion& fusion, Device device, const std::vector<SizeHint>& hints = {},
                  const CompileOptions& options = {}, Location where = Location::current());

/// The whole of a program for SINTER_WORKER to name:
///
///     int main() { return sinter::runTuningWorker(); }
int runTuningWorker();

}  // namespace sinter
