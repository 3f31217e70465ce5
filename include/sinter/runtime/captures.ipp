// Ties what captured launches need to the life of their graph.
#pragma once

#include <memory>

#include "sinter/runtime/gpu.hpp"

namespace sinter::detail {
namespace captures {

using cuda::check;
using cuda::driver;

SINTER_DECL std::shared_ptr<Capture> attach(CUgraph graph) {
  using Owner = std::shared_ptr<Capture>;
  Owner capture = std::make_shared<Capture>();
  auto owner = std::make_unique<Owner>(capture);
  CUuserObject object = nullptr;
  const CUhostFn destroy = [](void* pointer) { delete static_cast<Owner*>(pointer); };
  check(driver().userObjectCreate(&object, owner.get(), destroy, 1,
                                  CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        "tie memory to a graph");
  [[maybe_unused]] const Owner* const nowTheDrivers = owner.release();
  const CUresult status =
      driver().graphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  if (status != CUDA_SUCCESS) driver().userObjectRelease(object, 1);
  check(status, "tie memory to a graph");
  return capture;
}

}  // namespace captures

SINTER_DECL std::shared_ptr<Capture> captureOf(Gpu& gpu, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuda::check(cuda::driver().streamIsCapturing(stream, &status), "use the stream");
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return nullptr;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  cuda::check(cuda::driver().streamGetCaptureInfo(stream, &status, &id, &graph, nullptr, nullptr),
              "use the stream");
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    cuda::failWith(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "use the stream");
  }
  {
    const std::lock_guard lock(gpu.records);
    if (const auto found = gpu.captures.find(id); found != gpu.captures.end()) {
      if (std::shared_ptr<Capture> known = found->second.lock()) return known;
    }
  }
  // If two threads get here at once, the graph owns both records and either serves.
  std::shared_ptr<Capture> capture = captures::attach(graph);
  const std::lock_guard lock(gpu.records);
  std::erase_if(gpu.captures, [](const auto& entry) { return entry.second.expired(); });
  gpu.captures[id] = capture;
  return capture;
}

}  // namespace sinter::detail
