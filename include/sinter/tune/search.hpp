// This header is heavy: include it from .ipp files only.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinter/tune/compile_pool.hpp"
#include "sinter/tune/worker.hpp"

namespace sinter::detail::tuning {

using Images = std::vector<std::shared_ptr<const KernelImage>>;

/// The whole of a call, as planned with one candidate.
struct Prospect {
  /// Why it cannot launch. The rest is then empty.
  std::optional<std::string> refusal = {};
  /// For each launch, a text that is equal for launches that do the same.
  std::vector<std::string> launches = {};
  std::vector<KernelSource> sources = {};
  /// Makes a Request's program from the images of the sources.
  std::function<std::string(const Images&)> pack = {};
};

/// Finds the best parameters for a call's kernels, one kernel at a time.
class Search {
 public:
  /// `workload` gives the arguments, and is called only if something is to be measured.
  Search(Device device, Runner runner, KernelBuilder& builder, const TuningOptions& options,
         Prospect heuristic, std::function<Workload()> workload, TuningReport& report);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  /// Fills in the fates of a kernel's candidates, and the winner. Returns whether that is worth
  /// remembering.
  bool run(KernelTuning& kernel, const std::function<Prospect(const std::string&)>& plan);

  /// All that has been built for measuring. The builder makes none of it again while it is held.
  const Images& images() const { return images_; }

 private:
  struct Entrant {
    CandidateReport* report;
    Prospect prospect;
    std::vector<CompilePool::Image> images = {};
    std::string program = {};
    std::vector<double> times = {};
  };

  std::vector<Entrant> enter(KernelTuning& kernel,
                             const std::function<Prospect(const std::string&)>& plan);
  void compile(Entrant& entrant);
  /// Waits for any of them to be compiled. Null if there is none, or no time is left.
  Entrant* takeCompiled(std::vector<Entrant*>& waiting);
  /// These return whether the entrant is still in the running, and else record its fate.
  bool awaitProgram(Entrant& entrant);
  bool measure(Entrant& entrant, Stretch stretch, bool check);
  bool setUp(Entrant& heuristic);
  const Entrant& decide(std::vector<Entrant>& entrants, Stretch stretch);
  bool outOfTime();
  void showProgress(const std::string& text);

  Device device_;
  Runner runner_;
  const TuningOptions& options_;
  Prospect heuristic_;
  std::function<Workload()> workload_;
  TuningReport& report_;
  Clock::time_point deadline_;
  CompilePool pool_;
  Images images_;
  std::optional<Measurer> measurer_;
  bool ready_ = false, broken_ = false, late_ = false, progressShown_ = false;
};

}  // namespace sinter::detail::tuning
