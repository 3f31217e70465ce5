#pragma once

#include <utility>

#include "sinter/runtime/allocator.hpp"
#include "sinter/runtime/gpu.hpp"
#include "sinter/support/error.hpp"

namespace sinter {
namespace detail {

SINTER_DECL AllocatorChoice& allocatorChoice(Device device) {
  static auto* const emulated = new AllocatorChoice;
  return device.isEmulator() ? *emulated : gpuOf(device)->allocator;
}

}  // namespace detail

SINTER_DECL void setAllocator(Device device, Allocator allocator, Location where) {
  if (static_cast<bool>(allocator.allocate) != static_cast<bool>(allocator.release)) {
    detail::fail<ArgumentError>(where, "the allocator has only one of its two functions",
                                "set both allocate and release, or neither for sinter's own pool");
  }
  releaseMemory(device, where);
  detail::allocatorChoice(device).set(
      allocator.allocate ? std::make_shared<const Allocator>(std::move(allocator)) : nullptr);
}

SINTER_DECL void releaseMemory(Device device, Location where) {
  detail::Gpu* const gpu = detail::gpuOf(device);
  if (gpu == nullptr) return;
  for (detail::Lane& lane : gpu->lanes) {
    const std::lock_guard lock(lane.mutex);
    lane.workspace = {};
  }
  device.synchronize({}, where);
  const detail::DeviceScope scope(device);
  detail::cuda::driver().memPoolTrimTo(gpu->pool, 0);
}

}  // namespace sinter
