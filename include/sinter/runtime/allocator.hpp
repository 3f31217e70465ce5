// Where a device's memory comes from.
#pragma once

#include <cstddef>
#include <functional>

#include "sinter/runtime/device.hpp"

namespace sinter {

/// The caller's own source of device memory, ordered by streams as cudaMallocAsync and
/// cudaFreeAsync are. A stream is the call's or one of sinter's own, and is never being captured.
/// Both functions run with the device's context current, on any thread that calls sinter, and must
/// not call sinter.
struct Allocator {
  /// Memory aligned to 256 bytes, for work queued on the stream from now on. If there is none it
  /// returns null or throws std::bad_alloc.
  std::function<void*(std::size_t bytes, Stream)> allocate;
  /// The memory is unused once the work already queued on the stream has ended. Must not throw.
  std::function<void(void* memory, std::size_t bytes, Stream)> release;
};

/// Makes later tensors and workspaces on `device` come from `allocator`, or if that is empty, from
/// sinter's own pool. Memory always returns to where it came from. Calls releaseMemory first.
void setAllocator(Device device, Allocator allocator, Location where = Location::current());

/// Waits for the device, and gives back all memory that no live tensor or graph holds.
void releaseMemory(Device device, Location where = Location::current());

}  // namespace sinter
