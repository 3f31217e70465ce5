#pragma once

#include <array>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sinter/emulator/fiber.hpp"
#include "sinter/emulator/ordering.hpp"
#include "sinter/emulator/shadow.hpp"
#include "sinter/emulator/shared_object.hpp"
#include "sinter/emulator/tiles.hpp"
#include "sinter/kernel/launch.hpp"

namespace sinter::detail::emulator {

using Address = std::uintptr_t;

struct Index3 {
  unsigned x = 0, y = 0, z = 0;
};

/// What a built kernel exports. The host text declares the same layout.
struct Descriptor {
  struct Indices {
    Index3 threadIdx, blockIdx, blockDim, gridDim;
  };
  void (*run)(void** arguments);
  Indices* indices;
  std::byte* dynamicShared;
  long maxThreads;
};

struct SharedVariable {
  const char* name;
  std::byte* begin;
  std::size_t bytes;
};

/// A kernel in the host's memory.
struct Image {
  std::string name, source;
  Descriptor descriptor = {};
  std::vector<SharedObject::Segment> segments;
  std::vector<SharedVariable> sharedVariables;  // those outside functions
  bool hasGlobalVariables = false;
};

/// The kind of an access. The twins spell out the last four as numbers.
enum AccessFlags : unsigned {
  Reads = 0,
  Writes = 1,
  Atomic = 2,
  Acquires = 4,
  Releases = 8,
  MaySpin = 16,
  MayBeUnwritten = 32,
};

enum class WarpOperation : std::uint8_t { Shuffle, Ballot, Sync, Multiply, Matrices };

/// One launch. Only one thread runs at a time, until it has to wait for another. The blocks that
/// may wait for each other form a wave, and take turns at the one copy of the shared variables.
class Machine {
 public:
  Machine(const Image& image, const LaunchConfig& launch, void** arguments,
          const MemoryMap& memory);
  /// Throws DeviceError at the first fault.
  void run();

  /// The machine that this host thread is running, if any.
  static inline thread_local Machine* running = nullptr;

  // The rest is called on a fiber, for the running thread, and may throw DeviceError. No object
  // with a destructor may live across a wait, since a fault abandons the waiting fibers.

  // machine_threads.ipp
  void enterKernel() { inKernel_ = true; }
  [[noreturn]] void fault(std::string_view what) const;
  /// That line of the source, to follow a message.
  std::string quoteLine(unsigned line) const;
  /// Keeps the exception being handled for `run` to throw.
  void keepException() { failure_ = std::current_exception(); }
  [[noreturn]] SINTER_FIBER_END void abandon() { stack_.finish(); }

  // machine_memory.ipp
  void access(const void* pointer, std::size_t bytes, unsigned flags);
  void requireAligned(const void* pointer, std::size_t alignment) const;
  void declareShared(const SharedVariable& variable);
  /// Poisons a local array, and forbids the bytes that follow it.
  void declareLocal(const char* name, std::byte* begin, std::size_t bytes);
  /// The address within the block's shared memory.
  unsigned sharedAddress(const void* pointer);

  // machine_sync.ipp
  /// Returns how many of the block's threads voted true.
  int barrier(int line, bool vote);
  std::uint64_t meetWarp(WarpOperation operation, unsigned mask, std::uint64_t value,
                         unsigned sourceLane);
  unsigned lane() const { return thread_->number % warpSize; }
  void namedBarrier(unsigned id, unsigned threads, bool waits);
  void setRegisters(int count);
  void fence();
  void fenceProxy() { thread_->proxyFence = endStretch().own; }
  void beforeAtomicRead(const void* pointer, std::size_t bytes, unsigned flags);
  void atomicWrite(void* to, const void* from, std::size_t bytes, unsigned flags);
  void beforeVolatile(const void* pointer, std::size_t bytes, bool writes);
  void arriveInCluster(bool releases);
  void waitForCluster();
  unsigned rankInCluster() const { return block_->number % clusterSize(); }
  unsigned clusterSize() const { return static_cast<unsigned>(launch_.clusterSize); }

