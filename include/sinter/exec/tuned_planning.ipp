#pragma once

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "sinter/dsl/access.hpp"
#include "sinter/exec/tuned_planning.hpp"
#include "sinter/exec/tuning.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/record.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/winners.hpp"

namespace sinter::detail {
namespace tuned_planning {

using tuning::Fate;

/// A file that the user has not named is a cache, and what is wrong with it costs only time.
SINTER_DECL tuning::WinnerFile openWinners(const CompileOptions& options, bool create,
                                           std::vector<std::string>& notes) {
  using tuning::WinnerFile;
  if (options.tuningOptions.file) return WinnerFile(*options.tuningOptions.file);
  if (const char* const named = ::secure_getenv("SINTER_TUNING_FILE")) return WinnerFile(named);
  const bool trusted(DiskCache::configured(options.cacheDirectory).openTrusted(create));
  try {
    return WinnerFile(trusted ? cacheFolder(options.cacheDirectory) + "/tuning.txt" : "");
  } catch (const FileError& error) {
    notes.push_back(concat("winners are not stored: ", error.what()));
    return WinnerFile("");
  }
}

/// Makes a scheduler of the user's a site, for the parameters that it chooses among.
SINTER_DECL CustomScheduler asSite(const CustomScheduler& scheduler) {
  const auto schedule = [&scheduler](Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                     const Target& target) {
    std::optional<Trial::Site> site(
        std::in_place,
        [&] {
          SiteDescription description = describeSite(scheduler.name, {&Access::graph(fusion)});
          for (const ArgumentSpec& argument : arguments) {
            if (argument.tensor() == nullptr) continue;
            const auto kind = [](std::int64_t stride) {
              return stride == 0 || stride == 1 ? stride : 2;
            };
            description.work += join(argument.tensor()->strides, "", kind) + ' ';
          }
          return description;
        },
        Trial::Site::Picks::Combined);
    Verdict verdict = scheduler.schedule(fusion, arguments, target);
    if (verdict.accepted) return verdict;
    site->refuse();
    site.reset();
    Trial::explain(verdict.reason);
    return verdict;
  };
  return {scheduler.name, schedule};
}

/// Tells the user what must not pass unseen.
SINTER_DECL void publish(const TuningReport& report, const TuningOptions& options) {
  if (dumping(Dump::Tuning)) dump(Dump::Tuning, "candidates", toString(report));
  if (options.onReport) return options.onReport(report);
  std::string text;
  for (const std::string& note : report.notes) text += concat("sinter: tuning: ", note, '\n');
  for (const KernelTuning& kernel : report.kernels) {
    for (const CandidateReport& candidate : kernel.candidates) {
      if (candidate.fate != Fate::Differs) continue;
      text += concat("sinter: tuning: ", kernel.name, " is faulty with ", candidate.parameters,
                     ", which are rejected: ", candidate.detail, '\n');
    }
  }
  std::cerr << text;
}

SINTER_DECL bool sameOutputs(const PlannedCall& a, const PlannedCall& b) {
  return std::ranges::equal(a.program.outputs, b.program.outputs, {}, &ProgramOutput::strides,
                            &ProgramOutput::strides);
}

/// A template's site leaves out its epilogue, since a candidate may cut that off. The names of the
/// heuristic's kernels tell the epilogues apart.
SINTER_DECL std::string epiloguesAt(const Trial::Choice& choice, const Program& heuristic) {
  std::vector<std::string> names;
  for (const ProgramKernel& kernel : heuristic.kernels) {
    if (kernel.rendered && kernel.parameters == choice.candidates[0]) {
      addCandidate(names, kernel.kernel.signature.entry);
    }
  }
  return join(names, " ");
}

class Session {
 public:
  Session(const CallToTune& call, const std::function<PlannedCall()>& plan,
          const CompileOptions& options, Tuner* tuner)
      : call_(call), plan_(plan), options_(options), tuner_(tuner) {}

