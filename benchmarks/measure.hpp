#pragma once

#include <string>
#include <vector>

#include "workloads.hpp"

namespace benchmarks {

struct Times {
  double copy, sinter;  // in microseconds
};
Times timeWorkload(const Workload& workload);

struct CandidateTime {
  double microseconds;  // NaN if it failed
  std::string parameters, note;
};
/// Times each set of parameters that the scheduler of the workload's first kernel lists, after the
/// copy and the automatic path.
std::vector<CandidateTime> timeCandidates(const Workload& workload);

}  // namespace benchmarks
