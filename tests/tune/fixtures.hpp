#pragma once

#include <string>
#include <vector>

#include "exec/files.hpp"
#include "sinter/harness.hpp"
#include "support/processes.hpp"
#include "support/test.hpp"

namespace sinter::test {

using Fate = CandidateReport::Fate;

/// Options that tune into a file of their own, and the reports that they get.
struct Tuned {
  Tuned() {
    options.tuningOptions.file = folder.file("tuning.txt");
    // A busy machine must not change any candidate's fate.
    options.tuningOptions.budgetSeconds = 600;
    options.tuningOptions.startSeconds = 300;
    options.tuningOptions.candidateSeconds = 120;
    options.tuningOptions.stopSeconds = 30;
    options.tuningOptions.onReport = [this](const TuningReport& made) { reports.push_back(made); };
  }

  const std::string& file() const { return *options.tuningOptions.file; }
  const TuningReport& last() const {
    REQUIRE_FALSE(reports.empty());
    return reports.back();
  }
  /// Of the first kernel in the last report.
  std::vector<Fate> fates() const {
    std::vector<Fate> found;
    for (const CandidateReport& one : last().kernels.at(0).candidates) found.push_back(one.fate);
    return found;
  }
  const std::string& detail(int candidate) const {
    return last().kernels.at(0).candidates.at(candidate).detail;
  }
  const std::string& chosen() const { return last().kernels.at(0).chosen; }

  TemporaryFolder folder;
  CompileOptions options = {.tuning = Tuning::On};
  std::vector<TuningReport> reports;
};

/// Whether this process has no child, running or ended.
inline bool childless() {
  siginfo_t status = {};
  return ::waitid(P_ALL, 0, &status, WEXITED | WNOHANG | WNOWAIT) != 0;
}

}  // namespace sinter::test
