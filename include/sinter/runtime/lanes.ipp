#pragma once

#include <span>
#include <thread>

#include "sinter/runtime/gpu.hpp"

namespace sinter::detail {
namespace lanes {

SINTER_DECL std::span<Lane> forUserStreams(Gpu& gpu) { return std::span(gpu.lanes).subspan(1); }

SINTER_DECL Lane* find(Gpu& gpu, unsigned long long streamId) {
  // A thread that keeps to one stream then reads no memory that other threads write.
  thread_local std::size_t last = 0;
  const std::span<Lane> all = forUserStreams(gpu);
  for (std::size_t tried = 0; tried < all.size(); ++tried, last = (last + 1) % all.size()) {
    if (all[last].streamId.load(std::memory_order_relaxed) == streamId) return &all[last];
  }
  return nullptr;
}

/// Gives the stream a lane, unless calls hold them all.
SINTER_DECL void assign(Gpu& gpu, CUstream stream, unsigned long long streamId) {
  const std::lock_guard assigning(gpu.assigningLanes);
  if (find(gpu, streamId) != nullptr) return;
  // Nothing says when a stream is destroyed, so each new one takes large scratch from idle ones.
  constexpr std::size_t smallEnoughToKeep = 1 << 20;
  dropIdleScratch(gpu, smallEnoughToKeep, 0);
  Lane* oldest = nullptr;
  for (Lane& lane : forUserStreams(gpu)) {
    if (!lane.open && (oldest == nullptr || lane.lastUse < oldest->lastUse)) oldest = &lane;
  }
  if (oldest == nullptr) return;
  const std::unique_lock lock(oldest->mutex, std::try_to_lock);
  if (!lock) return;
  if (oldest->streamId != Lane::noStream) {
    cuda::check(cuda::driver().streamWaitEvent(stream, oldest->event, 0), "use the stream");
  }
  oldest->streamId = streamId;
  oldest->lastUse = ++gpu.lanesAssigned;
}

}  // namespace lanes

SINTER_DECL void dropIdleScratch(Gpu& gpu, std::size_t keptBytes, LaneSet spared) {
  const cuda::RelaxedCapture relaxed;
  for (Lane& lane : lanes::forUserStreams(gpu)) {
    if (lane.open || (lane.bit & spared) != 0) continue;
    const std::unique_lock lock(lane.mutex, std::try_to_lock);
    if (!lock) continue;
    for (std::shared_ptr<Storage>* held : {&lane.workspace.work, &lane.workspace.zeroed}) {
      if (*held && (*held)->bytes > keptBytes &&
          cuda::driver().eventQuery(lane.event) == CUDA_SUCCESS) {
        held->reset();
      }
    }
  }
}

SINTER_DECL Lane& openLane(Gpu& gpu, CUstream stream) {
  unsigned long long streamId = 0;
  cuda::check(cuda::driver().streamGetId(stream, &streamId), "use the stream");
  while (true) {
    if (Lane* lane = lanes::find(gpu, streamId)) {
      std::unique_lock lock(lane->mutex);
      if (lane->streamId != streamId) continue;
      lane->open = true;
      lane->lastUse.store(gpu.lanesAssigned, std::memory_order_relaxed);
      lock.release();
      return *lane;
    }
    lanes::assign(gpu, stream, streamId);
    if (lanes::find(gpu, streamId) == nullptr) std::this_thread::yield();
  }
}

SINTER_DECL void closeLane(Lane& lane, CUstream stream) noexcept {
  if (lane.bit != defaultLane) {
    // This fails only where the context is ruined, which the next call reports.
    cuda::driver().eventRecord(lane.event, stream);
    lane.open.store(false, std::memory_order_release);
  }
  lane.mutex.unlock();
}

SINTER_DECL bool defaultStreamUsable() {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return cuda::driver().streamIsCapturing(nullptr, &status) != CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

SINTER_DECL void waitForLanes(Gpu& gpu, LaneSet chosen, Location where) {
  const cuda::RelaxedCapture relaxed;
  if ((chosen & defaultLane) != 0) {
    cuda::check(defaultStreamUsable() ? cuda::driver().streamSynchronize(nullptr)
                                      : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                "wait for the default stream", where);
  }
  for (const Lane& lane : lanes::forUserStreams(gpu)) {
    if ((chosen & lane.bit) != 0) {
      cuda::check(cuda::driver().eventSynchronize(lane.event), "wait for a stream", where);
    }
  }
}

}  // namespace sinter::detail
