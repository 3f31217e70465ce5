#pragma once

#include <algorithm>
#include <exception>
#include <span>
#include <unordered_set>
#include <utility>

#include "sinter/ir/graph.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace trials {

inline constexpr std::string_view separator = "; ";
inline constexpr std::size_t mostCombinations = 10000;

SINTER_DECL bool same(const SiteDescription& a, const SiteDescription& b) {
  return a.name == b.name && a.work == b.work && a.sizes == b.sizes;
}

SINTER_DECL void checkCombinations(const std::vector<std::vector<std::string>>& lists) {
  std::size_t count = 1;
  for (const std::vector<std::string>& list : lists) count *= list.size();
  if (count <= mostCombinations) return;
  fail<LimitError>({},
                   concat("a scheduler's calls of chooseParams make ", count,
                          " candidates, and the limit is ", mostCombinations),
                   "list fewer, or list the useful combinations in one struct");
}

/// What a stride means for speed. Its value belongs to the size class.
SINTER_DECL char strideClass(const Expr& stride) {
  if (stride == Expr(0)) return '0';
  return stride == Expr(1) ? '1' : 's';
}

/// Leaves out names and ids, which differ between fusions that have the same segment.
SINTER_DECL void describeTensor(const Graph& graph, TensorId id,
                                const std::unordered_map<TensorId, int>& places,
                                SiteDescription& site) {
  const TensorNode& tensor = graph[id];
  site.work += concat(toString(tensor.dtype), '[');
  for (const AxisId axis : tensor.logical) {
    const Expr& extent = graph[axis].extent;
    site.work += concat(static_cast<int>(graph[axis].kind));
    if (graph[axis].isBroadcast()) continue;
    if (!contains(site.sizes, extent)) site.sizes.push_back(extent);
    site.work += concat(':', indexOf(site.sizes, extent), ',');
  }
  site.work += ']';
  if (tensor.layout) site.work += join(tensor.layout->strides, "", strideClass);
  if (tensor.definition) {
    const Operation& operation = graph[tensor.definition];
    site.work += concat('=', operation.name);
    for (const Operand& operand : operation.operands) {
      const auto place = places.find(operand.tensor);
      site.work += concat(' ', place == places.end() ? -1 : place->second, ':',
                          join(operand.axes, ",", [](const AxisSource& s) { return s.root; }));
    }
  }
  site.work += '\n';
}

}  // namespace trials

SINTER_DECL SiteDescription describeSite(std::string name, const std::vector<const Graph*>& parts) {
  SiteDescription site = {std::move(name), "", {}};
  for (const Graph* graph : parts) {
    std::unordered_map<TensorId, int> places;
    for (const TensorId tensor : graph->liveTensors()) {
      trials::describeTensor(*graph, tensor, places, site);
      places.emplace(tensor, length(places));
    }
  }
  return site;
}

SINTER_DECL Trial::Site::Site(const std::function<SiteDescription()>& describe, Picks picks)
    : trial_(current()), picks_(picks), exceptions_(std::uncaught_exceptions()) {
  if (trial_ == nullptr) return;
  description_ = describe();
  for (std::size_t place = 0; place < trial_->demands_.size(); ++place) {
    if (trials::same(trial_->demands_[place].site, description_)) demand_ = place;
  }
  if (demand_) unmet_ = concat(trial_->demands_[*demand_].parameters, trials::separator);
  outer_ = std::exchange(trial_->site_, this);
}

SINTER_DECL Trial::Site::~Site() {
  if (trial_ == nullptr) return;
  trial_->site_ = outer_;
  if (refused_ || std::uncaught_exceptions() > exceptions_) {
    trial_->refused_ = trial_->refused_ || obeyed_;
    return;
  }
  const bool inStep = picks_ == Picks::InStep;
  if (obeyed_ && (inStep || unmet_.empty())) trial_->obeyed_[*demand_] = true;
  const auto known = [&](const Choice& choice) { return trials::same(choice.site, description_); };
  if (lists_.empty() || std::ranges::any_of(trial_->choices_, known)) return;
  trial_->choices_.push_back(
      {std::move(description_), inStep ? candidatesInStep() : combinations()});
}