  // machine_copies.ipp
  /// Zeros follow the first `bytesRead`.
  void copyAsync(std::byte* to, const std::byte* from, std::size_t bytes, std::size_t bytesRead);
  void commitCopies() { ++thread_->committedGroups; }
  void waitForCopies(unsigned pendingGroups);
  void initMbarrier(const void* pointer, unsigned arrivals);
  void invalidateMbarrier(const void* pointer);
  void arriveAtMbarrier(const void* pointer, unsigned expectedBytes);
  void arriveAfterCopies(const void* pointer);
  void arriveAtPeer(const void* pointer, unsigned rank);
  void waitForMbarrier(const void* pointer, unsigned parity);
  void copyBulk(std::byte* to, const std::byte* from, std::size_t bytes, const void* mbarrier);
  /// Lands at once if `mbarrier` is null.
  void storeToPeer(std::byte* to, unsigned rank, unsigned word, const void* mbarrier);

  // machine_tiles.ipp
  void loadTile(std::byte* to, const void* map, const void* mbarrier, const TileRequest* request);
  void storeTile(const void* map, const std::byte* from, const TileRequest* request, bool adds);
  void storeBulk(std::byte* to, const std::byte* from, std::size_t bytes, bool adds);
  void commitStores() { ++thread_->committedStores; }
  void waitForStores(unsigned pendingGroups, bool untilWritten);

  // machine_products.ipp
  void multiplyInWarp(float* d, const unsigned* a, const unsigned* b, DataType type);
  void multiplyDoubles(double* d, const double* a, const double* b);
  /// `form` is 1 if they are transposed, plus MayBeUnwritten.
  void loadMatrices(unsigned* to, const void* row, unsigned count, unsigned form);
  void storeMatrices(void* row, const unsigned* from, unsigned count, bool transposed);
  /// `fragment` is null if A lies in shared memory.
  void startWgmma(float* d, const unsigned* fragment, const WgmmaRequest* request);
  void commitWgmma() { ++thread_->committedWgmmas; }
  void waitForWgmma(unsigned pendingGroups);

 private:
  static constexpr unsigned warpSize = 32;
  static constexpr std::size_t bulkUnit = 16;
  /// The shared address of the first shared byte. Swizzles repeat after as many bytes.
  static constexpr unsigned sharedWindow = 1024;

  enum class State : std::uint8_t {
    New,
    Ready,
    Barrier,
    Warp,
    Mbarrier,
    Cluster,
    Spinning,
    NamedBarrier,
    Warpgroup,
    Registers,
    Done
  };

  /// An asynchronous copy that has not landed.
  struct Copy {
    std::byte* to = nullptr;
    const std::byte* from = nullptr;  // null if the data is `box`, or else `word`
    std::size_t bytes = 0;
    std::size_t zeros = 0;  // the last bytes, which have no source
    unsigned word = 0;
    unsigned group = 0;
    std::shared_ptr<const std::vector<std::byte>> box = {};
  };

  /// An asynchronous store to global memory that has not landed.
  struct Store {
    std::vector<TileRun> runs;
    std::vector<std::byte> box;
    std::optional<DataType> sumType;  // if it adds
    Tick reading;
    unsigned group;
  };

  /// A wgmma that not all of its threads have waited for.
  struct Wgmma {
    WgmmaRequest request;
    std::vector<float> a, b;  // by row then K, and by K then column
    Tick reading;
    std::array<unsigned, 4> started = {};  // lanes of each warp
    unsigned finished = 0;
    std::uint32_t version = 0;  // of its warpgroup's channel, when it ended

    bool allStarted() const {
      return started == std::array{warpSize, warpSize, warpSize, warpSize};
    }
  };

  struct Warpgroup {
    std::deque<Wgmma> running;
    std::size_t retired = 0;
    Channel* channel = nullptr;  // through which `actor` ends their reads
    Actor actor;
  };

  /// One thread's part in a Wgmma.
  struct WgmmaShare {
    float* registers;
    unsigned group;
  };

  /// Registers that hold NaNs until their last wgmma has been waited for.
  struct Accumulator {
    float* registers;
    std::vector<float> sums;
    int unfinished;
  };

  /// The stretches that a release publishes: a thread's own, and those of its whole block.
  struct Horizon {
    Tick own = 0, block = 0;
  };

