// What a worker is asked, and what it answers. None of it refers to the asker's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/runtime/argument.hpp"
#include "sinter/runtime/module.hpp"
#include "sinter/support/record.hpp"
#include "sinter/tune/options.hpp"

namespace sinter::detail::tuning {

using Fate = CandidateReport::Fate;

/// The stand-in for one of a call's inputs or outputs.
struct Dummy {
  enum class Role : std::uint8_t {
    Scalar,
    Read,
    Updated,
    Written,
    View,  // an output that is only another argument's memory
  };
  Role role = Role::Scalar;
  std::string name = {};
  TensorSpec spec = {DataType::Float32, {}};
  /// A scalar's bits, or the bytes from the start of the call's memory to the first element.
  std::int64_t value = 0;
  /// Of an input of integers, from its lowest address to its highest. None for zeros.
  std::string contents = {};
  /// How far a candidate's values may be from the heuristic's, relative to their size. Nothing if
  /// they are not compared.
  std::optional<double> tolerance = {};
};

/// A call to be tuned, whose tensors lie in one block as the user's lie relative to each other.
struct Workload {
  std::vector<Dummy> arguments;  // inputs, then outputs
  std::int64_t bytes = 0;
  std::string reference = {};  // the heuristic's program
  KernelImage tools = {};      // built from toolsSource
  /// Whether it uses tensor cores, whose clock falls as they draw power, so that a burst misleads.
  bool drawsPower = false;
};

/// The launches of a program, but for so many at each end.
struct Stretch {
  int skipFirst = 0, skipLast = 0;
};

struct Request {
  std::string program;  // for a Loader: its code, launches and workspace
  Stretch timed = {};
  bool check = true;
};

struct Outcome {
  Fate fate = Fate::Measured;
  double microseconds = 0;
  std::string detail = {};
  bool poisoned = false;  // whether the process can no longer use its device
};

/// A program that is loaded on a device.
class Runnable {
 public:
  Runnable() = default;
  Runnable(const Runnable&) = delete;
  Runnable& operator=(const Runnable&) = delete;
  virtual ~Runnable() = default;

  struct ScratchBytes {
    std::size_t work, zeroed;
  };
  /// `arguments` are inputs, then outputs. Throws LimitError if the device cannot hold a launch.
  virtual ScratchBytes prepare(const std::vector<Argument>& arguments) = 0;
  virtual void queue(const std::vector<Argument>& arguments, Stream stream, Stretch stretch) = 0;
};
/// Modules by their code, since programs have most of their kernels in common.
using Modules = std::map<std::string, std::shared_ptr<Module>>;
using Loader = std::unique_ptr<Runnable> (*)(Device device, std::string_view program,
                                             Modules& loaded);

void writeImage(RecordWriter& out, const KernelImage& image);
KernelImage readImage(RecordReader& in);

std::string encode(const Workload& workload);
std::string encode(const Request& request);
std::string encode(const Outcome& outcome);
// These throw BadRecord.
Workload decodeWorkload(std::string_view message);
Request decodeRequest(std::string_view message);
Outcome decodeOutcome(std::string_view message);

}  // namespace sinter::detail::tuning
