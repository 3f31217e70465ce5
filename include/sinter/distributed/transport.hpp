// What carries collectives: NCCL, or host memory between the emulator's threads.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "sinter/distributed/communicator.hpp"
#include "sinter/distributed/local_graph.hpp"

namespace sinter::detail::sharded {

/// The ranks along one mesh axis through some rank: `size` of them, `stride` apart.
struct Line {
  int stride, size;
  bool isForMeetings = false;  // see agreement.hpp

  int placeOf(int rank) const { return rank / stride % size; }
  int firstOf(int rank) const { return rank - placeOf(rank) * stride; }
  auto operator<=>(const Line&) const = default;
};

struct Transfer {
  CollectiveKind kind;
  Combination combination;
  DataType dtype;
  std::int64_t count;  // of the elements at `from`
  const void* from;
  void* to;
};

/// Hold `mutex` for each call, and over all the collectives of one sharded call.
class Transport {
 public:
  Transport(Device device, int rank, int size, Communicator::Timeout timeout)
      : device(device), rank(rank), size(size), timeout(timeout) {}
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// All ranks call it together, before they use `line`.
  virtual void open(Line /*line*/, Location /*where*/) {}
  /// Queues transfers that do not depend on each other.
  virtual void run(Line line, std::span<const Transfer> transfers, Stream stream,
                   Location where) = 0;
  virtual void wait(Stream /*stream*/, Location /*where*/) {}

  /// Throws DeviceError if an earlier call has failed.
  void checkAlive(Location where) const;
  /// Releases what waits for this rank, and throws DeviceError.
  [[noreturn]] void giveUp(const std::string& cause, Location where);
  Line meetingLine() const { return {1, size, true}; }

  Device device;
  int rank, size;
  Communicator::Timeout timeout;
  std::mutex mutex;
  std::int64_t calls = 0;   // that have ended, refused ones too
  bool wasRefused = false;  // whether one of them was, since the ranks last met

 protected:
  std::chrono::steady_clock::time_point deadline() const;
  virtual void abandon() = 0;
  bool hasFailed() const { return !failure_.empty(); }

 private:
  std::string failure_;
};

std::vector<std::shared_ptr<Transport>> emulatedTransports(int size, Communicator::Timeout timeout);
std::shared_ptr<Transport> joinNccl(Device device, const Communicator::Id& id, int rank, int size,
                                    Communicator::Timeout timeout, Location where);
std::shared_ptr<Transport> adoptNccl(Device device, ::ncclComm* communicator,
                                     Communicator::Timeout timeout, Location where);

}  // namespace sinter::detail::sharded
