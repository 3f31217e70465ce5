// Random fusions and schedules, as plain data that can be replayed, judged, shrunk and printed.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/exec/executable.hpp"

namespace sinter::harness {

enum class RandomMode {
  Scheduled,   // with a random hand schedule, which may be refused
  Pointwise,   // unscheduled: every elementwise operation and view, on awkward layouts
  Reductions,  // unscheduled: those, with reductions and normalizations
  Programs,    // unscheduled: up to 60 operations of all those kinds
  Products,    // unscheduled: matmuls and convolutions among them
  Attention,   // unscheduled: attention or a gradient of it, and a few operations after
};

/// The memory and the values of a tensor argument.
struct RandomTensor {
  DataType dtype = DataType::Float32;
  Shape sizes = {};
  Shape strides = {};    // none: row-major
  int misalignment = 0;  // elements between an aligned address and the lowest element
  std::uint64_t seed = 0;
  std::int64_t indexBound = 0;  // if positive, the values are indices below it

  Tensor make(Device device) const;
};

/// Inputs and the results of steps are named by numbers, which survive the removal of others.
struct RandomInput {
  int name = 0;
  RandomTensor tensor = {};
  Shape declared = {};                // the sizes, or `dynamic`
  std::optional<double> scalar = {};  // if set, the input is a scalar of the tensor's type
};

/// One call of the public interface.
struct RandomStep {
  std::string call = {};
  std::vector<int> tensors = {};
  std::vector<std::int64_t> numbers = {};
  int result = -1;
};

struct RandomCase {
  RandomMode mode = RandomMode::Scheduled;
  std::uint64_t seed = 0;
  std::vector<RandomInput> inputs = {};
  std::vector<RandomStep> steps = {};

  /// Replays the steps, and throws what they throw.
  Fusion fusion() const;
  std::vector<Argument> arguments(Device device) const;
};

/// The same case for the same seed, with any compiler.
RandomCase randomCase(RandomMode mode, std::uint64_t seed);

struct Judgement {
  enum class Kind { Accepted, Refused, Failed };
  Kind kind = Kind::Accepted;
  /// The sort of refusal or failure, without the names and numbers of this case.
  std::string signature = {};
  std::string message = {};
};

/// Validates the case. A hand schedule may be refused, by a ScheduleError or for a vector width or
/// a launch limit. A wrong value and every other error are failures.
Judgement judge(const RandomCase& drawn, Device device, const CompileOptions& options = {});

/// Drops steps and lowers sizes for as long as `stillFails` holds.
RandomCase shrink(RandomCase drawn, const std::function<bool(const RandomCase&)>& stillFails);
/// Keeps the kind and the signature of the case's judgement.
RandomCase shrink(const RandomCase& drawn, Device device, const CompileOptions& options = {});

/// A Catch2 test that does what `judge` does.
std::string toTest(const RandomCase& drawn);

/// The calls that a case makes, and traits of its schedule and inputs, such as "uneven split".
std::set<std::string> featuresOf(const RandomCase& drawn);

}  // namespace sinter::harness

namespace sinter::detail {

/// What a long run in `mode` should meet in accepted cases.
std::vector<std::string> expectedFeatures(harness::RandomMode mode);

}  // namespace sinter::detail
