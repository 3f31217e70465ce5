#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

#include "sinter/cuda/driver.hpp"
#include "sinter/tune/timing.hpp"

namespace sinter::detail::tuning {
namespace timings {

using cuda::check;
using cuda::DriverSymbol;

/// The driver's functions that calls do not need.
struct Functions {
  PFN_cuStreamDestroy_v4000 destroyStream = DriverSymbol("cuStreamDestroy");
  PFN_cuStreamBeginCapture_v10010 begin = DriverSymbol("cuStreamBeginCapture");
  PFN_cuStreamEndCapture_v10000 end = DriverSymbol("cuStreamEndCapture");
  PFN_cuEventRecordWithFlags_v11010 record = DriverSymbol("cuEventRecordWithFlags");
  PFN_cuEventElapsedTime_v2000 elapsed = DriverSymbol("cuEventElapsedTime");
  PFN_cuEventDestroy_v4000 destroyEvent = DriverSymbol("cuEventDestroy");
  PFN_cuGraphInstantiateWithFlags_v11040 instantiate = DriverSymbol("cuGraphInstantiateWithFlags");
  PFN_cuGraphLaunch_v10000 replay = DriverSymbol("cuGraphLaunch");
  PFN_cuGraphDestroy_v10000 destroyGraph = DriverSymbol("cuGraphDestroy");
  PFN_cuGraphExecDestroy_v10000 destroyInstance = DriverSymbol("cuGraphExecDestroy");
};

SINTER_DECL const Functions& functions() {
  static const Functions all;
  return all;
}

/// A graph that holds its own events, so that neither its launch nor its lead-in is timed.
class TimedGraph {
 public:
  explicit TimedGraph(CUstream stream) : stream_(stream) {}
  TimedGraph(const TimedGraph&) = delete;
  TimedGraph& operator=(const TimedGraph&) = delete;
  ~TimedGraph() {
    if (capturing_) functions().end(stream_, &graph_);
    if (instance_ != nullptr) functions().destroyInstance(instance_);
    if (graph_ != nullptr) functions().destroyGraph(graph_);
    for (CUevent event : {start_, stop_}) {
      if (event != nullptr) functions().destroyEvent(event);
    }
  }

  void capture(const Lap& lap) {
    for (CUevent* event : {&start_, &stop_}) {
      check(cuda::driver().eventCreate(event, CU_EVENT_DEFAULT), "create an event");
    }
    check(functions().begin(stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture");
    capturing_ = true;
    lap.leadIn();
    check(functions().record(start_, stream_, CU_EVENT_RECORD_EXTERNAL), "record an event");
    lap.timed();
    check(functions().record(stop_, stream_, CU_EVENT_RECORD_EXTERNAL), "record an event");
    capturing_ = false;
    check(functions().end(stream_, &graph_), "end a capture");
    check(functions().instantiate(&instance_, graph_, 0), "instantiate a graph");
  }

  double replay() const {
    check(functions().replay(instance_, stream_), "launch a graph");
    check(cuda::driver().streamSynchronize(stream_), "run the kernel");
    float milliseconds = 0;
    check(functions().elapsed(&milliseconds, start_, stop_), "read the time");
    return milliseconds * 1e3;
  }

 private:
  CUstream stream_;
  CUevent start_ = nullptr, stop_ = nullptr;
  CUgraph graph_ = nullptr;
  CUgraphExec instance_ = nullptr;
  bool capturing_ = false;
};

SINTER_DECL double runOnHost(const Lap& lap) {
  lap.leadIn();
  const auto start = std::chrono::steady_clock::now();
  lap.timed();
  const auto stop = std::chrono::steady_clock::now();
  return std::chrono::duration<double, std::micro>(stop - start).count();
}

/// The median distance from the median, which one disturbed sample does not move.
SINTER_DECL double spreadOf(std::vector<double> samples) {
  const double middle = medianOf(samples);
  for (double& sample : samples) sample = std::abs(sample - middle);
  return medianOf(std::move(samples));
}

}  // namespace timings

SINTER_DECL double medianOf(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::nth_element(samples.begin(), middle, samples.end());
  return *middle;
}

SINTER_DECL bool beats(const std::vector<double>& rival, const std::vector<double>& heuristic,
                       double margin) {
  const double noise = 2 * (timings::spreadOf(rival) + timings::spreadOf(heuristic));
  const double usual = medianOf(heuristic);
  return usual - medianOf(rival) > std::max(noise, margin * usual);
}

SINTER_DECL std::shared_ptr<::CUstream_st> makeStream(Device device) {
  if (device.isEmulator()) return nullptr;
  CUstream stream = nullptr;
  cuda::check(cuda::driver().streamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  return {stream, timings::functions().destroyStream};
}

SINTER_DECL double timeLap(Device device, Stream stream, const Lap& lap) {
  timings::TimedGraph graph(stream.handle());
  if (!device.isEmulator()) graph.capture(lap);
  std::vector<double> samples;
  constexpr int mostRuns = 100;
  double total = 0;
  for (int run = 0; run <= lap.runs || (total < lap.leastMicroseconds && run < mostRuns); ++run) {
    lap.reset();
    const double time = device.isEmulator() ? timings::runOnHost(lap) : graph.replay();
    if (run > 0) samples.push_back(time);
    total += time;
  }
  return medianOf(std::move(samples));
}

}  // namespace sinter::detail::tuning
