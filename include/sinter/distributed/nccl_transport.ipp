// Communicators made here do not block, so that every wait is a poll under a deadline.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <thread>

#include "sinter/cuda/driver.hpp"
#include "sinter/cuda/nccl.hpp"
#include "sinter/distributed/transport.hpp"
#include "sinter/runtime/scope.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::sharded {
namespace nccl_ranks {

using cuda::Nccl;

SINTER_DECL Nccl::Type typeOf(DataType type) {
  if (type == DataType::BFloat16) return Nccl::BFloat;
  if (type == DataType::Float16) return Nccl::Half;
  if (isFloating(type)) return type == DataType::Float32 ? Nccl::Float : Nccl::Double;
  return type == DataType::Int32 ? Nccl::Int32 : Nccl::Int64;
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(Device device, int rank, int size, Communicator::Timeout timeout, Location where)
      : Transport(device, rank, size, timeout), nccl_(cuda::nccl(where)) {}

  ~NcclTransport() override {
    try {
      const DeviceScope scope(device);
      for (auto& [line, communicator] : lines_) {
        if (communicator == nullptr || communicator == borrowed_) continue;
        finish(nccl_.finalize(communicator), "closing", {});
        nccl_.destroy(std::exchange(communicator, nullptr));
      }
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): what was left is aborted
    }
  }

  void join(const Communicator::Id& id, Location where) {
    const DeviceScope scope(device);
    Nccl::Config config;
    finish(nccl_.initRank(&all(), size, {id}, rank, &config), "joining the other ranks", where);
  }

  void adopt(::ncclComm* communicator, Location where) {
    int ordinal = 0;
    if (nccl_.count(communicator, &size) != Nccl::Success ||
        nccl_.userRank(communicator, &rank) != Nccl::Success ||
        nccl_.cudaDevice(communicator, &ordinal) != Nccl::Success) {
      fail<DeviceError>(where, "NCCL does not accept the ncclComm_t",
                        "let it finish joining first");
    }
    if (Device::cuda(ordinal, where) != device) {
      fail<ArgumentError>(
          where, concat("the ncclComm_t is for cuda:", ordinal, ", not for ", device.name()));
    }
    all() = borrowed_ = communicator;
  }

  void open(Line line, Location where) override {
    if (lines_.contains(line)) return;
    const DeviceScope scope(device);
    // NCCL sets it later, from a thread of its own.
    const std::atomic_ref made(lines_[line]);
    constexpr std::string_view action = "dividing the ranks into groups";
    check(nccl_.split(all(), line.firstOf(rank), rank, &lines_[line], nullptr), action, where);
    poll([&] { return made.load() != nullptr; }, action, where);
  }

  void run(Line line, std::span<const Transfer> transfers, Stream stream, Location where) override {
    constexpr std::string_view action = "starting a collective";
    check(nccl_.groupStart(), action, where);
    int status = Nccl::Success;
    for (const Transfer& transfer : transfers) {
      if (isFine(status)) status = queue(line, transfer, stream.handle());
    }
    const int ended = nccl_.groupEnd();
    // Until this is over the work is not in the stream, and no kernel may follow it.
    finish(isFine(status) ? ended : status, action, where);
  }

  void wait(Stream stream, Location where) override {
    static const PFN_cuStreamQuery_v2000 query = cuda::DriverSymbol("cuStreamQuery");
    const DeviceScope scope(device);
    const cuda::RelaxedCapture relaxed;
    poll([&] { return query(stream.handle()) != CUDA_ERROR_NOT_READY; }, "waiting for the stream",
         where);
    cuda::check(query(stream.handle()), "wait for the stream", where);
  }

 private:
  static bool isFine(int status) { return status == Nccl::Success || status == Nccl::InProgress; }
  ::ncclComm*& all() { return lines_[{1, size}]; }