  PlannedCall run() {
    const std::vector<Trial::Choice> choices = planHeuristic();
    if (choices.empty()) return std::move(heuristic_);
    tuning::WinnerFile winners = openWinners(options_, tuner_ != nullptr, report_.notes);
    std::vector<Trial::Demand> demands;
    for (const Trial::Choice& choice : choices) {
      const KernelTuning& kernel = report_.kernels.emplace_back(settle(choice, winners));
      if (kernel.chosen != choice.candidates[0]) demands.push_back({choice.site, kernel.chosen});
    }
    if (search_) tuner_->images = search_->images();
    search_.reset();
    return finish(demands);
  }

  TuningReport& report() { return report_; }

 private:
  /// Returns the choices that there are to make.
  std::vector<Trial::Choice> planHeuristic() {
    const Trial trial(std::vector<Trial::Demand>{});
    heuristic_ = plan_();
    std::vector<Trial::Choice> choices = trial.choices();
    std::erase_if(choices, [](const auto& choice) { return choice.candidates.size() < 2; });
    return choices;
  }

  /// Throws ScheduleError if a kernel cannot be made as demanded.
  PlannedCall planWith(const std::vector<Trial::Demand>& demands) const {
    const Trial trial(demands);
    PlannedCall planned = plan_();
    if (trial.met()) return planned;
    throw ScheduleError(trial.refusal().empty() ? "no kernel can be made with these parameters"
                                                : trial.refusal());
  }

  /// Also keeps the variant from serving calls of another size class.
  tuning::WinnerKey keyOf(const Trial::Choice& choice) {
    constexpr std::size_t mostShown = 8;
    std::vector<std::string> classes;
    for (const Expr& size : choice.site.sizes) {
      const std::int64_t value = std::max<std::int64_t>(valueOf(call_.bound, size).integer, 1);
      const auto top = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
      guards_.push_back(allOf({lessEqual(size, top), lessEqual(top == 1 ? 0 : top / 2 + 1, size)}));
      classes.push_back(concat(top));
    }
    const std::string digest =
        checksumOf(concat(choice.site.work, epiloguesAt(choice, heuristic_.program), '\n',
                          join(classes, "x"), '\n', join(choice.candidates, "\n")));
    if (classes.size() > mostShown) {
      classes.resize(mostShown);
      classes.back() = "...";
    }
    return {choice.site.name, classes.empty() ? "1" : join(classes, "x"),
            tuner_ != nullptr ? tuning::modelOf(tuner_->device) : tuning::modelOf(call_.target),
            tuning::releaseText(), digest};
  }

  std::optional<std::string> storedWinner(const Trial::Choice& choice, tuning::WinnerKey key,
                                          const tuning::WinnerFile& winners) {
    std::optional<std::string> stored = winners.find(key);
    // Another release's kernels may differ in speed, but its winner beats none.
    if (!stored && (tuner_ == nullptr || options_.tuningOptions.budgetSeconds == 0)) {
      key.release.clear();
      stored = winners.find(key);
    }
    if (!stored || contains(choice.candidates, *stored)) return stored;
    report_.notes.push_back(
        concat("the stored winner `", *stored, "` is no candidate of ", key.kernel));
    return std::nullopt;
  }

  KernelTuning settle(const Trial::Choice& choice, tuning::WinnerFile& winners) {
    const tuning::WinnerKey key = keyOf(choice);
    KernelTuning kernel = {key.kernel, key.sizeClass, choice.candidates[0]};
    if (const auto stored = storedWinner(choice, key, winners)) {
      kernel.chosen = *stored;
      kernel.stored = true;
      return kernel;
    }
    if (tuner_ == nullptr) return kernel;
    for (const std::string& parameters : choice.candidates)
      kernel.candidates.push_back({parameters});
    const auto plan = [&](const std::string& parameters) -> tuning::Prospect {
      try {
        const PlannedCall planned = planWith({{choice.site, parameters}});
        if (sameOutputs(planned, heuristic_)) return prospectOf(call_, planned);
        return {"its outputs would have other strides"};
      } catch (const Error& error) {
        return {error.what()};
      }
    };
    if (!search().run(kernel, plan)) return kernel;
    const auto winner =
        std::ranges::find(kernel.candidates, kernel.chosen, &CandidateReport::parameters);
    const auto failure =
        winners.add({key, kernel.chosen, winner->microseconds, kernel.candidates[0].microseconds});
    if (failure) addCandidate(report_.notes, "a winner is not stored: " + *failure);
    return kernel;
  }

