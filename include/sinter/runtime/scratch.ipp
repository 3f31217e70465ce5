#pragma once

#include <algorithm>
#include <bit>
#include <exception>

#include "sinter/runtime/gpu.hpp"
#include "sinter/runtime/scratch.hpp"

namespace sinter::detail {
namespace scratches {

/// Calls on one thread follow each other, as on a stream.
SINTER_DECL Workspace& emulatorWorkspace() {
  thread_local Workspace workspace;
  return workspace;
}

/// Leaves up to an eighth to spare, so that slowly growing calls seldom allocate.
SINTER_DECL std::size_t withSpare(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 4096);
  return std::max(bytes, (bytes + step - 1) / step * step);
}

SINTER_DECL void growWork(StreamScope& scope, std::shared_ptr<Storage>& work, std::size_t bytes) {
  if (work && work->bytes >= bytes) return;
  work.reset();
  work = allocateInOrder(scope, scope.device().isEmulator() ? bytes : withSpare(bytes));
}

SINTER_DECL void growZeroed(StreamScope& scope, std::shared_ptr<Storage>& zeroed,
                            std::size_t bytes) {
  if (zeroed && zeroed->bytes >= bytes) return;
  zeroed.reset();
  std::shared_ptr<Storage> made = allocateInOrder(scope, withSpare(bytes));
  if (scope.device().isEmulator() || scope.capture() != nullptr) {
    clearNow(scope.device(), made->begin, made->bytes);  // Replays need no node for it.
  } else {
    cuda::check(cuda::driver().memsetD8Async(deviceAddress(made->begin), 0, made->bytes,
                                             scope.stream().handle()),
                "clear scratch memory");
  }
  zeroed = std::move(made);
}

}  // namespace scratches

SINTER_DECL Scratch::Scratch(Device device, Stream stream, std::size_t bytes,
                             std::size_t zeroedBytes)
    : scope_(device, stream) {
  if (bytes == 0 && zeroedBytes == 0) return;
  std::unique_lock<std::recursive_mutex> captureLock;
  if (device.isEmulator()) {
    workspace_ = &scratches::emulatorWorkspace();
  } else if (Capture* capture = scope_.capture()) {
    captureLock = std::unique_lock(capture->mutex);
    CUstream handle = scope_.stream().handle();
    const bool perThread = handle == CU_STREAM_PER_THREAD;
    workspace_ =
        &capture->workspaces[{handle, perThread ? std::this_thread::get_id() : std::thread::id()}];
  } else {
    workspace_ = &scope_.lane().workspace;
  }
  if (zeroedBytes != 0) {
    scratches::growZeroed(scope_, workspace_->zeroed, zeroedBytes);
    zeroed = workspace_->zeroed->begin;
  }
  if (bytes != 0) {
    scratches::growWork(scope_, workspace_->work, bytes);
    work = workspace_->work->begin;
  }
  exceptions_ = std::uncaught_exceptions();
  captureLock.release();
}

SINTER_DECL Scratch::~Scratch() {
  if (workspace_ == nullptr) return;
  if (std::uncaught_exceptions() > exceptions_) workspace_->zeroed.reset();
  // With fresh memory for each call, the emulator sees a read of what the call never wrote.
  if (scope_.device().isEmulator()) {
    workspace_->work.reset();
    // The caller's allocator may be gone before this thread is.
    if (workspace_->zeroed && workspace_->zeroed->source) workspace_->zeroed.reset();
  }
  if (Capture* capture = scope_.capture()) capture->mutex.unlock();
}

}  // namespace sinter::detail
