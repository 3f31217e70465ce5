#pragma once

#include <list>
#include <utility>
#include <vector>

#include "sinter/runtime/foreign.hpp"
#include "sinter/runtime/gpu.hpp"

namespace sinter::detail {
namespace foreign {

using cuda::driver;

/// Owners of dropped tensors, and the work that they must outlive.
struct Batch {
  Gpu* gpu = nullptr;
  std::vector<std::shared_ptr<void>> owners;
  LaneSet users = 0;
  CUevent done = nullptr;  // null until it has been recorded
};

struct Dropped {
  std::mutex mutex;  // The driver's own threads take it, so no CUDA call is made under it.
  std::list<Batch> batches;
};

SINTER_DECL Dropped& dropped() {
  static auto* const instance = new Dropped;
  return *instance;
}

struct AdoptedStorage : Storage {
  using Storage::Storage;

  ~AdoptedStorage() {
    begin = nullptr;  // It is not for ~Storage to free.
    Gpu* const gpu = gpuOf(device);
    if (gpu == nullptr) return;
    const std::lock_guard lock(dropped().mutex);
    std::list<Batch>& batches = dropped().batches;
    if (batches.empty() || batches.back().gpu != gpu || batches.back().done != nullptr) {
      batches.emplace_back().gpu = gpu;
    }
    batches.back().owners.push_back(std::move(owner));
    batches.back().users |= users;
  }

  std::shared_ptr<void> owner;
};

/// Makes `follower` wait for the calls that have ended on these lanes.
SINTER_DECL CUresult follow(Gpu& gpu, LaneSet chosen, CUstream follower) {
  for (const Lane& lane : gpu.lanes) {
    if ((chosen & lane.bit) == 0) continue;
    CUresult status = CUDA_SUCCESS;
    if (lane.bit == defaultLane) {
      status = defaultStreamUsable() ? driver().eventRecord(lane.event, nullptr)
                                     : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    if (status == CUDA_SUCCESS) status = driver().streamWaitEvent(follower, lane.event, 0);
    if (status != CUDA_SUCCESS) return status;
  }
  return CUDA_SUCCESS;
}

/// A lane's event moves on with each call, so on a busy stream it would never be seen complete.
/// The batch takes one of its own.
SINTER_DECL bool hasEnded(Batch& batch, bool wait) {
  if (batch.users == 0) return true;
  if (batch.done == nullptr) {
    if (follow(*batch.gpu, batch.users, batch.gpu->frees) != CUDA_SUCCESS ||
        driver().eventCreate(&batch.done, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) {
      return false;
    }
    driver().eventRecord(batch.done, batch.gpu->frees);
  }
  if (wait) driver().eventSynchronize(batch.done);
  if (driver().eventQuery(batch.done) == CUDA_ERROR_NOT_READY) return false;
  driver().eventDestroy(batch.done);
  return true;
}

}  // namespace foreign

SINTER_DECL Tensor adopt(const Tensor& borrowed, std::shared_ptr<void>& owner) {
  releaseAdopted(borrowed.device());
  auto storage = std::make_shared<foreign::AdoptedStorage>(borrowed.device());
  const ByteRange range = byteRange(borrowed);
  storage->begin = range.begin;
  storage->bytes = range.bytes;
  storage->writtenByGraph = true;  // As with a graph, nothing says which streams write it.
  storage->owner = std::move(owner);
  return TensorAccess::withStorage(borrowed, std::move(storage));
}

SINTER_DECL void releaseAdopted(Device device, bool idle) {
  foreign::Dropped& dropped = foreign::dropped();
  std::list<foreign::Batch> waiting;
  std::list<foreign::Batch> ended;  // Its destructor runs the deleters, outside the scopes below.
  {
    const std::lock_guard lock(dropped.mutex);
    for (auto next = dropped.batches.begin(); next != dropped.batches.end();) {
      const auto batch = next++;
      if (batch->gpu == gpuOf(device)) waiting.splice(waiting.end(), dropped.batches, batch);
    }
  }
  if (waiting.empty()) return;
  const DeviceScope scope(device);
  const cuda::RelaxedCapture relaxed;
  // The events lie on one stream, so they complete in order.
  while (!waiting.empty() && foreign::hasEnded(waiting.front(), idle)) {
    ended.splice(ended.end(), waiting, waiting.begin());
  }
  if (!waiting.empty() && waiting.back().done == nullptr &&
      foreign::hasEnded(waiting.back(), false)) {
    ended.splice(ended.end(), waiting, std::prev(waiting.end()));
  }
  const std::lock_guard lock(dropped.mutex);
  dropped.batches.splice(dropped.batches.begin(), waiting);
}

SINTER_DECL void lend(const Tensor& tensor, Stream stream, Location where) {
  Storage* const storage = TensorAccess::storage(tensor).get();
  Gpu* const gpu = gpuOf(tensor.device());
  if (gpu == nullptr || storage == nullptr) return;
  storage->writtenByGraph = true;
  const StreamScope scope(tensor.device(), stream);
  if (scope.capture() != nullptr) return;  // A graph cannot wait for work outside it.
  const cuda::RelaxedCapture relaxed;
  cuda::check(foreign::follow(*gpu, storage->users, scope.stream().handle()),
              "make the stream wait for the tensor", where);
}

SINTER_DECL int ordinalOf(Device device) { return gpuOf(device)->ordinal; }

}  // namespace sinter::detail
