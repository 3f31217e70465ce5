#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <vector>

#include "sinter/runtime/device.hpp"

struct ncclComm;

namespace sinter {

namespace detail::sharded {
class Transport;
}

/// One rank's link to the others. A copy is another handle.
///
/// No wait for another rank lasts longer than the timeout: it ends in a DeviceError, as does every
/// later use of the communicator.
class Communicator {
 public:
  /// The bytes of an ncclUniqueId.
  using Id = std::array<char, 128>;
  using Timeout = std::chrono::milliseconds;
  static constexpr Timeout defaultTimeout = std::chrono::minutes(2);

  /// One rank makes it, and hands it to the others by any means.
  static Id makeId(Location where = Location::current());
  /// Waits until all `size` ranks have joined, each from a process with a GPU of its own.
  static Communicator join(Device device, const Id& id, int rank, int size,
                           Timeout timeout = defaultTimeout, Location where = Location::current());
  /// Borrows an ncclComm_t, which must outlive it. After a DeviceError, aborting that is left to
  /// the caller. If it is a blocking one, the timeout applies only to `synchronize`.
  static Communicator adopt(Device device, ::ncclComm* communicator,
                            Timeout timeout = defaultTimeout, Location where = Location::current());
  /// All the ranks of a group on the emulator, each for a thread of its own.
  static std::vector<Communicator> emulate(int size, Timeout timeout = defaultTimeout,
                                           Location where = Location::current());

  int rank() const;
  int size() const;
  Device device() const;

  /// Device::synchronize for one stream, within the timeout. Call it before anything else that
  /// waits for a sharded call, such as toHost: those would wait for a dead rank for ever.
  void synchronize(Stream stream = {}, Location where = Location::current()) const;

 private:
  friend class ShardedExecutable;
  explicit Communicator(std::shared_ptr<detail::sharded::Transport> transport);
  detail::sharded::Transport& transport(Location where = {}) const;

  std::shared_ptr<detail::sharded::Transport> transport_;
};

}  // namespace sinter
