#pragma once

#include <string>

namespace benchmarks {

/// One group of host-side measurements, as lines of a name, a value and a unit, separated by tabs.
/// The groups that measure a first use must be the first thing that their process does.
std::string measureLatency(const std::string& group);

}  // namespace benchmarks
