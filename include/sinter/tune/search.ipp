#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <span>
#include <thread>
#include <utility>

#include "sinter/support/id.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/report.hpp"
#include "sinter/tune/search.hpp"
#include "sinter/tune/timing.hpp"

namespace sinter::detail::tuning {
namespace searches {

inline constexpr int finalists = 3;
inline constexpr int rounds = 5, roundsToGetAhead = 2;
/// A single time may be off by so much.
inline constexpr double firstError = 1.03;
inline constexpr auto pollEvery = std::chrono::milliseconds(1);

/// Narrows `stretch` to the launches that two programs have in common at each end.
SINTER_DECL void keepCommonEnds(Stretch& stretch, const std::vector<std::string>& a,
                                const std::vector<std::string>& b) {
  const int first = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const int last = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  const int most = std::max(std::min(length(a), length(b)) - 1, 0);
  stretch.skipFirst = std::min({stretch.skipFirst, first, most});
  stretch.skipLast = std::min({stretch.skipLast, last, most - stretch.skipFirst});
}

SINTER_DECL void record(CandidateReport& report, Fate fate, std::string detail) {
  report.fate = fate;
  report.microseconds = 0;
  report.detail = std::move(detail);
}

}  // namespace searches

SINTER_DECL Search::Search(Device device, Runner runner, KernelBuilder& builder,
                           const TuningOptions& options, Prospect heuristic,
                           std::function<Workload()> workload, TuningReport& report)
    : device_(device),
      runner_(runner),
      options_(options),
      heuristic_(std::move(heuristic)),
      workload_(std::move(workload)),
      report_(report),
      deadline_(after(options.budgetSeconds)),
      pool_(builder, options.compileThreads) {}

SINTER_DECL Search::~Search() {
  if (progressShown_) showProgress("");
}

SINTER_DECL void Search::showProgress(const std::string& text) {
  if (!options_.progress || ::isatty(STDERR_FILENO) == 0) return;
  constexpr std::size_t width = 79;
  std::cerr << concat('\r', text.substr(0, width), "\033[K") << std::flush;
  progressShown_ = true;
}

SINTER_DECL bool Search::outOfTime() {
  if (late_ || Clock::now() < deadline_) return late_;
  if (options_.budgetSeconds > 0) {
    report_.notes.push_back(concat("the budget of ", options_.budgetSeconds, " s ran out"));
  }
  return late_ = true;
}

SINTER_DECL void Search::compile(Entrant& entrant) {
  for (const KernelSource& source : entrant.prospect.sources) {
    entrant.images.push_back(pool_.add(source));
  }
}

SINTER_DECL std::vector<Search::Entrant> Search::enter(
    KernelTuning& kernel, const std::function<Prospect(const std::string&)>& plan) {
  std::vector<Entrant> entrants = {{kernel.candidates.data(), heuristic_}};
  for (std::size_t place = 1; place < kernel.candidates.size() && !outOfTime(); ++place) {
    CandidateReport& candidate = kernel.candidates[place];
    Prospect prospect = plan(candidate.parameters);
    const auto twin = std::ranges::find_if(entrants, [&](const Entrant& earlier) {
      return earlier.prospect.launches == prospect.launches;
    });
    if (prospect.refusal) {
      searches::record(candidate, Fate::CannotLaunch, *prospect.refusal);
    } else if (twin != entrants.end()) {
      searches::record(candidate, Fate::Duplicate, "of " + twin->report->parameters);
    } else {
      if (entrants.size() == 1) compile(entrants[0]);
      compile(entrants.emplace_back(Entrant{&candidate, std::move(prospect)}));
      // The worker opens its device while the rest are planned and compiled.
      if (!measurer_) {
        pool_.add({std::string(toolsSource()), toolsEntry});
        measurer_.emplace(device_, runner_, options_, report_);
      }
    }
  }
  return entrants;
}

SINTER_DECL Search::Entrant* Search::takeCompiled(std::vector<Entrant*>& waiting) {
  const auto isReady = [](const CompilePool::Image& image) {
    return image.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  for (; !waiting.empty() && !outOfTime(); std::this_thread::sleep_for(searches::pollEvery)) {
    const auto found = std::ranges::find_if(
        waiting, [&](const Entrant* each) { return std::ranges::all_of(each->images, isReady); });
    if (found == waiting.end()) continue;
    Entrant* const entrant = *found;
    waiting.erase(found);
    return entrant;
  }
  return nullptr;
}

SINTER_DECL bool Search::awaitProgram(Entrant& entrant) {
  Images images;
  for (const CompilePool::Image& image : entrant.images) {
    if (image.wait_until(deadline_) != std::future_status::ready && outOfTime()) return false;
    try {
      images.push_back(image.get());
    } catch (const CompileError& error) {
      searches::record(*entrant.report, Fate::CompileFailed, error.what());
      return false;
    }
    if (!contains(images_, images.back())) images_.push_back(images.back());
  }
  entrant.program = entrant.prospect.pack(images);
  return true;
}

SINTER_DECL bool Search::measure(Entrant& entrant, Stretch stretch, bool check) {
  Outcome outcome = measurer_->measure({entrant.program, stretch, check});
  if (outcome.fate != Fate::Measured) {
    searches::record(*entrant.report, outcome.fate, std::move(outcome.detail));
    return false;
  }
  if (!check) entrant.times.push_back(outcome.microseconds);
  entrant.report->fate = Fate::Measured;
  entrant.report->microseconds = check ? outcome.microseconds : medianOf(entrant.times);
  return true;
}

SINTER_DECL bool Search::setUp(Entrant& heuristic) {
  if (ready_) return true;
  Workload workload = workload_();
  workload.reference = heuristic.program;
  workload.tools = *pool_.add({std::string(toolsSource()), toolsEntry}).get();
  Outcome outcome = measurer_->setUp(std::move(workload));
  ready_ = outcome.fate == Fate::Measured;
  if (!ready_) searches::record(*heuristic.report, outcome.fate, std::move(outcome.detail));
  return ready_;
}

// The best few take turns with the heuristic, since a GPU's clock follows its recent load.
SINTER_DECL const Search::Entrant& Search::decide(std::vector<Entrant>& entrants, Stretch stretch) {
  Entrant& heuristic = entrants[0];
  // Its first time was taken on a device that had been idle.
  if (!measure(heuristic, stretch, false)) return heuristic;
  heuristic.times.clear();
  std::vector<Entrant*> rivals;
  for (Entrant& entrant : entrants) {
    if (&entrant == &heuristic || entrant.report->fate != Fate::Measured) continue;
    if (entrant.report->microseconds < heuristic.report->microseconds * searches::firstError) {
      rivals.push_back(&entrant);
    }
  }
  const auto timeOf = [](const Entrant* entrant) { return entrant->report->microseconds; };
  const auto keepFastest = [&](int count) {
    stableSort(rivals, {}, timeOf);
    rivals.resize(std::min(length(rivals), count));
  };
  keepFastest(searches::finalists);
  for (int round = 0; round < searches::rounds && !rivals.empty(); ++round) {
    if (!measure(heuristic, stretch, false)) return heuristic;
    std::erase_if(rivals, [&](Entrant* rival) { return !measure(*rival, stretch, false); });
    if (round + 1 >= searches::roundsToGetAhead) {
      const double needed = timeOf(&heuristic) * (1 - options_.margin / 2);
      std::erase_if(rivals, [&](const Entrant* rival) { return timeOf(rival) > needed; });
      keepFastest(std::max(searches::finalists - round, 1));
    }
    std::ranges::reverse(rivals);
  }
  static_assert(searches::rounds >= searches::finalists, "the turns must leave one rival at most");
  const bool beaten = !rivals.empty() && beats(rivals[0]->times, heuristic.times, options_.margin);
  return beaten ? *rivals[0] : heuristic;
}

SINTER_DECL bool Search::run(KernelTuning& kernel,
                             const std::function<Prospect(const std::string&)>& plan) {
  kernel.chosen = kernel.candidates[0].parameters;
  if (broken_ || outOfTime()) return false;
  const auto show = [&](std::string_view stage) {
    showProgress(concat("sinter: ", stage, ": tuning ", kernel.name));
  };
  show("planning");
  std::vector<Entrant> entrants = enter(kernel, plan);
  if (entrants.size() == 1) return false;
  Stretch stretch = {length(heuristic_.launches), length(heuristic_.launches)};
  for (std::size_t place = 1; place < entrants.size(); ++place) {
    searches::keepCommonEnds(stretch, heuristic_.launches, entrants[place].prospect.launches);
  }

  Entrant& heuristic = entrants[0];
  show("compiling");
  if (!awaitProgram(heuristic) || !setUp(heuristic) || !measure(heuristic, stretch, true)) {
    broken_ = true;
    if (late_) return false;
    report_.notes.push_back(
        concat("nothing is tuned, as the heuristic's kernels cannot be measured (",
               nameOf(heuristic.report->fate), "): ", heuristic.report->detail));
    return false;
  }
  bool judged = false;
  std::vector<Entrant*> waiting;
  for (Entrant& entrant : std::span(entrants).subspan(1)) waiting.push_back(&entrant);
  while (Entrant* const entrant = takeCompiled(waiting)) {
    show(concat(entrants.size() - waiting.size(), " of ", entrants.size()));
    if (awaitProgram(*entrant)) measure(*entrant, stretch, true);
    judged = judged || entrant->report->fate != Fate::Skipped;
  }
  show("deciding");
  kernel.chosen = decide(entrants, stretch).report->parameters;
  return judged && heuristic.report->fate == Fate::Measured;
}

}  // namespace sinter::detail::tuning
