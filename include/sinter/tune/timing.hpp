#pragma once

#include <functional>
#include <vector>

#include "sinter/runtime/device.hpp"

namespace sinter::detail::tuning {

double medianOf(std::vector<double> samples);

/// Whether a rival saves more than the noise of both sets of times, and more than the share
/// `margin` of the heuristic's time.
bool beats(const std::vector<double>& rival, const std::vector<double>& heuristic, double margin);

/// Work to be timed.
struct Lap {
  std::function<void()> reset;   // before each run, and outside any graph
  std::function<void()> leadIn;  // queues work that is not timed
  std::function<void()> timed;
  int runs;                      // after one to warm up
  double leastMicroseconds = 0;  // of all runs, unless that takes over a hundred
};
/// The median in microseconds: between events in a graph's replays, or by the host's clock.
double timeLap(Device device, Stream stream, const Lap& lap);

}  // namespace sinter::detail::tuning
