#pragma once

#include <string>

#include "workloads.hpp"

namespace benchmarks {

/// A line of figures, separated by tabs: the seconds of tuning with nothing cached, the candidates
/// measured, the microseconds untuned and tuned, and the candidates that a second tuning measures.
/// The table of candidates follows it.
std::string timeTuning(const Workload& workload, bool inProcess);

/// The seconds in which 32 candidates compile on one thread and on eight, separated by a tab.
std::string timeCompiling(const sinter::Target& target);

}  // namespace benchmarks