  struct Thread {
    std::uint32_t number = 0;
    Index3 index;
    State state = State::New;
    Fiber fiber;
    Tick tick = 0;  // 0 until the first access of a stretch
    Horizon fenced;
    Knowledge knowledge;          // since the block's last barrier
    std::vector<Tick> laneTicks;  // likewise, from __syncwarp
    bool hasExtras = false;       // whether those two or the following lists may hold anything
    std::vector<Copy> copies;
    std::vector<Store> stores;
    std::vector<WgmmaShare> wgmmas;
    std::vector<Accumulator> accumulators;
    unsigned committedGroups = 0, committedStores = 0, committedWgmmas = 0;
    std::size_t startedWgmmas = 0;
    Tick proxyFence = 0;     // its stretches before this one are fenced
    int extraRegisters = 0;  // over those that it started with
    std::array<const void*, 4> polled = {};
    int clusterPhase = -1;  // at which it arrived, until it has waited
    // What it brought to a meeting of its warp, and takes from it.
    WarpOperation operation = WarpOperation::Sync;
    unsigned mask = 0, sourceLane = 0;
    std::uint64_t value = 0, result = 0;
    std::array<unsigned, 6> given = {};
    std::array<std::byte, 32> taken = {};
  };

  struct Warp {
    unsigned alive = 0, waiting = 0;
    unsigned lastMeeting = 0;   // its lanes
    unsigned barrierPhase = 0;  // at which it last arrived at a named barrier
  };

  struct NamedBarrier {
    Channel* channel = nullptr;
    unsigned threads = 0, arrived = 0, phase = 0;
    std::uint32_t version = 0;
  };

  struct Mbarrier {
    Channel* channel = nullptr;
    unsigned arrivals = 0, missingArrivals = 0, phase = 0;
    std::int64_t missingBytes = 0;
    std::uint32_t version = 0;  // of the channel, when the last phase ended
    std::vector<Copy> copies = {};
  };

  struct Cluster {
    Channel* channel = nullptr;
    std::size_t arrived = 0;
    int phase = 0;
    std::uint32_t version = 0;
  };

  struct Block {
    std::uint32_t number = 0;
    Index3 index;
    std::vector<Thread> threads;
    std::array<Warp, warpSize> warps = {};
    std::vector<Thread*> ready, parked;  // parked threads test their condition again
    bool stirred = false;                // whether such a condition may have changed
    std::size_t exited = 0, atBarrier = 0;
    int barrierLine = 0, votes = 0, lastVotes = 0;
    Tick barrierTick = 0;
    Knowledge knowledge, arriving;  // at its last barrier, and at the next
    Shadow shadow;
    std::vector<std::byte> savedShared;
    std::map<const void*, Mbarrier> mbarriers;
    std::map<unsigned, NamedBarrier> namedBarriers;
    std::vector<Warpgroup> warpgroups;
    int spareRegisters = 0;
    bool peersStarted = false;
    std::vector<Tick> peerStores;  // not yet known to come before its end
  };

  /// A named range that may be accessed.
  struct Region {
    std::string name;
    Address begin = 0, end = 0;
    bool writable = true, shared = false;
    Address origin = 0;                // offsets into the shadow count from here
    Shadow* shadow = nullptr;          // global memory that the launch can change
    unsigned char* written = nullptr;  // from `begin`
  };

  /// Shared memory that blocks swap in and out.
  struct SharedArea {
    std::byte* begin;
    std::size_t bytes, offset;
  };

  struct LocalArray {
    const char* name;
    const std::byte* begin;
    std::size_t bytes;
  };

  // machine_threads.ipp
  static void threadBody();
  void exitThread();
  void resetBlock(Block& block, std::uint32_t number);
  void runWave();
  bool runBlock(Block& block);
  void suspend(State state);
  void park(State state);
  void wake(Thread& thread);
  [[noreturn]] void reportDeadlock();
  std::string describe(Actor actor) const;

