// Both sides of the talk with a worker. It greets, gets a Workload, and then Requests, and answers
// each with an Outcome. The end of the channel asks it to stop.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "sinter/tune/bench.hpp"
#include "sinter/tune/worker_command.hpp"

namespace sinter::detail::tuning {

/// Such as "0.1.0".
std::string releaseText();
/// What identical GPUs share: "NVIDIA H100 PCIe (sm_90, 114 SMs)".
std::string modelOf(Device device);
/// The end of that text.
std::string modelOf(const Target& target);

/// The whole of a worker's life. Returns its exit status.
int serveRequests(Loader loader);

/// How programs are run: by `entry` in a worker, or else by `loader` here.
struct Runner {
  WorkerMain entry;
  Loader loader;
};

/// Has programs measured on one device, whatever they do. A process has one at a time for each
/// device. It must end on the thread that made it, since its worker dies with that thread.
class Measurer {
 public:
  /// Starts a worker, and does not wait for it.
  Measurer(Device device, Runner runner, const TuningOptions& options, TuningReport& report);

  /// If it fails, nothing can be measured.
  Outcome setUp(Workload workload);
  Outcome measure(const Request& request);

 private:
  void start();
  void awaitGreeting();
  void doWithoutWorker(const std::string& why);
  Outcome prepare();
  Outcome ask(const std::string& message, double seconds);

  Device device_;
  Runner runner_;
  const TuningOptions& options_;
  TuningReport& report_;
  std::unique_lock<std::recursive_mutex> turn_;
  Workload workload_;
  std::optional<Child> worker_;
  std::optional<Bench> bench_;
  std::optional<Outcome> failure_;  // that ends all measuring
};

}  // namespace sinter::detail::tuning
