#pragma once

#include <algorithm>
#include <utility>

#include "sinter/cuda/nccl.hpp"
#include "sinter/distributed/transport.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::sharded {

SINTER_DECL void Transport::checkAlive(Location where) const {
  if (!hasFailed()) return;
  fail<DeviceError>(where, concat("the communicator has failed before: ", failure_),
                    "make a new one on every rank");
}

SINTER_DECL std::chrono::steady_clock::time_point Transport::deadline() const {
  constexpr Communicator::Timeout year = std::chrono::hours(24 * 365);  // More might overflow.
  return std::chrono::steady_clock::now() + std::min(timeout, year);
}

SINTER_DECL void Transport::giveUp(const std::string& cause, Location where) {
  failure_ = concat("rank ", rank, " of ", size, ": ", cause);
  abandon();
  fail<DeviceError>(where, failure_,
                    "check that every rank is alive and makes the same calls in the same order");
}

SINTER_DECL void checkGroup(int rank, int size, Communicator::Timeout timeout, Location where) {
  if (rank < 0 || rank >= size) {
    fail<ArgumentError>(where, concat("a group of ", size, " ranks has no rank ", rank));
  }
  if (size > maxMeshSize) {
    fail<LimitError>(where, concat("a group has at most ", maxMeshSize, " ranks"));
  }
  if (timeout.count() <= 0) fail<ArgumentError>(where, "the timeout is not positive");
}

SINTER_DECL void needGpu(Device device, Location where) {
  if (!device.isEmulator()) return;
  fail<ArgumentError>(where, "NCCL does not run on the emulator", "use Communicator::emulate");
}

}  // namespace detail::sharded

SINTER_DECL Communicator::Communicator(std::shared_ptr<detail::sharded::Transport> transport)
    : transport_(std::move(transport)) {}

SINTER_DECL detail::sharded::Transport& Communicator::transport(Location where) const {
  if (!transport_) {
    detail::fail<ArgumentError>(where, "this Communicator has been moved from",
                                "copy it instead: a copy is only a handle");
  }
  return *transport_;
}

SINTER_DECL Communicator::Id Communicator::makeId(Location where) {
  using namespace detail;
  const cuda::Nccl& nccl = cuda::nccl(where);
  cuda::Nccl::UniqueId id{};
  if (const int status = nccl.getUniqueId(&id); status != cuda::Nccl::Success) {
    fail<DeviceError>(where, concat("NCCL cannot make an id: ", nccl.errorString(status)));
  }
  return id.bytes;
}

SINTER_DECL Communicator Communicator::join(Device device, const Id& id, int rank, int size,
                                            Timeout timeout, Location where) {
  detail::sharded::checkGroup(rank, size, timeout, where);
  detail::sharded::needGpu(device, where);
  return Communicator(detail::sharded::joinNccl(device, id, rank, size, timeout, where));
}

SINTER_DECL Communicator Communicator::adopt(Device device, ::ncclComm* communicator,
                                             Timeout timeout, Location where) {
  if (communicator == nullptr) detail::fail<ArgumentError>(where, "the ncclComm_t is null");
  detail::sharded::checkGroup(0, 1, timeout, where);
  detail::sharded::needGpu(device, where);
  return Communicator(detail::sharded::adoptNccl(device, communicator, timeout, where));
}

SINTER_DECL std::vector<Communicator> Communicator::emulate(int size, Timeout timeout,
                                                            Location where) {
  detail::sharded::checkGroup(0, size, timeout, where);
  std::vector<Communicator> ranks;
  for (auto& transport : detail::sharded::emulatedTransports(size, timeout)) {
    ranks.push_back(Communicator(std::move(transport)));
  }
  return ranks;
}

SINTER_DECL int Communicator::rank() const { return transport().rank; }

SINTER_DECL int Communicator::size() const { return transport().size; }

SINTER_DECL Device Communicator::device() const { return transport().device; }

SINTER_DECL void Communicator::synchronize(Stream stream, Location where) const {
  detail::sharded::Transport& link = transport(where);
  const std::lock_guard lock(link.mutex);
  link.checkAlive(where);
  link.wait(stream, where);
  detail::reportFault(link.device, where);
}

}  // namespace sinter
