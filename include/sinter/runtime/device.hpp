#pragma once

#include <string>

#include "sinter/kernel/target.hpp"
#include "sinter/support/config.hpp"
#include "sinter/support/error.hpp"

struct CUstream_st;

namespace sinter {

class Device;

namespace detail {
struct Gpu;
/// Null for the emulator.
Gpu* gpuOf(Device device);
}  // namespace detail

/// A CUstream or a cudaStream_t, borrowed for one call. By default, CUDA's legacy default stream.
/// The emulator ignores streams and finishes each call before it returns.
class Stream {
 public:
  Stream() = default;
  Stream(::CUstream_st* handle) : handle_(handle) {}

  ::CUstream_st* handle() const { return handle_; }
  bool operator==(const Stream&) const = default;

 private:
  ::CUstream_st* handle_ = nullptr;
};

/// Where tensors live and kernels run. A cheap value.
class Device {
 public:
  /// Works in the GPU's primary context. Throws DeviceError where there is no such GPU.
  static Device cuda(int ordinal = 0, Location where = Location::current());
  /// Runs the same CUDA text on the host.
  static Device emulator() { return Device(nullptr); }
  /// What SINTER_DEVICE names (cuda, cuda:N or emulator), else cuda(0) if present, else the
  /// emulator.
  static Device preferred(Location where = Location::current());

  /// "emulator", or such as "NVIDIA H100 PCIe (cuda:0)".
  std::string name() const;
  Target target() const;
  bool isEmulator() const { return gpu_ == nullptr; }

  /// Waits for the work on `stream`, or without one for all work on the device. Throws
  /// ArgumentError if a kernel has met an index out of range since the last wait.
  void synchronize(Stream stream = {}, Location where = Location::current()) const;

  bool operator==(const Device&) const = default;

 private:
  explicit Device(detail::Gpu* gpu) : gpu_(gpu) {}
  friend detail::Gpu* detail::gpuOf(Device device);

  detail::Gpu* gpu_;
};

namespace detail {

inline Gpu* gpuOf(Device device) { return device.gpu_; }

/// The word that a kernel sets to 1 on an index out of range, as kernels address it. An emulated
/// launch must list it in its MemoryMap.
unsigned* faultWord(Device device);
/// If the fault word is set, clears it and throws ArgumentError.
void reportFault(Device device, Location where);

}  // namespace detail
}  // namespace sinter
