#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sinter/scalar/expr.hpp"
#include "sinter/schedulers/reflection.hpp"

namespace sinter::detail {

class Graph;

/// What tuning knows a kernel by, whatever its parameters.
struct SiteDescription {
  std::string name;
  std::string work;         // any text that differs where the work or the layouts do
  std::vector<Expr> sizes;  // whose powers of two make its size class
};
/// Of a kernel that computes these graphs.
SiteDescription describeSite(std::string name, const std::vector<const Graph*>& parts);

/// While one lives, the schedulers that its thread runs take other candidates than their own
/// choices. So a candidate can be timed on the very graph that planning makes, which may differ
/// from the user's.
class Trial {
 public:
  /// The candidates of the kernels that have one description.
  struct Choice {
    SiteDescription site;
    /// Printed, with the heuristic's first. Where a kernel has several parts, "; " joins the
    /// distinct parameters of the parts; where picks are combined, it joins one of each.
    std::vector<std::string> candidates;
  };
  /// The parameters that the kernel at a site is to have, as Choice::candidates prints them.
  struct Demand {
    SiteDescription site;
    std::string parameters;
  };

  /// Surrounds the making of one kernel. An exception that passes it refuses the parameters.
  class Site {
   public:
    /// How several picks make candidates: the parts of a kernel move through their lists together,
    /// and a user's scheduler has every combination tried.
    enum class Picks : std::uint8_t { InStep, Combined };

    /// Calls `describe` only if there is a trial.
    explicit Site(const std::function<SiteDescription()>& describe, Picks picks = Picks::InStep);
    Site(const Site&) = delete;
    Site& operator=(const Site&) = delete;
    ~Site();

    /// For a kernel that is given up without an exception.
    void refuse() { refused_ = true; }

   private:
    friend class Trial;
    std::vector<std::string> candidatesInStep() const;
    std::vector<std::string> combinations() const;
    /// These give the place that the demand asks for, or -1.
    int placeInStep(const std::vector<std::string>& printed) const;
    int placeInCombination(const std::vector<std::string>& printed);

    Trial* trial_;
    Picks picks_;
    Site* outer_ = nullptr;
    SiteDescription description_;
    std::optional<std::size_t> demand_;
    std::vector<std::vector<std::string>> lists_;  // one for each pick
    std::string unmet_;  // the demand with a separator after it, less what picks have taken
    int exceptions_;
    bool refused_ = false, obeyed_ = false;
  };

  /// Each scheduler takes the candidate at `place` in its list, or else its last.
  explicit Trial(int place);
  /// Those at other sites keep their own choices.
  explicit Trial(std::vector<Demand> demands);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  /// The length of the longest list met so far.
  int listed() const { return listed_; }
  /// Of the kernels made so far, each description once.
  const std::vector<Choice>& choices() const { return choices_; }
  /// Whether a kernel has been made as each demand asks, and none has refused.
  bool met() const;
  /// Records why the last kernel was given up, once its Site has ended.
  static void explain(const std::string& refusal);
  /// The first such reason at a site with a demand.
  const std::string& refusal() const { return refusal_; }

  /// `chosen`, unless there is a trial. Only then is `list` called.
  template <class Params, class List>
  static Params pick(const Params& chosen, List list) {
    Trial* const trial = current();
    if (trial == nullptr) return chosen;
    std::vector<Params> candidates = {chosen};
    for (const Params& candidate : list()) addCandidate(candidates, candidate);
    std::vector<std::string> printed;
    for (const Params& candidate : candidates) {
      if constexpr (requires { toString(candidate); }) {
        printed.push_back(toString(candidate));
      } else {
        printed.push_back(describeParams(candidate));
      }
    }
    return candidates[pickPlace(std::move(printed))];
  }
  /// The place of the candidate to take, given them printed with the heuristic's first. Throws
  /// LimitError if picks have too many combinations.
  static int pickPlace(std::vector<std::string> printed);

 private:
  static Trial*& current();

  int place_ = 0;
  std::vector<Demand> demands_;
  std::vector<bool> obeyed_;  // by demand
  bool refused_ = false;
  std::string refusal_;
  int listed_ = 0;
  std::vector<Choice> choices_;
  Site* site_ = nullptr;
  Trial* outer_;
};

}  // namespace sinter::detail
