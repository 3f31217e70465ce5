#pragma once

#include <cstring>
#include <new>

#include "sinter/emulator/program.hpp"
#include "sinter/runtime/gpu.hpp"
#include "sinter/runtime/storage.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace storages {

using cuda::check;
using cuda::driver;

/// Where an allocation is ordered: a user's stream with its lane, or a private one with none.
struct Order {
  CUstream stream;
  LaneSet lane;

  bool follows(const RetiredMemory& memory) const { return (memory.users & ~lane) == 0; }
};

/// A loop that drops its outputs gets the same memory back without a call to the driver.
SINTER_DECL std::byte* reuse(Gpu& gpu, const Storage& wanted, Order order) {
  const std::lock_guard lock(gpu.records);
  std::vector<RetiredMemory>& retired = gpu.retiredMemory;
  for (auto memory = retired.rbegin(); memory != retired.rend(); ++memory) {
    if (memory->bytes == wanted.bytes && memory->source == wanted.source &&
        order.follows(*memory)) {
      std::byte* const begin = memory->begin;
      std::swap(*memory, retired.back());
      retired.pop_back();
      return begin;
    }
  }
  return nullptr;
}

SINTER_DECL void release(const RetiredMemory& memory, CUstream stream) {
  if (memory.source) {
    memory.source->release(memory.begin, memory.bytes, stream);
  } else {
    driver().memFreeAsync(deviceAddress(memory.begin), stream);
  }
}

/// Null if the allocator has no room.
SINTER_DECL std::byte* askCaller(const Storage& wanted, Stream stream, Location where) {
  constexpr std::uintptr_t alignment = 256;
  void* memory = nullptr;
  try {
    memory = wanted.source->allocate(wanted.bytes, stream);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  if (reinterpret_cast<std::uintptr_t>(memory) % alignment != 0) {
    wanted.source->release(memory, wanted.bytes, stream);
    fail<ArgumentError>(where, "the allocator gave memory that is not aligned to 256 bytes",
                        "round its blocks up, as cudaMalloc does");
  }
  return static_cast<std::byte*>(memory);
}

[[noreturn]] SINTER_DECL void failOutOfMemory(const Storage& wanted, Location where) {
  fail<DeviceError>(
      where,
      concat("cannot allocate ", wanted.bytes, " bytes on ", wanted.device.name(), ": ",
             wanted.source ? "the allocator that was set" : "the device", " is out of memory"),
      "free other tensors, or use smaller ones");
}

/// Makes the stream for frees wait on those of `wanted` that it can, and returns them.
SINTER_DECL LaneSet followLanes(Gpu& gpu, LaneSet wanted, Order order) {
  LaneSet followed = 0;
  for (Lane& lane : gpu.lanes) {
    if ((wanted & lane.bit) == 0) continue;
    bool current = !lane.open;
    if (lane.bit == defaultLane) {
      current = defaultStreamUsable() && driver().eventRecord(lane.event, nullptr) == CUDA_SUCCESS;
    } else if (lane.bit == order.lane) {
      current = driver().eventRecord(lane.event, order.stream) == CUDA_SUCCESS;
    }
    if (current && driver().streamWaitEvent(gpu.frees, lane.event, 0) == CUDA_SUCCESS) {
      followed |= lane.bit;
    }
  }
  return followed;
}

/// Frees on the allocating stream where it can, since the pool then reuses the memory at once.
SINTER_DECL void freeRetired(Gpu& gpu, Order order) {
  std::vector<RetiredMemory> retired;
  {
    const std::lock_guard lock(gpu.records);
    retired.swap(gpu.retiredMemory);
  }
  LaneSet wanted = 0;
  for (const RetiredMemory& memory : retired) {
    if (!order.follows(memory)) wanted |= memory.users;
  }
  const Order frees = {gpu.frees, followLanes(gpu, wanted, order)};
  for (const RetiredMemory& memory : retired) {
    if (order.follows(memory)) {
      release(memory, order.stream);
    } else if (frees.follows(memory)) {
      release(memory, frees.stream);
    } else {
      const std::lock_guard lock(gpu.records);
      gpu.retiredMemory.push_back(memory);
    }
  }
}

/// Waits until the pool has everything back that has been freed.
SINTER_DECL void reclaim(Gpu& gpu, Order order, Location where) {
  waitForLanes(gpu, defaultStreamUsable() ? ~LaneSet{0} : ~defaultLane, where);
  for (CUstream stream : {gpu.frees, order.stream}) {
    check(driver().streamSynchronize(stream), "wait for memory to be freed", where);
  }
  driver().memPoolTrimTo(gpu.pool, 0);
}

/// Null if there is no room.
SINTER_DECL std::byte* tryOnGpu(Gpu& gpu, const Storage& wanted, Order order, Location where) {
  if (wanted.source) return askCaller(wanted, order.stream, where);
  CUdeviceptr address = 0;
  const CUresult status =
      driver().memAllocFromPoolAsync(&address, wanted.bytes, gpu.pool, order.stream);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  if (status != CUDA_SUCCESS) {
    cuda::failWith(status, concat("allocate ", wanted.bytes, " bytes on ", gpu.name), where);
  }
  return fromDeviceAddress<std::byte>(address);
}

SINTER_DECL std::byte* allocateOnGpu(const Storage& wanted, Order order, Location where) {
  Gpu& gpu = *gpuOf(wanted.device);
  if (std::byte* const reused = reuse(gpu, wanted, order)) return reused;
  const cuda::RelaxedCapture relaxed;
  freeRetired(gpu, order);
  if (std::byte* const begin = tryOnGpu(gpu, wanted, order, where)) return begin;
  dropIdleScratch(gpu, 0, order.lane);
  freeRetired(gpu, order);
  reclaim(gpu, order, where);
  if (std::byte* const begin = tryOnGpu(gpu, wanted, order, where)) return begin;
  failOutOfMemory(wanted, where);
}

SINTER_DECL std::byte* allocateOnHost(const Storage& wanted, Location where) {
  try {
    if (!wanted.source) return static_cast<std::byte*>(emulator::allocate(wanted.bytes));
  } catch (const std::bad_alloc&) {
    failOutOfMemory(wanted, where);
  }
  if (std::byte* const begin = askCaller(wanted, {}, where)) return begin;
  failOutOfMemory(wanted, where);
}

SINTER_DECL std::shared_ptr<Storage> withoutMemory(Device device, std::size_t bytes) {
  auto storage = std::make_shared<Storage>(device);
  storage->bytes = bytes;
  storage->source = allocatorChoice(device).get();
  return storage;
}

template <class Queue>
void transfer(Device device, std::string_view action, Location where, Queue queue) {
  const DeviceScope scope(device);
  const cuda::RelaxedCapture relaxed;
  CUstream stream = gpuOf(device)->transfers;
  check(queue(stream), action, where);
  check(driver().streamSynchronize(stream), action, where);
}

}  // namespace storages