  tuning::Search& search() {
    if (search_) return *search_;
    const auto workload = [this] {
      return workloadOf(call_, heuristic_, tuner_->device, tuner_->stream);
    };
    return search_.emplace(tuner_->device, tuning::Runner{runTuningWorker, loadProgram},
                           tuner_->builder, options_.tuningOptions, prospectOf(call_, heuristic_),
                           workload, report_);
  }

  PlannedCall finish(const std::vector<Trial::Demand>& demands) {
    PlannedCall planned = std::move(heuristic_);
    try {
      if (!demands.empty()) {
        PlannedCall better = planWith(demands);
        prospectOf(call_, better);  // A stored winner may have been found at other sizes.
        planned = std::move(better);
      }
    } catch (const Error& error) {
      report_.notes.push_back(concat("the winners are not used for these sizes: ", error.what()));
    }
    planned.guards.insert(planned.guards.end(), guards_.begin(), guards_.end());
    return planned;
  }

  const CallToTune& call_;
  const std::function<PlannedCall()>& plan_;
  const CompileOptions& options_;
  Tuner* tuner_;
  PlannedCall heuristic_;
  std::vector<Expr> guards_;
  TuningReport report_;
  std::optional<tuning::Search> search_;
};

}  // namespace tuned_planning

SINTER_DECL void checkTuningOptions(const TuningOptions& options, Location where) {
  const auto require = [&](bool holds, std::string_view name, std::string_view range) {
    if (!holds) fail<ArgumentError>(where, concat("TuningOptions::", name, " must be ", range));
  };
  require(options.budgetSeconds >= 0, "budgetSeconds", "at least 0");
  require(options.startSeconds > 0, "startSeconds", "above 0");
  require(options.candidateSeconds > 0, "candidateSeconds", "above 0");
  require(options.stopSeconds >= 0, "stopSeconds", "at least 0");
  require(options.margin >= 0 && options.margin < 1, "margin", "at least 0 and below 1");
  require(options.compileThreads >= 0, "compileThreads", "at least 0");
}

SINTER_DECL PlannedCall tuneCall(const CallToTune& call, const std::function<PlannedCall()>& plan,
                                 const CompileOptions& options, Tuner* tuner) {
  tuned_planning::Session session(call, plan, options, tuner);
  if (tuner == nullptr) return session.run();
  const auto start = tuning::Clock::now();
  const std::int64_t compiled = tuner->builder.compilations();
  PlannedCall planned = session.run();
  TuningReport& report = tuner->report = std::move(session.report());
  report.compilations = static_cast<int>(tuner->builder.compilations() - compiled);
  report.seconds = std::chrono::duration<double>(tuning::Clock::now() - start).count();
  tuned_planning::publish(report, options.tuningOptions);
  return planned;
}

SINTER_DECL PlannedCall planTunedCall(const Fusion& fusion, const Interface& interface,
                                      const Bindings& bound, const CallForm& form,
                                      const Target& target, const CompileOptions& options,
                                      Location where, Tuner* tuner) {
  if (options.tuning == Tuning::Off) {
    return planCall(fusion, interface, bound, form, target, options, where);
  }
  CompileOptions sited = options;
  std::ranges::transform(options.schedulers, sited.schedulers.begin(), tuned_planning::asSite);
  return tuneCall(
      {Access::graph(fusion), interface, bound, form, target, where},
      [&] { return planCall(fusion, interface, bound, form, target, sited, where); }, options,
      tuner);
}

}  // namespace sinter::detail