  // machine_memory.ipp
  void mapGlobal(const MemoryMap& memory);
  void mapShared(const MemoryMap& memory);
  const Region* regionOf(Address address, std::size_t bytes, bool writes);
  const Region& requireRegion(const void* pointer, std::size_t bytes, bool writes, bool shared);
  bool isLocal(const void* pointer) const;
  void checkLocal(std::size_t depth, std::size_t bytes, unsigned flags) const;
  [[noreturn]] void reportStray(Address address, std::size_t bytes, bool writes) const;
  std::string place(Address address) const;
  void track(Block& owner, const Region& region, Address address, std::size_t bytes,
             unsigned flags);
  void checkCell(Cell& cell, Stamp stamp, const Region& region, Address address, unsigned flags);
  /// Like a read that lasts until `readEnds_` has an entry for `reading`.
  void readAsynchronously(const std::byte* pointer, std::size_t bytes, Tick reading);
  void requireOrdered(Stamp earlier, const char* verb, Address address, unsigned flags) const;
  void stampShared(Block& owner, const void* pointer, std::size_t bytes, Stamp stamp);
  const std::byte* sharedPointer(unsigned address) const;
  void makeResident(Block& block);
  std::byte* sharedBytesOf(Block& block, std::byte* pointer);

  // machine_sync.ipp
  Tick now() const { return static_cast<Tick>(actors_.size()); }
  Tick beginStretch(Actor actor);
  Tick currentTick();
  bool happenedBefore(Tick tick) const;
  Channel* newChannel() { return &channels_.emplace_back(channels_.size()); }
  Channel*& channelAt(const void* pointer);
  Horizon endStretch();
  void releaseTo(Channel& channel, Horizon horizon);
  void acquireFrom(const Channel& channel, std::uint32_t version);
  void completeBarrier();
  void tryWarpMeeting(Thread* lanes, Warp& warp, const Thread& member);
  /// Meets the whole warp, whose lanes must give the same `form`. True in the lane that goes on
  /// first.
  bool convene(WarpOperation operation, unsigned form);
  void orderLanes(Thread* lanes, unsigned members);
  void poll(const void* pointer);
  std::size_t placeInWave() const { return static_cast<std::size_t>(block_ - wave_.data()); }
  std::span<Block> peers() {
    return std::span(wave_).subspan(placeInWave() - rankInCluster(), clusterSize());
  }

  // machine_copies.ipp
  void beginCopy(Block& owner, const Copy& copy, std::size_t alignment);
  void land(const Copy& copy, Tick tick);
  Mbarrier& mbarrierOf(Block& owner, const void* pointer);
  void arrive(Block& owner, const void* pointer, unsigned expectedBytes);
  void tryEndPhase(Block& owner, Mbarrier& mbarrier);
  void requireBulk(std::size_t bytes) const;
  Block& livePeer(unsigned rank);
  void checkExit();

  // machine_tiles.ipp
  TensorMapLayout layoutFor(const void* map, const TileRequest& request);
  void beginStore(const std::byte* from, std::size_t bytes, std::vector<TileRun> runs,
                  unsigned swizzleBytes, std::optional<DataType> sumType);
  void landStore(const Store& store);
  void finishStores();

  // machine_products.ipp
  Shadow::Run accessMatrixRow(const void* row, unsigned flags);
  void exchangeMatrices(unsigned count, bool transposed, bool loads);
  Warpgroup& warpgroup();
  void readOperand(const Wgmma& wgmma, bool isA, unsigned firstRow, unsigned rows, float* to);
  void withholdSums(float* d, std::size_t count);
  void takeSums(const Wgmma& wgmma, float* d);

  const Image& image_;
  LaunchConfig launch_;
  void** arguments_;
  FiberStack& stack_;
  Address stackTop_;
  std::exception_ptr failure_;

  std::vector<Block> wave_;
  std::vector<Cluster> clusters_;
  Block* block_ = nullptr;
  Block* resident_ = nullptr;
  Thread* thread_ = nullptr;
  bool inKernel_ = false;  // rather than copying its arguments
  std::uint64_t progress_ = 0, polls_ = 0;

  std::vector<Region> regions_;
  std::size_t lastRegion_ = 0;
  std::deque<Shadow> globalShadows_;
  std::vector<SharedArea> sharedAreas_;
  std::size_t sharedSpace_ = 0;
  std::vector<LocalArray> localArrays_;
  std::vector<std::uint32_t> localGaps_;  // by depth in the stack: 1 + the array before, or 0

  std::vector<Actor> actors_ = {Actor{}};    // by tick
  std::unordered_map<Tick, Tick> readEnds_;  // the stretch that waited for each asynchronous read
  std::deque<Channel> channels_;
  std::map<std::pair<std::uint32_t, const void*>, Channel*> atomicChannels_;
};

}  // namespace sinter::detail::emulator
