#pragma once

#include <string>
#include <vector>

#include "workloads.hpp"

namespace benchmarks {

struct Times {
  double copy, sinter;  // in microseconds
};
Times timeWorkload(const Workload& workload);
/// The microseconds of each executable of the workload, which take turns on the same tensors.
std::vector<double> timeInTurns(const Workload& workload,
                                const std::vector<sinter::Executable>& executables);

/// Each kernel's scheduler and parameters, for each candidate that the schedulers list. The first
/// is the automatic choice. Needs no GPU.
std::vector<std::string> listCandidates(const Workload& workload, const sinter::Target& target);

struct CandidateTime {
  double microseconds;  // NaN if it failed
  std::string parameters, note;
};
/// The copy, then each candidate.
std::vector<CandidateTime> timeCandidates(const Workload& workload);

}  // namespace benchmarks
