#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

#include "sinter/cuda/driver.hpp"
#include "sinter/runtime/cuda_graph.hpp"
#include "sinter/tune/timing.hpp"

namespace sinter::detail::tuning {
namespace timings {

using cuda::check;
using cuda::DriverSymbol;

/// A graph that holds its own events, so that neither its launch nor its lead-in is timed.
class TimedGraph {
 public:
  explicit TimedGraph(CUstream stream) : stream_(stream) {}
  TimedGraph(const TimedGraph&) = delete;
  TimedGraph& operator=(const TimedGraph&) = delete;
  ~TimedGraph() {
    instance_.reset();
    for (CUevent event : {start_, stop_}) {
      if (event != nullptr) cuda::driver().eventDestroy(event);
    }
  }

  void capture(const Lap& lap) {
    const PFN_cuEventRecordWithFlags_v11010 record = DriverSymbol("cuEventRecordWithFlags");
    for (CUevent* event : {&start_, &stop_}) {
      check(cuda::driver().eventCreate(event, CU_EVENT_DEFAULT), "create an event");
    }
    instance_ = captureGraph(stream_, [&] {
      lap.leadIn();
      check(record(start_, stream_, CU_EVENT_RECORD_EXTERNAL), "record an event");
      lap.timed();
      check(record(stop_, stream_, CU_EVENT_RECORD_EXTERNAL), "record an event");
    });
  }

  double replay() const {
    launchGraph(instance_.get(), stream_);
    check(cuda::driver().streamSynchronize(stream_), "run the kernel");
    float milliseconds = 0;
    check(cuda::driver().eventElapsedTime(&milliseconds, start_, stop_), "read the time");
    return milliseconds * 1e3;
  }

 private:
  CUstream stream_;
  CUevent start_ = nullptr, stop_ = nullptr;
  std::shared_ptr<::CUgraphExec_st> instance_;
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
