#pragma once

#include <utility>

#include "sinter/runtime/gpu.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace gpus {

using cuda::check;
using cuda::driver;

inline constexpr int oldestCapability = 80;

SINTER_DECL int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(driver().deviceGetAttribute(&value, which, device), "query the GPU");
  return value;
}

SINTER_DECL Target targetOf(CUdevice device) {
  Target target;
  target.smCount = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  target.sharedBytesPerBlock =
      attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  target.computeCapability = 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                             attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  target.sharedBytesPerSm =
      attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  target.threadsPerSm = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  target.l2Bytes = attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  return target;
}

SINTER_DECL void makePool(Gpu& gpu, CUdevice device, int ordinal) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.handleTypes = CU_MEM_HANDLE_TYPE_NONE;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = ordinal;
  check(driver().memPoolCreate(&gpu.pool, &properties), "create a memory pool");

  std::size_t total = 0;
  check(driver().deviceTotalMem(&total, device), "query the GPU");
  cuuint64_t threshold = total / 8;  // The pool gives back free memory beyond this size.
  check(driver().memPoolSetAttribute(gpu.pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold),
        "configure a memory pool");
  // Otherwise an allocation could make its stream wait for unrelated work.
  int allow = 0;
  check(driver().memPoolSetAttribute(gpu.pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                                     &allow),
        "configure a memory pool");
}

SINTER_DECL void makeStreams(Gpu& gpu) {
  check(driver().streamCreate(&gpu.transfers, CU_STREAM_NON_BLOCKING), "create a stream");
  check(driver().streamCreate(&gpu.frees, CU_STREAM_NON_BLOCKING), "create a stream");
  for (int index = 0; index < laneCount; ++index) {
    Lane& lane = gpu.lanes[index];
    lane.bit = LaneSet{1} << index;
    check(driver().eventCreate(&lane.event, CU_EVENT_DISABLE_TIMING), "create an event");
  }
}

SINTER_DECL std::unique_ptr<Gpu> make(int ordinal, Location where) {
  const cuda::RelaxedCapture relaxed;
  auto gpu = std::make_unique<Gpu>();
  CUdevice device = 0;
  check(driver().deviceGet(&device, ordinal), "open the GPU", where);
  std::array<char, 256> name{};
  check(driver().deviceGetName(name.data(), name.size() - 1, device), "query the GPU", where);
  gpu->name = concat(name.data(), " (cuda:", ordinal, ")");
  gpu->ordinal = ordinal;
  gpu->target = targetOf(device);
  if (gpu->target.computeCapability < oldestCapability) {
    fail<DeviceError>(where,
                      concat(gpu->name, " is sm_", gpu->target.computeCapability,
                             ", and sinter needs sm_", oldestCapability, " or later"),
                      "choose a newer GPU, or run with SINTER_DEVICE=emulator");
  }
  check(driver().devicePrimaryCtxRetain(&gpu->context, device), "open the GPU's context", where);

  struct Restore {
    PFN_cuCtxSetCurrent_v4000 set = driver().ctxSetCurrent;
    CUcontext previous = nullptr;
    ~Restore() { set(previous); }
  } restore;
  check(driver().ctxGetCurrent(&restore.previous), "read the current context", where);
  check(driver().ctxSetCurrent(gpu->context), "enter the GPU's context", where);
  makePool(*gpu, device, ordinal);
  makeStreams(*gpu);
  return gpu;
}

}  // namespace gpus

SINTER_DECL Gpu& openGpu(int ordinal, Location where) {
  int count = 0;
  cuda::check(cuda::driver(where).deviceGetCount(&count), "count the GPUs", where);
  if (ordinal < 0 || ordinal >= count) {
    fail<DeviceError>(where, concat("there is no GPU ", ordinal, ": the driver sees ", count),
                      "count from 0, and check CUDA_VISIBLE_DEVICES");
  }
  struct Opened {
    std::mutex mutex;
    std::map<int, std::unique_ptr<Gpu>> gpus;
  };
  static auto* const opened = new Opened;
  const std::lock_guard lock(opened->mutex);
  std::unique_ptr<Gpu>& gpu = opened->gpus[ordinal];
  if (!gpu) gpu = gpus::make(ordinal, where);
  return *gpu;
}

SINTER_DECL double peakBytesPerSecond(const Gpu& gpu) {
  CUdevice device = 0;
  cuda::check(cuda::driver().deviceGet(&device, gpu.ordinal), "query the GPU");
  // The clock is in kHz, the width in bits, and data moves on both edges.
  return 2e3 * gpus::attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
         gpus::attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
}

SINTER_DECL void mapFaultWord(Gpu& gpu) {
  const std::lock_guard lock(gpu.mappingFault);
  if (gpu.faultOnDevice != nullptr) return;
  const cuda::RelaxedCapture relaxed;
  void* word = nullptr;
  cuda::check(cuda::driver().memHostAlloc(&word, sizeof(unsigned), CU_MEMHOSTALLOC_DEVICEMAP),
              "allocate mapped memory");
  CUdeviceptr address = 0;
  cuda::check(cuda::driver().memHostGetDevicePointer(&address, word, 0), "map host memory");
  *static_cast<unsigned*>(word) = 0;
  gpu.faultOnHost = static_cast<unsigned*>(word);
  gpu.faultOnDevice = fromDeviceAddress<unsigned>(address);
}

SINTER_DECL void waitForContext(Gpu& gpu, Location where) {
  std::vector<RetiredModule> modules;
  {
    const std::lock_guard lock(gpu.records);
    modules.swap(gpu.retiredModules);
  }
  cuda::check(cuda::driver().ctxSynchronize(), "wait for the GPU", where);
  for (const RetiredModule& module : modules) cuda::driver().moduleUnload(module.handle);
}

}  // namespace sinter::detail