  int queue(Line line, const Transfer& it, ::CUstream_st* stream) const {
    ::ncclComm* const communicator = lines_.at(line);
    const std::size_t bytes = it.count * sizeOf(it.dtype);
    const Nccl::Operation operation = it.combination == Combination::Sum   ? Nccl::Sum
                                      : it.combination == Combination::Max ? Nccl::Max
                                                                           : Nccl::Min;
    if (it.kind == CollectiveKind::AllReduce) {
      return nccl_.allReduce(it.from, it.to, it.count, typeOf(it.dtype), operation, communicator,
                             stream);
    }
    if (it.kind == CollectiveKind::ReduceScatter) {
      return nccl_.reduceScatter(it.from, it.to, it.count / line.size, typeOf(it.dtype), operation,
                                 communicator, stream);
    }
    if (it.kind == CollectiveKind::AllGather) {
      return nccl_.allGather(it.from, it.to, bytes, Nccl::Byte, communicator, stream);
    }
    int to = (line.placeOf(rank) + 1) % line.size;
    int from = (line.placeOf(rank) + line.size - 1) % line.size;
    if (it.kind == CollectiveKind::SendToPrevious) std::swap(to, from);
    const int sent = nccl_.send(it.from, bytes, Nccl::Byte, to, communicator, stream);
    if (!isFine(sent)) return sent;
    return nccl_.receive(it.to, bytes, Nccl::Byte, from, communicator, stream);
  }

  void check(int status, std::string_view action, Location where) {
    if (isFine(status)) return;
    giveUp(concat("NCCL failed while ", action, ": ", nccl_.errorString(status)), where);
  }

  /// Until `isDone`, and until no communicator is busy.
  void poll(const std::function<bool()>& isDone, std::string_view action, Location where) {
    const auto end = deadline();
    const auto spinUntil = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
    while (true) {
      bool done = isDone();
      for (auto& [line, slot] : lines_) {
        ::ncclComm* const communicator = std::atomic_ref(slot).load();
        if (communicator == nullptr) continue;
        int status = Nccl::Success;
        check(nccl_.asyncError(communicator, &status), action, where);
        check(status, action, where);
        done = done && status == Nccl::Success;
      }
      if (done) return;
      const auto now = std::chrono::steady_clock::now();
      if (now > end) giveUp(concat(action, " took more than ", timeout.count(), " ms"), where);
      if (now > spinUntil) std::this_thread::sleep_for(std::chrono::microseconds(50));
      std::this_thread::yield();
    }
  }

  void finish(int status, std::string_view action, Location where) {
    check(status, action, where);
    poll([] { return true; }, action, where);
  }

  void abandon() override {
    // Aborting one may wait for the device, and so for a kernel that only aborting another ends.
    std::vector<std::jthread> aborts;
    for (auto& [line, slot] : lines_) {
      ::ncclComm* const communicator = std::atomic_ref(slot).exchange(nullptr);
      if (communicator == nullptr || communicator == borrowed_) continue;
      aborts.emplace_back([this, communicator] { nccl_.abort(communicator); });
    }
  }

  const Nccl& nccl_;
  std::map<Line, ::ncclComm*> lines_;
  ::ncclComm* borrowed_ = nullptr;
};

}  // namespace nccl_ranks

SINTER_DECL std::shared_ptr<Transport> joinNccl(Device device, const Communicator::Id& id, int rank,
                                                int size, Communicator::Timeout timeout,
                                                Location where) {
  auto transport = std::make_shared<nccl_ranks::NcclTransport>(device, rank, size, timeout, where);
  transport->join(id, where);
  return transport;
}

SINTER_DECL std::shared_ptr<Transport> adoptNccl(Device device, ::ncclComm* communicator,
                                                 Communicator::Timeout timeout, Location where) {
  auto transport = std::make_shared<nccl_ranks::NcclTransport>(device, 0, 1, timeout, where);
  transport->adopt(communicator, where);
  return transport;
}

}  // namespace sinter::detail::sharded
