// A random case while it is being drawn.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sinter/harness/random_calls.hpp"
#include "sinter/scalar/expr.hpp"
#include "sinter/support/id.hpp"

namespace sinter::detail {

/// SplitMix64. Roll at most once among the arguments of a call or the operands of an operator,
/// since compilers order those differently. A braced list is safe.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next();
  int below(std::int64_t count) {
    return static_cast<int>(next() % static_cast<std::uint64_t>(count));
  }
  int between(std::int64_t low, std::int64_t high) {
    return static_cast<int>(low) + below(high - low + 1);
  }
  bool percent(int chance) { return below(100) < chance; }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(length(items))];
  }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(length(items))];
  }
  /// An index into `weights`, as likely as its weight.
  int weighted(std::initializer_list<int> weights);
  /// 0 to count - 1, in any order.
  std::vector<std::int64_t> permutation(int count);

 private:
  std::uint64_t state_;
};

/// The sizes of a tensor in the one call that a case makes.
using DrawnSizes = std::vector<std::int64_t>;

/// Each step is played as it is added, so that later choices can look at the fusion.
class CaseDraft {
 public:
  /// Thrown to end the drawing when a step raises an error that the judge should see.
  struct Finished {};

  CaseDraft(harness::RandomMode mode, std::uint64_t seed);

  Dice dice;

  const harness::RandomCase& drawn() const { return drawn_; }
  const Fusion& fusion() const { return playback_.fusion; }
  TensorView tensor(int name) const { return playback_.tensors.at(name); }

  int addInput(harness::RandomInput input);
  int addScalar(DataType type, double value);
  /// Returns the result's name, if it has one, or nothing if the call was rejected and left out.
  std::optional<int> add(harness::RandomStep step);
  /// Adds a step without playing it, as the last.
  [[noreturn]] void finishWith(harness::RandomStep step);
  /// Drops the steps from `count` on, and all trace of rejected ones.
  void rewind(int count);
  int stepCount() const { return length(drawn_.steps); }

  /// The name of a tensor that an output needs, found if need be through those that have one.
  int nameOf(const TensorView& wanted);
  std::int64_t valueOf(const Scalar& scalar) const;
  DrawnSizes sizesOf(int name) const;

 private:
  harness::RandomCase drawn_;
  Playback playback_;
  int names_ = 0;
};

/// An integer's value in the case's call; 0 if it depends on anything but sizes and scalars.
std::int64_t valueIn(const harness::RandomCase& drawn, const Expr& expr);

void drawFusion(CaseDraft& draft);
void drawSchedule(CaseDraft& draft);
/// A fusion and its schedule.
void drawMmaCase(CaseDraft& draft);
/// Answers refusals of the schedule so far, and changes it blindly.
void disturbSchedule(CaseDraft& draft);

}  // namespace sinter::detail
