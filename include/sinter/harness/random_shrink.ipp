// Makes a failing random case small.
#pragma once

#include <algorithm>
#include <set>

#include "sinter/harness/random_calls.hpp"
#include "sinter/support/id.hpp"

namespace sinter {
namespace detail::random_shrink {

using harness::RandomCase;
using harness::RandomInput;
using harness::RandomStep;

/// Without the step, and without all that needs its result.
SINTER_DECL RandomCase withoutStep(const RandomCase& drawn, int place) {
  RandomCase smaller = drawn;
  smaller.steps.resize(place);
  std::set<int> lost = {drawn.steps[place].result};
  for (int later = place + 1; later < length(drawn.steps); ++later) {
    RandomStep step = drawn.steps[later];
    // A selection of tensors only loses a member.
    const bool takesList = randomCall(step.call).text.find("a.ts(") != std::string_view::npos;
    if (takesList && step.tensors.size() > 1) {
      const auto isLost = [&](int name) { return lost.contains(name); };
      step.tensors.erase(std::remove_if(step.tensors.begin() + 1, step.tensors.end(), isLost),
                         step.tensors.end());
    }
    if (std::ranges::any_of(step.tensors, [&](int name) { return lost.contains(name); })) {
      lost.insert(step.result);
    } else {
      smaller.steps.push_back(std::move(step));
    }
  }
  return smaller;
}

/// With `operand` standing for the step's result.
SINTER_DECL RandomCase bypassing(RandomCase drawn, int place, int operand) {
  const int result = drawn.steps[place].result;
  drawn.steps.erase(drawn.steps.begin() + place);
  for (RandomStep& step : drawn.steps) std::ranges::replace(step.tensors, result, operand);
  return drawn;
}

SINTER_DECL bool isRead(const RandomCase& drawn, const RandomInput& input) {
  return std::ranges::any_of(drawn.steps, [&](const RandomStep& step) {
    if (!input.scalar) return contains(step.tensors, input.name);
    return randomCall(step.call).text.find("a.scalar(") != std::string_view::npos &&
           contains(step.numbers, input.name);
  });
}

/// With every extent of `from` changed to `to`, so that inputs still fit each other.
SINTER_DECL RandomCase resized(RandomCase drawn, std::int64_t from, std::int64_t to) {
  for (RandomInput& input : drawn.inputs) {
    std::replace(input.tensor.sizes.begin(), input.tensor.sizes.end(), from, to);
    std::replace(input.declared.begin(), input.declared.end(), from, to);
    if (input.tensor.indexBound == from) input.tensor.indexBound = to;
  }
  for (RandomStep& step : drawn.steps) {
    if (step.call == "expand" || step.call == "reshape")
      std::ranges::replace(step.numbers, from, to);
  }
  return drawn;
}

class Shrinker {
 public:
  Shrinker(RandomCase drawn, const std::function<bool(const RandomCase&)>& stillFails)
      : best_(std::move(drawn)), stillFails_(stillFails) {}

  RandomCase run();

 private:
  bool adopt(RandomCase candidate);
  void dropSteps();
  void simplifyInputs();
  void lowerSizes();

  RandomCase best_;
  const std::function<bool(const RandomCase&)>& stillFails_;
  bool hasProgressed_ = true;
};

SINTER_DECL bool Shrinker::adopt(RandomCase candidate) {
  if (!stillFails_(candidate)) return false;
  best_ = std::move(candidate);
  hasProgressed_ = true;
  return true;
}

SINTER_DECL void Shrinker::dropSteps() {
  for (int place = length(best_.steps) - 1; place >= 0; --place) {
    const RandomStep step = best_.steps[place];
    if (adopt(withoutStep(best_, place)) || step.result < 0) continue;
    for (const int operand : std::set(step.tensors.begin(), step.tensors.end())) {
      if (adopt(bypassing(best_, place, operand))) break;
    }
  }
}

SINTER_DECL void Shrinker::simplifyInputs() {
  for (int place = length(best_.inputs) - 1; place >= 0; --place) {
    const RandomInput input = best_.inputs[place];
    RandomCase candidate = best_;
    if (!isRead(best_, input)) {
      candidate.inputs.erase(candidate.inputs.begin() + place);
      adopt(std::move(candidate));
    } else if (!input.tensor.strides.empty() || input.tensor.misalignment > 0) {
      candidate.inputs[place].tensor.strides = {};
      candidate.inputs[place].tensor.misalignment = 0;
      adopt(std::move(candidate));
    }
  }
}

SINTER_DECL void Shrinker::lowerSizes() {
  std::set<std::int64_t, std::greater<>> sizes;
  for (const RandomInput& input : best_.inputs) {
    sizes.insert(input.tensor.sizes.begin(), input.tensor.sizes.end());
  }
  for (const std::int64_t size : sizes) {
    for (const std::int64_t lower :
         std::set<std::int64_t>{2, 3, size / 4, size / 2, size * 3 / 4}) {
      if (lower >= 2 && lower < size && adopt(resized(best_, size, lower))) break;
    }
  }
}

SINTER_DECL RandomCase Shrinker::run() {
  while (std::exchange(hasProgressed_, false)) {
    dropSteps();
    simplifyInputs();
    lowerSizes();
  }
  return std::move(best_);
}

}  // namespace detail::random_shrink

SINTER_DECL harness::RandomCase harness::shrink(
    RandomCase drawn, const std::function<bool(const RandomCase&)>& stillFails) {
  return detail::random_shrink::Shrinker(std::move(drawn), stillFails).run();
}

SINTER_DECL harness::RandomCase harness::shrink(const RandomCase& drawn, Device device,
                                                const CompileOptions& options) {
  const Judgement first = judge(drawn, device, options);
  return shrink(drawn, [&](const RandomCase& candidate) {
    const Judgement judgement = judge(candidate, device, options);
    return judgement.kind == first.kind && judgement.signature == first.signature;
  });
}

}  // namespace sinter
