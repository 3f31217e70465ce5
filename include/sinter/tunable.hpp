// Lets Tuning::On choose among the parameters of a scheduler of your own. It includes Boost.Hana,
// which <sinter/sinter.hpp> keeps from a program that is compiled separately.
#pragma once

#ifndef SINTER_SHOW_WARNINGS
#pragma GCC system_header
#endif

#include <locale>
#include <sstream>
#include <string>
#include <vector>

#include "sinter/schedulers/reflection.ipp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/sinter.hpp"

namespace sinter {

/// Call it in a CustomScheduler. Gives the first candidate, which is your heuristic's choice,
/// unless tuning is trying another or has found a better one.
///
/// Candidates are known by their text, so `Params` needs `<<`, or else fields that
/// BOOST_HANA_ADAPT_STRUCT names. Throws ArgumentError if there is no candidate.
template <class Params>
Params chooseParams(const std::vector<Params>& candidates, Location where = Location::current()) {
  if (candidates.empty()) {
    detail::fail<ArgumentError>(where, "chooseParams has no candidate",
                                "list at least one, or decline the fusion");
  }
  std::vector<std::string> printed;
  for (const Params& candidate : candidates) {
    if constexpr (requires(std::ostream& out) { out << candidate; }) {
      std::ostringstream text;
      text.imbue(std::locale::classic());
      text << candidate;
      printed.push_back(text.str());
    } else {
      printed.push_back(detail::describeParams(candidate));
    }
  }
  return candidates[detail::Trial::pickPlace(std::move(printed))];
}

}  // namespace sinter
