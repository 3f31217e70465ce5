// Each rank posts a copy of what it sends, so none ever reads the memory of one that has left.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <map>
#include <tuple>

#include "sinter/distributed/transport.hpp"
#include "sinter/emulator/program.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::sharded {
namespace emulated_ranks {

struct Parcel {
  Transfer transfer;
  std::vector<std::byte> bytes;
};
/// One collective's parcels, by place along the line.
using Meeting = std::map<int, Parcel>;

struct World {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<Line, int>, std::shared_ptr<Meeting>> incomplete;  // by line and first rank
  std::vector<bool> left;
};

SINTER_DECL Number combine(Combination combination, Number a, Number b) {
  if (combination == Combination::Max) return std::max(a.integer, b.integer);
  if (combination == Combination::Min) return std::min(a.integer, b.integer);
  if (a.floating) return a.real + b.real;
  return static_cast<std::uint64_t>(a.integer) + static_cast<std::uint64_t>(b.integer);
}

SINTER_DECL void deliver(const Meeting& meeting, int place, const Transfer& transfer) {
  const int ranks = length(meeting);
  const int width = sizeOf(transfer.dtype);
  const std::int64_t bytes = transfer.count * width;
  const bool scatters = transfer.kind == CollectiveKind::ReduceScatter;
  const std::int64_t share = scatters ? bytes / ranks : bytes;
  auto* const to = static_cast<std::byte*>(transfer.to);
  emulator::markWritten(to, transfer.kind == CollectiveKind::AllGather ? bytes * ranks : share);
  if (transfer.kind == CollectiveKind::AllGather) {
    for (const auto& [from, parcel] : meeting) std::ranges::copy(parcel.bytes, to + from * bytes);
  } else if (transfer.kind == CollectiveKind::SendToNext) {
    std::ranges::copy(meeting.at((place + ranks - 1) % ranks).bytes, to);
  } else if (transfer.kind == CollectiveKind::SendToPrevious) {
    std::ranges::copy(meeting.at((place + 1) % ranks).bytes, to);
  } else {
    for (const auto& [from, parcel] : meeting) {
      const std::byte* const part = parcel.bytes.data() + (scatters ? place * share : 0);
      for (std::int64_t at = 0; at < share; at += width) {
        Number value = loadNumber(part + at, transfer.dtype);
        if (from > 0) {
          value = combine(transfer.combination, loadNumber(to + at, transfer.dtype), value);
        }
        storeNumber(to + at, transfer.dtype, value);
      }
    }
  }
}

class EmulatedTransport final : public Transport {
 public:
  EmulatedTransport(std::shared_ptr<World> world, int rank, Communicator::Timeout timeout)
      : Transport(Device::emulator(), rank, length(world->left), timeout),
        world_(std::move(world)) {}
  ~EmulatedTransport() override { abandon(); }

  void run(Line line, std::span<const Transfer> transfers, Stream /*stream*/,
           Location where) override {
    const auto form = [](const Transfer& it) {
      return std::tie(it.kind, it.combination, it.dtype, it.count);
    };
    for (const Transfer& transfer : transfers) {
      const std::shared_ptr<const Meeting> meeting = meet(line, transfer, where);
      for (const auto& [place, parcel] : *meeting) {
        if (form(parcel.transfer) == form(transfer)) continue;
        giveUp(concat("rank ", line.firstOf(rank) + place * line.stride,
                      " is in a collective of another kind or size"),
               where);
      }
      deliver(*meeting, line.placeOf(rank), transfer);
    }
  }

 private:
  std::shared_ptr<const Meeting> meet(Line line, const Transfer& transfer, Location where) {
    const auto* const from = static_cast<const std::byte*>(transfer.from);
    Parcel parcel = {transfer, {from, from + transfer.count * sizeOf(transfer.dtype)}};
    const int first = line.firstOf(rank);
    std::unique_lock lock(world_->mutex);
    const auto entry =
        world_->incomplete.try_emplace({line, first}, std::make_shared<Meeting>()).first;
    const std::shared_ptr<Meeting> meeting = entry->second;
    meeting->emplace(line.placeOf(rank), std::move(parcel));
    if (length(*meeting) == line.size) {
      world_->incomplete.erase(entry);
      world_->changed.notify_all();
    }
    const auto missing = [&](bool forGood) {
      for (int place = 0; place < line.size; ++place) {
        const int other = first + place * line.stride;
        if (!meeting->contains(place) && (!forGood || world_->left[other])) return other;
      }
      return -1;
    };
    world_->changed.wait_until(lock, deadline(),
                               [&] { return missing(false) < 0 || missing(true) >= 0; });
    if (missing(false) < 0) return meeting;
    const std::string cause = missing(true) >= 0 ? concat("rank ", missing(true), " has left")
                                                 : concat("rank ", missing(false),
                                                          " did not come to a collective within ",
                                                          timeout.count(), " ms");
    lock.unlock();
    giveUp(cause, where);
  }

  void abandon() override {
    const std::lock_guard lock(world_->mutex);
    world_->left[rank] = true;
    world_->changed.notify_all();
  }

  std::shared_ptr<World> world_;
};

}  // namespace emulated_ranks

SINTER_DECL std::vector<std::shared_ptr<Transport>> emulatedTransports(
    int size, Communicator::Timeout timeout) {
  const auto world = std::make_shared<emulated_ranks::World>();
  world->left.resize(size);
  std::vector<std::shared_ptr<Transport>> transports;
  for (int rank = 0; rank < size; ++rank) {
    transports.push_back(std::make_shared<emulated_ranks::EmulatedTransport>(world, rank, timeout));
  }
  return transports;
}

}  // namespace sinter::detail::sharded
