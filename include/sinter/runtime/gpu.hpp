// What sinter keeps for each GPU. This header is heavy: include it from .ipp files only.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_set>
#include <utility>
#include <vector>

#include "sinter/cuda/driver.hpp"
#include "sinter/runtime/allocator.hpp"
#include "sinter/runtime/storage.hpp"

namespace sinter::detail {

struct KernelImage;

/// What Scratch hands out.
struct Workspace {
  std::shared_ptr<Storage> work, zeroed;
};

/// Stands for a stream, whose handle is unsafe to keep: the user may destroy it after any call.
///
/// Lane 0 is the default stream. The others go to streams as they appear, and when none is left a
/// new stream takes over the one unused for longest, after waiting on its event. So a lane's work
/// stays in one order, and its latest event follows all of it.
struct alignas(64) Lane {
  static constexpr unsigned long long noStream = ~0ULL;

  LaneSet bit = 0;
  /// Recorded after each call that uses the lane. For lane 0, only when needed.
  CUevent event = nullptr;
  std::mutex mutex;
  /// A call holds the lane, and may have queued work that the event does not follow yet.
  std::atomic<bool> open = false;
  std::atomic<unsigned long long> streamId = noStream;
  std::atomic<std::uint64_t> lastUse = 0;
  Workspace workspace;
};
inline constexpr int laneCount = 32;
inline constexpr LaneSet defaultLane = 1;

/// What one captured graph needs. The graph and its instantiations own it.
struct Capture {
  void keep(std::shared_ptr<const void> thing) {
    const std::lock_guard lock(mutex);
    kept.insert(std::move(thing));
  }

  std::recursive_mutex mutex;
  std::unordered_set<std::shared_ptr<const void>> kept;
  /// One for each stream, since streams become branches of the graph that run side by side.
  /// CU_STREAM_PER_THREAD names another stream on each thread, so its key holds the thread too.
  std::map<std::pair<CUstream, std::thread::id>, Workspace> workspaces;
};

struct RetiredMemory {
  std::byte* begin;
  std::size_t bytes;
  LaneSet users;
  std::shared_ptr<const Allocator> source;  // null for sinter's pool
};

/// The caller's allocator, if there is one.
class AllocatorChoice {
 public:
  std::shared_ptr<const Allocator> get() {
    if (!chosen_) return nullptr;
    const std::lock_guard lock(mutex_);
    return allocator_;
  }
  void set(std::shared_ptr<const Allocator> allocator) {
    const std::lock_guard lock(mutex_);
    allocator_.swap(allocator);
    chosen_ = allocator_ != nullptr;
  }

 private:
  std::atomic<bool> chosen_ = false;
  std::mutex mutex_;
  std::shared_ptr<const Allocator> allocator_;
};
AllocatorChoice& allocatorChoice(Device device);

struct RetiredModule {
  CUmodule handle;
  std::shared_ptr<const KernelImage> image;  // null if it may hold state, and so cannot serve again
};

/// Made on first use and never destroyed.
struct Gpu {
  std::string name;
  int ordinal = 0;
  Target target;
  CUcontext context = nullptr;
  CUmemoryPool pool = nullptr;
  AllocatorChoice allocator;
  CUstream transfers = nullptr;  // the host waits on it, so it never waits on the user's work
  CUstream frees = nullptr;
  /// Mapped on first use, which takes over a millisecond.
  std::atomic<unsigned*> faultOnHost = nullptr, faultOnDevice = nullptr;
  std::mutex mappingFault;

  std::array<Lane, laneCount> lanes;
  std::mutex assigningLanes;
  std::atomic<std::uint64_t> lanesAssigned = 0;

  /// Borrowed memory, which may be a tensor's, has been written on a stream of the user's.
  std::atomic<bool> borrowedWrite = false;
  std::mutex waitingForBorrowed;

  /// Guards the rest. The driver's own threads take it, so no CUDA call is made under it.
  std::mutex records;
  std::vector<RetiredMemory> retiredMemory;
  std::vector<RetiredModule> retiredModules;
  std::map<cuuint64_t, std::weak_ptr<Capture>> captures;
};

Gpu& openGpu(int ordinal, Location where);

/// faultWord, as the host addresses it.
unsigned* faultWordOnHost(Device device);

/// From the memory's clock and width.
double peakBytesPerSecond(const Gpu& gpu);

// The rest need the GPU's context to be current.

void mapFaultWord(Gpu& gpu);

/// Locks and returns the lane of a stream that is neither the default nor being captured.
Lane& openLane(Gpu& gpu, CUstream stream);
void closeLane(Lane& lane, CUstream stream) noexcept;

/// Retires the larger workspaces of streams whose work has ended.
void dropIdleScratch(Gpu& gpu, std::size_t keptBytes, LaneSet spared);

/// False while a blocking stream is being captured, which any use of it would spoil.
bool defaultStreamUsable();
/// Waits on the host for the calls that have ended on these lanes.
void waitForLanes(Gpu& gpu, LaneSet chosen, Location where);
/// Waits for every stream, and unloads retired modules. Spoils any capture in progress.
void waitForContext(Gpu& gpu, Location where);

/// Null unless `stream` is being captured.
std::shared_ptr<Capture> captureOf(Gpu& gpu, CUstream stream);

inline CUdeviceptr deviceAddress(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}
template <class T>
T* fromDeviceAddress(CUdeviceptr address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace sinter::detail