SINTER_DECL Storage::~Storage() {
  if (begin == nullptr) return;
  if (Gpu* gpu = gpuOf(device)) {
    const std::lock_guard lock(gpu->records);
    gpu->retiredMemory.push_back({begin, bytes, users, std::move(source)});
  } else if (source) {
    source->release(begin, bytes, {});
  } else {
    emulator::release(begin);
  }
}

SINTER_DECL std::shared_ptr<Storage> allocateNow(Device device, std::size_t bytes, Location where) {
  std::shared_ptr<Storage> storage = storages::withoutMemory(device, bytes);
  if (device.isEmulator()) {
    storage->begin = storages::allocateOnHost(*storage, where);
    return storage;
  }
  storages::transfer(device, "allocate memory", where, [&](CUstream stream) {
    storage->begin = storages::allocateOnGpu(*storage, {stream, 0}, where);
    return CUDA_SUCCESS;
  });
  return storage;
}

SINTER_DECL std::shared_ptr<Storage> allocateInOrder(StreamScope& scope, std::size_t bytes,
                                                     Location where) {
  const Device device = scope.device();
  if (device.isEmulator() || scope.capture() != nullptr) {
    // An allocation node would restrict how the graph can be cloned and launched.
    std::shared_ptr<Storage> storage = allocateNow(device, bytes, where);
    if (scope.capture() != nullptr) scope.capture()->keep(storage);
    return storage;
  }
  const storages::Order order = {scope.stream().handle(),
                                 scope.onDefaultStream() ? defaultLane : scope.lane().bit};
  std::shared_ptr<Storage> storage = storages::withoutMemory(device, bytes);
  // Until the stream gets here the memory is not this storage's, so readers wait as for a write.
  storage->users = order.lane;
  storage->writers = order.lane;
  storage->begin = storages::allocateOnGpu(*storage, order, where);
  return storage;
}

SINTER_DECL void freeRetired(Device device) {
  Gpu* gpu = gpuOf(device);
  if (gpu == nullptr) return;
  const DeviceScope scope(device);
  const cuda::RelaxedCapture relaxed;
  storages::freeRetired(*gpu, {gpu->frees, 0});
}

SINTER_DECL void copyToDevice(Device device, void* to, const void* from, std::size_t bytes,
                              Location where) {
  if (device.isEmulator()) {
    std::memcpy(to, from, bytes);
    emulator::markWritten(to, bytes);
    return;
  }
  storages::transfer(device, "copy to the GPU", where, [&](CUstream stream) {
    return cuda::driver().memcpyHtoDAsync(deviceAddress(to), from, bytes, stream);
  });
}

SINTER_DECL void copyToHost(Device device, void* to, const void* from, std::size_t bytes,
                            Location where) {
  if (device.isEmulator()) {
    std::memcpy(to, from, bytes);
    return;
  }
  storages::transfer(device, "copy from the GPU", where, [&](CUstream stream) {
    return cuda::driver().memcpyDtoHAsync(to, deviceAddress(from), bytes, stream);
  });
}

SINTER_DECL void clearNow(Device device, void* begin, std::size_t bytes, Location where) {
  if (device.isEmulator()) {
    std::memset(begin, 0, bytes);
    emulator::markWritten(begin, bytes);
    return;
  }
  storages::transfer(device, "clear memory", where, [&](CUstream stream) {
    return cuda::driver().memsetD8Async(deviceAddress(begin), 0, bytes, stream);
  });
}

SINTER_DECL void waitForWrites(Device device, const Storage* storage, Location where) {
  Gpu* gpu = gpuOf(device);
  if (gpu == nullptr) return;
  const DeviceScope scope(device);
  {
    // Nothing records which stream wrote borrowed memory, or launched a graph.
    const std::lock_guard lock(gpu->waitingForBorrowed);
    if (gpu->borrowedWrite.exchange(false) || storage == nullptr || storage->writtenByGraph) {
      waitForContext(*gpu, where);
      return;
    }
  }
  waitForLanes(*gpu, storage->writers | (defaultStreamUsable() ? defaultLane : 0), where);
}

}  // namespace sinter::detail
