// The public calls that random cases are made of.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/harness/random_case.hpp"

namespace sinter::detail {

/// A fusion that is being built from a case.
struct Playback {
  Fusion fusion;
  std::map<int, TensorView> tensors;
  std::map<int, Scalar> scalars;

  Playback() = default;
  explicit Playback(const harness::RandomCase& drawn);
  void declare(const harness::RandomInput& input);
  void play(const harness::RandomStep& step);
};

class StepArguments;

struct RandomCall {
  /// Operations come in families whose members take the same arguments.
  enum class Family : std::uint8_t {
    Unary,
    Binary,
    WithNumber,
    Ternary,
    Elementwise,  // and of a form of its own
    View,
    Reduction,
    Normalization,
    Product,
    Attention,
    Naming,  // declares an output, or names a tensor that exists
    ByHand,  // an operation that is drawn together with its schedule
    Schedule,
  };

  std::string_view name;
  Family family;
  /// The source of `run`, in which each `a.something(k)` stands for an argument.
  std::string_view text;
  TensorView (*run)(const StepArguments& a);
  bool hasResult;
};

const std::vector<RandomCall>& randomCalls();
/// Throws ArgumentError for an unknown name.
const RandomCall& randomCall(std::string_view name);

/// The step as a C++ statement.
std::string statementOf(const harness::RandomStep& step);

/// A list of sizes holds constants, -1, and this for a size of the step's last tensor.
constexpr std::int64_t sizeOfAxis(std::int64_t axis) { return -2 - axis; }

}  // namespace sinter::detail
