#pragma once

#include <string>
#include <vector>

#include "workloads.hpp"

namespace benchmarks {

/// One set of a scheduler's parameters, and the options that force it.
struct Candidate {
  std::string parameters;
  sinter::CompileOptions options;
};

/// What the scheduler of that name lists for the workload, its own choice first. Throws
/// ScheduleError if it does not take the workload whole.
std::vector<Candidate> listCandidates(const std::string& scheduler, const Workload& workload,
                                      const sinter::Target& target);

}  // namespace benchmarks
