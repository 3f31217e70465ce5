#pragma once

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "sinter/emulator/program.hpp"
#include "sinter/runtime/device.hpp"
#include "sinter/runtime/foreign.hpp"
#include "sinter/runtime/gpu.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {

SINTER_DECL Device Device::cuda(int ordinal, Location where) {
  return Device(&detail::openGpu(ordinal, where));
}

SINTER_DECL Device Device::preferred(Location where) {
  const char* variable = std::getenv("SINTER_DEVICE");
  const std::string_view choice = variable == nullptr ? "" : variable;
  if (choice.empty()) return detail::cuda::gpuAbsent() ? emulator() : cuda(0, where);
  if (choice == "emulator") return emulator();
  if (choice == "cuda") return cuda(0, where);
  if (constexpr std::string_view prefix = "cuda:"; choice.starts_with(prefix)) {
    int ordinal = 0;
    const char* end = choice.data() + choice.size();
    const auto parsed = std::from_chars(choice.data() + prefix.size(), end, ordinal);
    if (parsed.ec == std::errc() && parsed.ptr == end) return cuda(ordinal, where);
  }
  detail::fail<DeviceError>(where,
                            detail::concat("SINTER_DEVICE is `", choice, "`, which is no device"),
                            "set it to cuda, cuda:N or emulator, or unset it");
}

SINTER_DECL std::string Device::name() const { return isEmulator() ? "emulator" : gpu_->name; }

SINTER_DECL Target Device::target() const {
  return isEmulator() ? detail::emulator::target() : gpu_->target;
}

SINTER_DECL void Device::synchronize(Stream stream, Location where) const {
  if (!isEmulator()) {
    const detail::DeviceScope scope(*this);
    if (stream == Stream()) {
      detail::freeRetired(*this);
      detail::waitForContext(*gpu_, where);
    } else {
      const detail::cuda::RelaxedCapture relaxed;
      detail::cuda::check(detail::cuda::driver().streamSynchronize(stream.handle()),
                          "wait for the stream", where);
    }
    detail::releaseAdopted(*this, stream == Stream());
  }
  detail::reportFault(*this, where);
}

namespace detail {

SINTER_DECL unsigned* faultWord(Device device) {
  static unsigned emulated = 0;
  Gpu* const gpu = gpuOf(device);
  if (gpu == nullptr) return &emulated;
  if (gpu->faultOnDevice == nullptr) {
    const DeviceScope scope(device);
    mapFaultWord(*gpu);
  }
  return gpu->faultOnDevice;
}

SINTER_DECL unsigned* faultWordOnHost(Device device) {
  unsigned* const forKernels = faultWord(device);
  return device.isEmulator() ? forKernels : gpuOf(device)->faultOnHost.load();
}

SINTER_DECL void reportFault(Device device, Location where) {
  if (!device.isEmulator() && gpuOf(device)->faultOnDevice == nullptr) return;
  const std::atomic_ref word(*faultWordOnHost(device));
  if (word.load() == 0 || word.exchange(0) == 0) return;
  fail<ArgumentError>(where,
                      concat("an index given to gather, indexSelect, indexCopy or crossEntropy was "
                             "out of range in an earlier call on ",
                             device.name(), ", whose results are not valid"),
                      "keep each index within the extent of the axis that it indexes");
}

}  // namespace detail
}  // namespace sinter
