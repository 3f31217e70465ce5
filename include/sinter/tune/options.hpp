#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace sinter {

/// What befell one set of parameters.
struct CandidateReport {
  enum class Fate {
    Measured,
    Duplicate,      // it makes the same code and launch as an earlier one
    CannotLaunch,   // its scheduler, lowering or the device's limits refuse it
    CompileFailed,  // `detail` has the compiler's log
    Crashed,        // it faulted on the device, or ended its worker
    TimedOut,
    Differs,  // its results are not those of the heuristic's kernel, which is a fault
    Skipped,  // there was nothing to compare it with, or no time left
  };
  std::string parameters;
  Fate fate = Fate::Skipped;
  double microseconds = 0;  // if it was measured
  std::string detail = {};
};

/// The search for one kernel. Kernels that do the same work share it.
struct KernelTuning {
  std::string name, sizeClass;
  std::string chosen = {};  // the parameters
  bool stored = false;      // whether they came from the file, with no search
  /// The heuristic's choice first. None if the winner was stored.
  std::vector<CandidateReport> candidates = {};
};

/// The tuning of one class of calls.
struct TuningReport {
  std::vector<KernelTuning> kernels = {};
  int compilations = 0;  // of distinct kernels
  int measurements = 0;  // the candidates that were run
  int workers = 0;       // the processes that were started
  bool inProcess = false;
  double seconds = 0;
  /// Such as why it measured in process, or could not store a winner.
  std::vector<std::string> notes = {};
};
/// A table of each kernel's candidates.
std::string toString(const TuningReport& report);
std::ostream& operator<<(std::ostream& out, const TuningReport& report);

/// How Tuning::On searches.
struct TuningOptions {
  /// Of winners. By default SINTER_TUNING_FILE, else tuning.txt in the cache directory. An empty
  /// name stores nothing.
  std::optional<std::string> file = {};
  /// For one class of calls. Nothing new starts after it, so with 0 only stored winners are used.
  double budgetSeconds = 60;
  double startSeconds = 60;      // for a worker to start, and again to run the heuristic's kernels
  double candidateSeconds = 10;  // for it to check and time one candidate
  double stopSeconds = 1;        // for it to end when asked, and again after SIGTERM
  /// The share of the heuristic's time that a winner must save, however little the noise.
  double margin = 0.01;
  int compileThreads = 0;  // 0 for one on each core
  /// Measures with no worker, and so with no time limit and no shelter from a kernel that faults.
  bool inProcess = false;
  bool progress = true;  // a line on standard error, if that is a terminal
  /// Called after each tuning, on the thread whose call needed it.
  std::function<void(const TuningReport&)> onReport = {};
};

}  // namespace sinter
