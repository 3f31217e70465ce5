#pragma once

#include <chrono>
#include <thread>

#include "sinter/runtime/gpu.hpp"
#include "sinter/runtime/stopwatch.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {

struct Stopwatch::State {
  using Clock = std::chrono::steady_clock;
  using Gate = std::shared_ptr<std::atomic<bool>>;

  State(Device owner, Stream given) : device(owner), stream(given), context(owner) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    *open = true;
    for (CUevent event : events) cuda::driver().eventDestroy(event);
  }

  /// The wait is bounded, since the driver's queue may fill before the gate opens.
  void holdStream() const {
    const CUhostFn wait = [](void* pointer) {
      const std::unique_ptr<Gate> gate(static_cast<Gate*>(pointer));
      const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(20);
      while (!**gate && Clock::now() < deadline) std::this_thread::yield();
    };
    auto* const gate = new Gate(open);
    if (cuda::driver().launchHostFunc(stream.handle(), wait, gate) != CUDA_SUCCESS) delete gate;
  }

  Device device;
  Stream stream;
  DeviceScope context;
  Gate open = std::make_shared<std::atomic<bool>>(false);
  std::vector<CUevent> events;
  std::vector<Clock::time_point> times;  // of the marks
};

SINTER_DECL Stopwatch::Stopwatch(Device device, Stream stream, std::size_t laps, Location where)
    : state_(std::make_unique<State>(device, stream)) {
  if (device.isEmulator()) return;
  if (StreamScope(device, stream).capture() != nullptr) {
    fail<ArgumentError>(where, "a call cannot be timed on a stream that is being captured",
                        "profile it before the capture");
  }
  const cuda::RelaxedCapture relaxed;
  while (state_->events.size() <= laps) {
    CUevent event = nullptr;
    cuda::check(cuda::driver().eventCreate(&event, CU_EVENT_DEFAULT), "create an event", where);
    state_->events.push_back(event);
  }
}

SINTER_DECL Stopwatch::~Stopwatch() = default;

SINTER_DECL void Stopwatch::mark() {
  State& state = *state_;
  if (!state.device.isEmulator()) {
    if (state.times.empty()) state.holdStream();
    cuda::check(
        cuda::driver().eventRecord(state.events.at(state.times.size()), state.stream.handle()),
        "time a kernel");
  }
  state.times.push_back(State::Clock::now());
}

SINTER_DECL std::vector<double> Stopwatch::microseconds() const {
  const State& state = *state_;
  *state.open = true;
  std::vector<double> laps;
  for (std::size_t end = 1; end < state.times.size(); ++end) {
    std::chrono::duration<double, std::micro> lap = state.times[end] - state.times[end - 1];
    if (!state.device.isEmulator()) {
      const cuda::RelaxedCapture relaxed;
      float milliseconds = 0;
      cuda::check(cuda::driver().eventSynchronize(state.events[end]), "wait for a kernel");
      cuda::check(
          cuda::driver().eventElapsedTime(&milliseconds, state.events[end - 1], state.events[end]),
          "time a kernel");
      lap = std::chrono::duration<double, std::milli>(milliseconds);
    }
    laps.push_back(lap.count());
  }
  return laps;
}

SINTER_DECL double peakBytesPerSecond(Device device) {
  return device.isEmulator() ? 0 : peakBytesPerSecond(*gpuOf(device));
}

}  // namespace sinter::detail
