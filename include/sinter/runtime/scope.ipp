#pragma once

#include "sinter/runtime/gpu.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {

SINTER_DECL DeviceScope::DeviceScope(Device device) {
  const Gpu* gpu = gpuOf(device);
  if (gpu == nullptr) return;
  const cuda::Driver& driver = cuda::driver();
  cuda::check(driver.ctxGetCurrent(&previous_), "read the current context");
  if (previous_ == gpu->context) return;
  cuda::check(driver.ctxSetCurrent(gpu->context), "enter the GPU's context");
  switched_ = true;
}

SINTER_DECL DeviceScope::~DeviceScope() {
  if (switched_) cuda::driver().ctxSetCurrent(previous_);
}

SINTER_DECL StreamScope*& StreamScope::innermost() {
  thread_local StreamScope* scope = nullptr;
  return scope;
}

SINTER_DECL StreamScope* StreamScope::rootFor(StreamScope* enclosing) {
  for (; enclosing != nullptr; enclosing = enclosing->enclosing_) {
    if (enclosing->device_ == device_ && enclosing->stream_ == stream_) return enclosing->root_;
  }
  return this;
}

SINTER_DECL StreamScope::StreamScope(Device device, Stream stream)
    : device_(device),
      stream_(device.isEmulator() || stream.handle() == CU_STREAM_LEGACY ? Stream() : stream),
      enclosing_(innermost()),
      root_(rootFor(enclosing_)),
      // The emulator's scope does nothing, which suits a context that is current already.
      context_(enclosing_ != nullptr && enclosing_->device_ == device ? Device::emulator()
                                                                      : device) {
  if (root_ == this && !onDefaultStream()) capture_ = captureOf(*gpuOf(device), stream_.handle());
  innermost() = this;
}

SINTER_DECL StreamScope::~StreamScope() {
  if (lane_ != nullptr) closeLane(*lane_, stream_.handle());
  if (borrowedWrite_) {
    std::atomic<bool>& flag = gpuOf(device_)->borrowedWrite;
    if (!flag) flag = true;  // Threads that only read it do not contend.
  }
  innermost() = enclosing_;
}

SINTER_DECL Lane& StreamScope::takeLane() {
  Lane*& lane = root_->lane_;
  invariant(!device_.isEmulator() && capture() == nullptr, "this stream has no lane");
  Gpu& gpu = *gpuOf(device_);
  if (onDefaultStream()) {
    gpu.lanes[0].mutex.lock();
    lane = gpu.lanes.data();
  } else {
    lane = &openLane(gpu, stream_.handle());
  }
  return *lane;
}

}  // namespace sinter::detail
