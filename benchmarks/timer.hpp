#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "sinter/runtime/module.hpp"
#include "sinter/sinter.hpp"

namespace benchmarks {

double median(std::vector<double> samples);

/// How the calls of a timed graph rotate through their buffers. peers.py does the same.
struct Rotation {
  Rotation(std::int64_t inputBytes, const sinter::Target& target);

  int sets;   // of inputs, which together exceed four times the L2 cache unless they are tiny
  int calls;  // each with outputs of its own
};

/// GPU 0 and a stream on it, for timing without PyTorch.
class Gpu {
 public:
  /// Throws DeviceError where there is none.
  static Gpu& get();

  sinter::Device device() const { return device_; }
  sinter::Stream stream() const { return stream_; }

  /// Made on the device: normal values, or random bits for a type of one byte, or for Int64,
  /// labels below `classes`.
  sinter::Tensor random(const sinter::TensorSpec& dense, std::int64_t classes = 1);

  /// The time of one call: the median over replays of a graph of `queue(0)` to `queue(calls - 1)`,
  /// which put their work on stream().
  double microseconds(int calls, const std::function<void(int)>& queue);

  /// The faster of a device memcpy and a vectorised `x * 2` that move `traffic` bytes in all.
  double copyMicroseconds(std::int64_t traffic, Rotation rotation);

 private:
  Gpu();

  sinter::Device device_;
  ::CUstream_st* stream_ = nullptr;
  std::shared_ptr<sinter::detail::Module> fill_, twice_;
  unsigned long long seed_ = 0;
};

}  // namespace benchmarks
