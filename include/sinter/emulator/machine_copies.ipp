// Asynchronous copies, mbarriers and stores to other blocks. A copy lands as late as it may.
#pragma once

#include <algorithm>
#include <cstring>

#include "sinter/emulator/machine.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator::machine_copies {

inline constexpr std::size_t mbarrierBytes = 8;
inline constexpr unsigned largestCount = (1U << 20) - 1;

}  // namespace sinter::detail::emulator::machine_copies

namespace sinter::detail::emulator {

SINTER_DECL void Machine::beginCopy(Block& owner, const Copy& copy, std::size_t alignment) {
  requireAligned(copy.to, alignment);
  if (copy.from != nullptr) {
    requireAligned(copy.from, alignment);
    requireRegion(copy.from, copy.bytes - copy.zeros, false, false);
    access(copy.from, copy.bytes - copy.zeros, Reads);
  }
  track(owner, requireRegion(copy.to, copy.bytes, true, true), reinterpret_cast<Address>(copy.to),
        copy.bytes, Writes);
  stampShared(owner, copy.to, copy.bytes, inFlight);
}

SINTER_DECL void Machine::land(const Copy& copy, Tick tick) {
  const void* const data = copy.box ? copy.box->data() : copy.from;
  std::memcpy(copy.to, data != nullptr ? data : &copy.word, copy.bytes - copy.zeros);
  std::memset(copy.to + copy.bytes - copy.zeros, 0, copy.zeros);
  stampShared(*block_, copy.to, copy.bytes, 2 * tick);
}

SINTER_DECL void Machine::copyAsync(std::byte* to, const std::byte* from, std::size_t bytes,
                                    std::size_t bytesRead) {
  if (bytesRead > bytes) fault(concat("a copy of ", bytes, " bytes reads ", bytesRead));
  // Like compute-sanitizer, this takes a prefix for a read of the whole.
  if (bytesRead > 0) requireRegion(from, bytes, false, false);
  const Copy copy = {.to = to,
                     .from = bytesRead > 0 ? from : nullptr,
                     .bytes = bytes,
                     .zeros = bytes - bytesRead,
                     .group = thread_->committedGroups};
  beginCopy(*block_, copy, bytes);
  thread_->copies.push_back(copy);
  thread_->hasExtras = true;
}

SINTER_DECL void Machine::waitForCopies(unsigned pendingGroups) {
  auto& copies = thread_->copies;
  auto next = copies.begin();
  for (; next != copies.end() && thread_->committedGroups - next->group > pendingGroups; ++next) {
    land(*next, currentTick());
  }
  copies.erase(copies.begin(), next);
}

SINTER_DECL void Machine::initMbarrier(const void* pointer, unsigned arrivals) {
  using namespace machine_copies;
  requireAligned(pointer, mbarrierBytes);
  requireRegion(pointer, mbarrierBytes, true, true);
  access(pointer, mbarrierBytes, Writes);
  if (arrivals == 0 || arrivals > largestCount) {
    fault(concat("an mbarrier cannot count ", arrivals, " arrivals"));
  }
  // A loop may make one again and again; a new channel each time would make that quadratic.
  Channel*& channel = channelAt(pointer);
  if (channel == nullptr) channel = newChannel();
  block_->mbarriers[pointer] = {channel, arrivals, arrivals};
}

SINTER_DECL void Machine::invalidateMbarrier(const void* pointer) {
  if (!mbarrierOf(*block_, pointer).copies.empty()) {
    fault("invalidates an mbarrier whose copies have not been waited for");
  }
  access(pointer, machine_copies::mbarrierBytes, Writes);
  block_->mbarriers.erase(pointer);
}

SINTER_DECL Machine::Mbarrier& Machine::mbarrierOf(Block& owner, const void* pointer) {
  using machine_copies::mbarrierBytes;
  const auto address = reinterpret_cast<Address>(pointer);
  const Region& region = requireRegion(pointer, mbarrierBytes, true, true);
  const auto found = owner.mbarriers.find(pointer);
  if (found == owner.mbarriers.end()) {
    fault(concat("the mbarrier at ", place(address), " is not initialised"));
  }
  track(owner, region, address, mbarrierBytes, Reads | Atomic);
  return found->second;
}

SINTER_DECL void Machine::tryEndPhase(Block& owner, Mbarrier& mbarrier) {
  if (mbarrier.missingArrivals != 0 || mbarrier.missingBytes != 0) return;
  mbarrier.missingArrivals = mbarrier.arrivals;
  mbarrier.version = mbarrier.channel->version();
  ++mbarrier.phase;
  ++progress_;
  owner.stirred = true;
}

SINTER_DECL void Machine::arriveAtMbarrier(const void* pointer, unsigned expectedBytes) {
  arrive(*block_, pointer, expectedBytes);
}

SINTER_DECL void Machine::arriveAfterCopies(const void* pointer) {
  Mbarrier& mbarrier = mbarrierOf(*block_, pointer);
  for (const Copy& copy : thread_->copies) {
    mbarrier.copies.push_back(copy);
    mbarrier.missingBytes += static_cast<std::int64_t>(copy.bytes);
  }
  thread_->copies.clear();
  arrive(*block_, pointer, 0);
  block_->stirred = true;
}

SINTER_DECL void Machine::arriveAtPeer(const void* pointer, unsigned rank) {
  Block& peer = livePeer(rank);
  if (&peer != block_) peer.peerStores.push_back(currentTick());
  arrive(peer, pointer, 0);
}

SINTER_DECL void Machine::arrive(Block& owner, const void* pointer, unsigned expectedBytes) {
  Mbarrier& mbarrier = mbarrierOf(owner, pointer);
  if (mbarrier.missingArrivals == 0) fault("an mbarrier gets more arrivals than it counts");
  if (expectedBytes > machine_copies::largestCount) {
    fault(concat("an mbarrier cannot count ", expectedBytes, " bytes"));
  }
  releaseTo(*mbarrier.channel, endStretch());
  mbarrier.missingBytes += expectedBytes;
  --mbarrier.missingArrivals;
  tryEndPhase(owner, mbarrier);
}

SINTER_DECL void Machine::waitForMbarrier(const void* pointer, unsigned parity) {
  for (;; park(State::Mbarrier)) {
    Mbarrier& mbarrier = mbarrierOf(*block_, pointer);
    if (mbarrier.phase % 2 == parity % 2 && !mbarrier.copies.empty()) {
      // Their data is ordered only for those who wait here, so they count as a thread of their own.
      const Actor copier = {block_->number, Actor::firstCopy + now()};
      const Tick tick = beginStretch(copier);
      for (const Copy& copy : mbarrier.copies) {
        land(copy, tick);
        mbarrier.missingBytes -= static_cast<std::int64_t>(copy.bytes);
      }
      mbarrier.copies.clear();
      mbarrier.channel->release(copier, now());
      tryEndPhase(*block_, mbarrier);
    }
    if (mbarrier.phase % 2 != parity % 2) {
      acquireFrom(*mbarrier.channel, mbarrier.version);
      return;
    }
  }
}

SINTER_DECL void Machine::requireBulk(std::size_t bytes) const {
  if (bytes == 0 || bytes % bulkUnit != 0) {
    fault(concat("a bulk copy of ", bytes, " bytes is not a positive multiple of ", bulkUnit));
  }
}

SINTER_DECL void Machine::copyBulk(std::byte* to, const std::byte* from, std::size_t bytes,
                                   const void* mbarrier) {
  requireBulk(bytes);
  requireRegion(from, bytes, false, false);
  const Copy copy = {.to = to, .from = from, .bytes = bytes};
  beginCopy(*block_, copy, bulkUnit);
  mbarrierOf(*block_, mbarrier).copies.push_back(copy);
  block_->stirred = true;
}

SINTER_DECL Machine::Block& Machine::livePeer(unsigned rank) {
  if (rank >= clusterSize()) {
    fault(concat("stores to block ", rank, " of a cluster of ", clusterSize()));
  }
  Block& peer = peers()[rank];
  if (&peer != block_ && !block_->peersStarted) {
    fault("stores to a block that may not have started, as no cluster barrier has passed");
  }
  if (peer.exited == peer.threads.size()) fault("stores to a block that has ended");
  return peer;
}

SINTER_DECL void Machine::storeToPeer(std::byte* to, unsigned rank, unsigned word,
                                      const void* mbarrier) {
  Block& peer = livePeer(rank);
  const Copy copy = {.to = to, .bytes = sizeof word, .word = word};
  beginCopy(peer, copy, sizeof word);
  if (mbarrier == nullptr) {
    std::memcpy(sharedBytesOf(peer, to), &word, sizeof word);
    stampShared(peer, to, sizeof word, 2 * currentTick());
    if (&peer != block_) peer.peerStores.push_back(currentTick());
    return;
  }
  Mbarrier& receiver = mbarrierOf(peer, mbarrier);
  receiver.copies.push_back(copy);
  releaseTo(*receiver.channel, endStretch());
  peer.stirred = true;
}

/// A block's shared memory must outlast every store to it.
SINTER_DECL void Machine::checkExit() {
  Block& block = *block_;
  std::erase_if(block.peerStores, [this](Tick tick) { return happenedBefore(tick); });
  if (block.exited < block.threads.size()) return;
  if (!block.peerStores.empty()) {
    fault(concat("the block may have ended before a store to it by ",
                 describe(actors_[block.peerStores.front()])));
  }
  for (const auto& [pointer, mbarrier] : block.mbarriers) {
    if (mbarrier.copies.empty()) continue;
    fault(concat("the block ends, and an asynchronous copy to ",
                 place(reinterpret_cast<Address>(mbarrier.copies.front().to)),
                 " has not been waited for"));
  }
}

}  // namespace sinter::detail::emulator
