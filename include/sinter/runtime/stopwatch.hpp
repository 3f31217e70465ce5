#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "sinter/runtime/device.hpp"

namespace sinter::detail {

/// Times consecutive pieces of a stream's work, on the device's clock. The stream is held from the
/// first mark to the last, so that the time which the host takes to queue the work is left out.
class Stopwatch {
 public:
  /// Throws ArgumentError if the stream is being captured.
  Stopwatch(Device device, Stream stream, std::size_t laps, Location where);
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  /// Call it before each piece, and after the last.
  void mark();
  /// Waits for the work, and returns the time of each piece.
  std::vector<double> microseconds() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// From the memory's clock and width. 0 for the emulator.
double peakBytesPerSecond(Device device);

}  // namespace sinter::detail