SINTER_DECL std::vector<std::string> Trial::Site::candidatesInStep() const {
  std::size_t longest = 0;
  for (const std::vector<std::string>& list : lists_) longest = std::max(longest, list.size());
  std::vector<std::string> joined;
  for (std::size_t place = 0; place < longest; ++place) {
    std::vector<std::string> parts;
    for (const std::vector<std::string>& list : lists_) {
      if (place < list.size()) addCandidate(parts, list[place]);
    }
    addCandidate(joined, join(parts, trials::separator));
  }
  return joined;
}

SINTER_DECL std::vector<std::string> Trial::Site::combinations() const {
  std::vector<std::string> joined = lists_[0];
  for (const std::vector<std::string>& list : std::span(lists_).subspan(1)) {
    for (const std::string& earlier : std::exchange(joined, {})) {
      for (const std::string& next : list)
        joined.push_back(concat(earlier, trials::separator, next));
    }
  }
  std::unordered_set<std::string> seen;
  std::erase_if(joined, [&](const std::string& each) { return !seen.insert(each).second; });
  return joined;
}

// A part takes the first of the demanded parameters that it lists.
SINTER_DECL int Trial::Site::placeInStep(const std::vector<std::string>& printed) const {
  const std::string demanded = concat(trials::separator, unmet_);
  int taken = -1;
  std::size_t first = std::string::npos;
  for (int place = 0; place < length(printed); ++place) {
    const std::string part = concat(trials::separator, printed[place], trials::separator);
    const std::size_t found = demanded.find(part);
    if (found >= first && part != demanded) continue;
    first = found;
    taken = place;
  }
  return taken;
}

// The longest match, since a user's text may hold the separator.
SINTER_DECL int Trial::Site::placeInCombination(const std::vector<std::string>& printed) {
  int taken = -1;
  for (int place = 0; place < length(printed); ++place) {
    if (!unmet_.starts_with(concat(printed[place], trials::separator))) continue;
    if (taken < 0 || printed[place].size() > printed[taken].size()) taken = place;
  }
  if (taken >= 0) unmet_.erase(0, printed[taken].size() + trials::separator.size());
  return taken;
}

SINTER_DECL Trial::Trial(int place) : place_(place), outer_(std::exchange(current(), this)) {}

SINTER_DECL Trial::Trial(std::vector<Demand> demands)
    : demands_(std::move(demands)),
      obeyed_(demands_.size()),
      outer_(std::exchange(current(), this)) {}

SINTER_DECL Trial::~Trial() { current() = outer_; }

SINTER_DECL bool Trial::met() const { return !refused_ && !contains(obeyed_, false); }

SINTER_DECL void Trial::explain(const std::string& refusal) {
  Trial* const trial = current();
  if (trial != nullptr && trial->refused_ && trial->refusal_.empty()) trial->refusal_ = refusal;
}

SINTER_DECL int Trial::pickPlace(std::vector<std::string> printed) {
  Trial* const trial = current();
  if (trial == nullptr) return 0;
  trial->listed_ = std::max(trial->listed_, length(printed));
  int taken = std::min(trial->place_, length(printed) - 1);
  Site* const site = trial->site_;
  if (site == nullptr) return taken;
  const bool inStep = site->picks_ == Site::Picks::InStep;
  const int demanded = inStep ? site->placeInStep(printed) : site->placeInCombination(printed);
  if (demanded >= 0) {
    taken = demanded;
    site->obeyed_ = true;
  }
  site->lists_.push_back(std::move(printed));
  if (!inStep) trials::checkCombinations(site->lists_);
  return taken;
}

SINTER_DECL Trial*& Trial::current() {
  thread_local Trial* trial = nullptr;
  return trial;
}

}  // namespace sinter::detail
