#pragma once

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <map>
#include <thread>
#include <utility>

#include "sinter/support/record.hpp"
#include "sinter/support/text.hpp"
#include "sinter/tune/worker.hpp"
#include "sinter/version.hpp"

namespace sinter::detail::tuning {
namespace workers {

SINTER_DECL std::string greetingFor(Device device) {
  return concat("sinter ", releaseText(), " on ", modelOf(device));
}

SINTER_DECL std::recursive_mutex& turnAt(Device device) {
  static std::mutex mutex;
  static auto* const turns = new std::map<const Gpu*, std::recursive_mutex>;
  const std::lock_guard lock(mutex);
  return (*turns)[gpuOf(device)];
}

/// The system's signal misses a worker that a script started, and a forked copy of the parent keeps
/// the channel open, so a worker relies on both.
SINTER_DECL void dieWithParent() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::thread([] {
    pollfd channel = {channelDescriptor, 0, 0};  // A hang-up needs no asking.
    while (::poll(&channel, 1, -1) < 0 && errno == EINTR) {
    }
    ::_exit(EXIT_FAILURE);
  }).detach();
}

SINTER_DECL void serve(const Channel& channel, Loader loader) {
  const Clock::time_point never = after(std::numeric_limits<double>::infinity());
  const Device device = Device::preferred();
  channel.send(greetingFor(device), never);
  std::optional<std::string> message = channel.receive(never);
  if (!message) return;
  // The system frees its memory faster than it would.
  static Bench* bench = nullptr;
  bench = new Bench(device, loader);
  channel.send(encode(bench->setUp(decodeWorkload(*message))), never);
  while ((message = channel.receive(never))) {
    channel.send(encode(bench->measure(decodeRequest(*message))), never);
  }
}

}  // namespace workers

SINTER_DECL std::string releaseText() {
  return concat(SINTER_VERSION_MAJOR, '.', SINTER_VERSION_MINOR, '.', SINTER_VERSION_PATCH);
}

SINTER_DECL std::string modelOf(const Target& target) {
  return concat("(sm_", target.computeCapability, ", ", target.smCount, " SMs)");
}

SINTER_DECL std::string modelOf(Device device) {
  const std::string name = device.name();
  return concat(name.substr(0, name.rfind(" (cuda:")), ' ', modelOf(device.target()));
}

SINTER_DECL int serveRequests(Loader loader) {
  const std::ios_base::Init streams;  // The program's constructors may not have run.
  if (std::getenv(workerMark) == nullptr) {
    std::cerr << "This program measures kernels for sinter. Name it in SINTER_WORKER.\n";
    return EXIT_FAILURE;
  }
  const rlimit none = {0, 0};
  ::setrlimit(RLIMIT_CORE, &none);
  ::prctl(PR_SET_NAME, "sinter-worker");
  // It is never closed, so that the thread that watches it sees only the parent's end.
  static const Channel* const channel = new Channel(OpenFile(channelDescriptor));
  try {
    workers::dieWithParent();
    workers::serve(*channel, loader);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "sinter-worker: " << error.what() << "\n";
    return EXIT_FAILURE;
  }
}

SINTER_DECL Measurer::Measurer(Device device, Runner runner, const TuningOptions& options,
                               TuningReport& report)
    : device_(device),
      runner_(runner),
      options_(options),
      report_(report),
      turn_(workers::turnAt(device)) {
  report_.inProcess = options.inProcess;
  if (!options.inProcess) start();
}

SINTER_DECL void Measurer::doWithoutWorker(const std::string& why) {
  worker_.reset();
  // Where candidates have already ended one worker, the next might end this process.
  if (report_.measurements > 0) {
    failure_ = {Fate::Skipped, 0, "no new worker could be started: " + why};
    return;
  }
  report_.inProcess = true;
  report_.notes.push_back("measuring in process, with no time limit: " + why);
}

SINTER_DECL void Measurer::start() {
  try {
    worker_.emplace(workerCommand(device_, runner_.entry), options_.stopSeconds);
    ++report_.workers;
  } catch (const Error& error) {
    doWithoutWorker(error.what());
  }
}

SINTER_DECL void Measurer::awaitGreeting() {
  const std::optional<std::string> greeting =
      worker_->channel().receive(after(options_.startSeconds));
  const std::string wanted = workers::greetingFor(device_);
  if (greeting == wanted) return;
  doWithoutWorker(greeting ? concat("the worker is ", *greeting, ", and not ", wanted)
                           : concat("the worker did not answer, and ", worker_->stop()));
}

SINTER_DECL Outcome Measurer::ask(const std::string& message, double seconds) {
  const Clock::time_point deadline = after(seconds);
  const Channel& channel = worker_->channel();
  std::optional<std::string> answer;
  if (channel.send(message, deadline)) answer = channel.receive(deadline);
  Outcome outcome;
  if (answer) {
    try {
      outcome = decodeOutcome(*answer);
    } catch (const BadRecord& error) {
      outcome = {Fate::Crashed, 0, concat("its worker's answer is bad: ", error.what()), true};
    }
  } else if (Clock::now() >= deadline) {
    outcome = {Fate::TimedOut, 0,
               concat("it took over ", seconds, " s, and its worker ", worker_->stop()), true};
  } else {
    outcome = {Fate::Crashed, 0, "its worker " + worker_->stop(), true};
  }
  // A kernel that gives wrong values may also have written over the right ones.
  if (outcome.poisoned || outcome.fate == Fate::Differs) worker_.reset();
  return outcome;
}

SINTER_DECL Outcome Measurer::prepare() {
  if (worker_) awaitGreeting();
  if (failure_) return *failure_;
  if (worker_) return ask(encode(workload_), options_.startSeconds);
  return bench_.emplace(device_, runner_.loader).setUp(workload_);
}

SINTER_DECL Outcome Measurer::setUp(Workload workload) {
  workload_ = std::move(workload);
  return prepare();
}

SINTER_DECL Outcome Measurer::measure(const Request& request) {
  if (!failure_ && !worker_ && !bench_) {
    start();
    if (const Outcome outcome = prepare(); outcome.fate != Fate::Measured) {
      failure_ = {Fate::Skipped, 0, outcome.detail};
    }
  }
  if (failure_) return *failure_;
  if (request.check) ++report_.measurements;
  if (worker_) return ask(encode(request), options_.candidateSeconds);
  Outcome outcome = bench_->measure(request);
  if (outcome.poisoned) failure_ = {Fate::Skipped, 0, "an earlier candidate has ruined the device"};
  return outcome;
}

}  // namespace sinter::detail::tuning
