#pragma once

#include <algorithm>
#include <array>
#include <ostream>

#include "sinter/support/text.hpp"
#include "sinter/tune/options.hpp"
#include "sinter/tune/report.hpp"

namespace sinter {
namespace detail::tuning {

SINTER_DECL std::string_view nameOf(CandidateReport::Fate fate) {
  constexpr std::array<std::string_view, 8> names = {"measured",       "duplicate", "cannot launch",
                                                     "compile failed", "crashed",   "timed out",
                                                     "DIFFERS",        "skipped"};
  static_assert(names.size() == static_cast<std::size_t>(CandidateReport::Fate::Skipped) + 1);
  return names[static_cast<std::size_t>(fate)];
}

SINTER_DECL std::string describe(const CandidateReport& candidate, bool chosen) {
  constexpr std::size_t width = 15;
  const std::string outcome = candidate.fate == CandidateReport::Fate::Measured
                                  ? fixedPoint(candidate.microseconds, 2) + " us"
                                  : std::string(nameOf(candidate.fate));
  std::string text =
      concat(chosen ? '*' : ' ', std::string(width - std::min(width, outcome.size()), ' '), outcome,
             "  ", candidate.parameters, '\n');
  for (std::string_view rest = candidate.detail; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (!line.empty()) text += concat(std::string(width + 5, ' '), line, '\n');
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  return text;
}

}  // namespace detail::tuning

SINTER_DECL std::string toString(const TuningReport& report) {
  using detail::concat;
  std::string text =
      concat("tuned in ", detail::fixedPoint(report.seconds, 2), " s: ", report.compilations,
             " compiled, ", report.measurements, " measured");
  if (report.inProcess) text += " in process";
  if (report.workers > 0) {
    text += concat(" by ", report.workers, report.workers == 1 ? " worker" : " workers");
  }
  text += '\n';
  for (const std::string& note : report.notes) text += concat("note: ", note, '\n');
  for (const KernelTuning& kernel : report.kernels) {
    text += concat(kernel.name, ", sizes up to ", kernel.sizeClass, '\n');
    if (kernel.stored) text += concat("*         stored  ", kernel.chosen, '\n');
    for (const CandidateReport& candidate : kernel.candidates) {
      const bool chosen = candidate.parameters == kernel.chosen &&
                          candidate.fate != CandidateReport::Fate::Duplicate;
      text += detail::tuning::describe(candidate, chosen);
    }
  }
  return text;
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const TuningReport& report) {
  return out << toString(report);
}

}  // namespace sinter
