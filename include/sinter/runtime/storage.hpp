#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "sinter/runtime/scope.hpp"

namespace sinter {
struct Allocator;
class Tensor;
}  // namespace sinter

namespace sinter::detail {

/// A set of a GPU's lanes, one bit each.
using LaneSet = std::uint32_t;

/// Memory that sinter allocated, aligned to 256 bytes.
///
/// The destructor makes no CUDA call, so it is safe during a capture, in a graph's destructor and
/// at exit. It retires the memory, and the next allocation on the device reuses or frees it.
struct Storage {
  explicit Storage(Device device) : device(device) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  Device device;
  std::byte* begin = nullptr;
  std::size_t bytes = 0;
  std::shared_ptr<const Allocator> source;  // null unless the caller's allocator made it
  std::atomic<LaneSet> users = 0, writers = 0;
  std::atomic<bool> writtenByGraph = false;
};

/// Usable at once, on any stream. Safe during a capture.
std::shared_ptr<Storage> allocateNow(Device device, std::size_t bytes, Location where = {});
/// Usable in the order of the scope's stream. Under capture, the graph shares it.
std::shared_ptr<Storage> allocateInOrder(StreamScope& scope, std::size_t bytes,
                                         Location where = {});

/// noteUse, within a scope on the tensor's device.
void noteUseIn(StreamScope& scope, const Tensor& tensor, bool written);

/// Frees all retired memory, each block after the work that used it.
void freeRetired(Device device);

// Each of these is complete when it returns, and waits for no other work.
void copyToDevice(Device device, void* to, const void* from, std::size_t bytes, Location where);
void copyToHost(Device device, void* to, const void* from, std::size_t bytes, Location where);
void clearNow(Device device, void* begin, std::size_t bytes, Location where = {});

/// Waits until sinter's writes to `storage`, which is null for borrowed memory, are done.
void waitForWrites(Device device, const Storage* storage, Location where);

}  // namespace sinter::detail
