// Barriers, warp operations and atomics, and the order that they give to accesses.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "sinter/emulator/machine.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::emulator {

SINTER_DECL Tick Machine::beginStretch(Actor actor) {
  if (now() >= inFlight / 2) fault("the launch is too long for the emulator");
  actors_.push_back(actor);
  return now() - 1;
}

SINTER_DECL Tick Machine::currentTick() {
  if (thread_->tick == 0) thread_->tick = beginStretch({block_->number, thread_->number});
  return thread_->tick;
}

SINTER_DECL Machine::Horizon Machine::endStretch() {
  thread_->tick = 0;
  return {now(), block_->barrierTick};
}

SINTER_DECL bool Machine::happenedBefore(Tick tick) const {
  const Actor actor = actors_[tick];
  if (actor.readsAsynchronously()) {
    const auto end = readEnds_.find(tick);
    return end != readEnds_.end() && happenedBefore(end->second);
  }
  if (actor.block == block_->number) {
    if (actor.thread == thread_->number || tick < block_->barrierTick) return true;
    if (actor.thread / warpSize == thread_->number / warpSize && !thread_->laneTicks.empty() &&
        tick < thread_->laneTicks[actor.thread % warpSize]) {
      return true;
    }
  }
  return thread_->knowledge.covers(actor, tick) || block_->knowledge.covers(actor, tick);
}

SINTER_DECL void Machine::releaseTo(Channel& channel, Horizon horizon) {
  channel.release({block_->number, thread_->number}, horizon.own);
  channel.release({block_->number, Actor::everyThread}, horizon.block);
  std::uint32_t neighbour = thread_->number - lane();
  for (const Tick end : thread_->laneTicks) {
    channel.release({block_->number, neighbour++}, std::min(end, horizon.own));
  }
  channel.inherit(thread_->knowledge);
  channel.inherit(block_->knowledge);
}

SINTER_DECL void Machine::acquireFrom(const Channel& channel, std::uint32_t version) {
  thread_->knowledge.acquire(channel, version);
  thread_->hasExtras = true;
}

SINTER_DECL int Machine::barrier(int line, bool vote) {
  Block& block = *block_;
  if (block.exited > 0) {
    fault(concat("not all threads reach the barrier on line ", line, ": ", block.exited,
                 " have ended"));
  }
  if (block.atBarrier > 0 && block.barrierLine != line) {
    fault(concat("not all threads reach the barrier on line ", line, ": others wait on line ",
                 block.barrierLine));
  }
  block.barrierLine = line;
  block.votes += vote ? 1 : 0;
  thread_->tick = 0;
  if (thread_->hasExtras) {
    block.arriving.add(thread_->knowledge);
    thread_->knowledge.clear();
    thread_->laneTicks.clear();
  }
  if (++block.atBarrier == block.threads.size()) {
    completeBarrier();
  } else {
    suspend(State::Barrier);
  }
  return block.lastVotes;
}

SINTER_DECL void Machine::completeBarrier() {
  Block& block = *block_;
  block.atBarrier = 0;
  block.lastVotes = block.votes;
  block.votes = 0;
  block.barrierTick = now();
  block.knowledge.add(block.arriving);
  block.arriving.clear();
  for (Thread& thread : block.threads) {
    if (&thread != thread_) wake(thread);
  }
}

SINTER_DECL std::uint64_t Machine::meetWarp(WarpOperation operation, unsigned mask,
                                            std::uint64_t value, unsigned sourceLane) {
  Thread& thread = *thread_;
  const unsigned own = thread.number % warpSize;
  if ((mask >> own & 1) == 0) fault("the mask of a warp operation leaves out the calling lane");
  thread.operation = operation;
  thread.mask = mask;
  thread.value = value;
  thread.sourceLane = sourceLane % warpSize;
  Warp& warp = block_->warps[thread.number / warpSize];
  warp.waiting |= 1U << own;
  tryWarpMeeting(&thread - own, warp, thread);
  if ((warp.waiting >> own & 1) != 0) suspend(State::Warp);
  return thread.result;
}

SINTER_DECL void Machine::tryWarpMeeting(Thread* lanes, Warp& warp, const Thread& member) {
  const unsigned members = member.mask & warp.alive;
  if ((warp.waiting & members) != members) return;
  unsigned ballot = 0;
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    const Thread& thread = lanes[__builtin_ctz(rest)];
    if (thread.mask != member.mask || thread.operation != member.operation) return;
    if (thread.value != 0) ballot |= rest & -rest;
  }
  warp.waiting &= ~members;
  warp.lastMeeting = members;
  if (member.operation == WarpOperation::Sync) orderLanes(lanes, members);
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    Thread& thread = lanes[__builtin_ctz(rest)];
    if (thread.operation != WarpOperation::Shuffle) {
      thread.result = ballot;
    } else {
      // A lane that takes no part gives an undefined value: here, a NaN.
      const bool present = (members >> thread.sourceLane & 1) != 0;
      thread.result = present ? lanes[thread.sourceLane].value : ~std::uint64_t{0};
    }
    if (&thread != thread_) wake(thread);
  }
}

SINTER_DECL bool Machine::convene(WarpOperation operation, unsigned form) {
  const Warp& warp = block_->warps[thread_->number / warpSize];
  const auto requireWholeWarp = [&] {
    if (warp.alive != ~0U) fault("the instruction needs all 32 lanes of a warp");
  };
  requireWholeWarp();
  const bool isLast = (warp.waiting | 1U << lane()) == ~0U;
  for (const Thread *other = thread_ - lane(), *end = other + warpSize; isLast && other != end;
       ++other) {
    if (other == thread_ || other->operation != operation || other->value == form) continue;
    fault("the lanes of a warp reach different instructions");
  }
  meetWarp(operation, ~0U, form, 0);
  if (warp.lastMeeting != ~0U) requireWholeWarp();
  return isLast;
}

// The hardware counts warps, so the first lane to leave their meeting arrives for all.
SINTER_DECL void Machine::namedBarrier(unsigned id, unsigned threads, bool waits) {
  if (id < 1 || id > 15) fault(concat("there is no named barrier ", id, ", only 1 to 15"));
  if (threads == 0 || threads % warpSize != 0 || threads > block_->threads.size()) {
    fault(concat("barrier ", id, " cannot count ", threads, " threads"));
  }
  NamedBarrier& barrier = block_->namedBarriers[id];
  Warp& warp = block_->warps[thread_->number / warpSize];
  if (convene(WarpOperation::Sync, id)) {
    if (barrier.arrived > 0 && barrier.threads != threads) {
      fault(concat("barrier ", id, " counts ", threads, " threads here and ", barrier.threads,
                   " in another warp"));
    }
    if (barrier.channel == nullptr) barrier.channel = newChannel();
    releaseTo(*barrier.channel, endStretch());
    barrier.threads = threads;
    barrier.arrived += warpSize;
    warp.barrierPhase = barrier.phase;
    if (barrier.arrived == threads) {
      barrier = {barrier.channel, threads, 0, barrier.phase + 1, barrier.channel->version()};
      ++progress_;
      block_->stirred = true;
    }
  }
  if (!waits) return;
  while (barrier.phase == warp.barrierPhase) park(State::NamedBarrier);
  acquireFrom(*barrier.channel, barrier.version);
}

SINTER_DECL void Machine::setRegisters(int count) {
  // The most that a block of this size can start with.
  constexpr std::size_t registersPerSm = 65536;
  const std::size_t initial = std::min<std::size_t>(registersPerSm / block_->threads.size(), 256);
  const int extra = count - static_cast<int>(initial / 8 * 8);
  while (extra - thread_->extraRegisters > block_->spareRegisters) park(State::Registers);
  block_->spareRegisters -= extra - std::exchange(thread_->extraRegisters, extra);
  thread_->hasExtras = true;
  block_->stirred = true;
}

SINTER_DECL void Machine::orderLanes(Thread* lanes, unsigned members) {
  std::vector<Tick> ticks(warpSize);
  Knowledge knowledge;
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    const Thread& thread = lanes[__builtin_ctz(rest)];
    ticks[thread.number % warpSize] = now();
    knowledge.add(thread.knowledge);
    if (members == ~0U) continue;
    for (std::size_t other = 0; other < thread.laneTicks.size(); ++other) {
      ticks[other] = std::max(ticks[other], thread.laneTicks[other]);
    }
  }
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    Thread& thread = lanes[__builtin_ctz(rest)];
    thread.tick = 0;
    thread.laneTicks = ticks;
    thread.knowledge = knowledge;
    thread.hasExtras = true;
  }
}

SINTER_DECL void Machine::fence() { thread_->fenced = endStretch(); }

SINTER_DECL Channel*& Machine::channelAt(const void* pointer) {
  const Region* const region = regionOf(reinterpret_cast<Address>(pointer), 1, false);
  const bool shared = region != nullptr && region->shared;
  return atomicChannels_[{shared ? block_->number + 1 : 0, pointer}];
}

/// A thread that reads the same variable again may be waiting for another to change it.
SINTER_DECL void Machine::poll(const void* pointer) {
  auto& polled = thread_->polled;
  if (std::ranges::find(polled, pointer) == polled.end()) {
    polled = {pointer, polled[0], polled[1], polled[2]};
    ++progress_;
    return;
  }
  ++polls_;
  block_->stirred = true;
  park(State::Spinning);
}

SINTER_DECL void Machine::beforeAtomicRead(const void* pointer, std::size_t bytes, unsigned flags) {
  requireAligned(pointer, bytes);
  if ((flags & MaySpin) != 0) poll(pointer);
  if ((flags & Acquires) != 0 && !atomicChannels_.empty()) {
    if (const Channel* const channel = channelAt(pointer))
      acquireFrom(*channel, channel->version());
  }
  access(pointer, bytes, Reads | Atomic);
}

SINTER_DECL void Machine::atomicWrite(void* to, const void* from, std::size_t bytes,
                                      unsigned flags) {
  requireAligned(to, bytes);
  access(to, bytes, Writes | Atomic);
  if (from == nullptr || std::memcmp(to, from, bytes) != 0) {
    ++progress_;
    thread_->polled = {};
  }
  if (from != nullptr) std::memcpy(to, from, bytes);
  const Horizon horizon = (flags & Releases) != 0 ? endStretch() : thread_->fenced;
  if (horizon.own == 0) return;
  Channel*& channel = channelAt(to);
  if (channel == nullptr) channel = newChannel();
  releaseTo(*channel, horizon);
}

SINTER_DECL void Machine::beforeVolatile(const void* pointer, std::size_t bytes, bool writes) {
  const Region* const region = regionOf(reinterpret_cast<Address>(pointer), bytes, writes);
  // In shared memory it usually stands for a warp that runs in step, which nothing promises.
  if (region == nullptr || region->shared || !inKernel_) {
    access(pointer, bytes, writes ? Writes : Reads);
  } else if (writes) {
    atomicWrite(const_cast<void*>(pointer), nullptr, bytes, 0);
  } else {
    beforeAtomicRead(pointer, bytes, Acquires | MaySpin);
  }
}

SINTER_DECL void Machine::arriveInCluster(bool releases) {
  if (thread_->clusterPhase >= 0)
    fault("arrives at the cluster barrier twice with no wait between");
  Cluster& cluster = clusters_[placeInWave() / clusterSize()];
  if (cluster.channel == nullptr) cluster.channel = newChannel();
  const Horizon horizon = releases ? endStretch() : thread_->fenced;
  if (horizon.own != 0) releaseTo(*cluster.channel, horizon);
  thread_->clusterPhase = cluster.phase;
  if (++cluster.arrived < clusterSize() * block_->threads.size()) return;
  cluster.arrived = 0;
  cluster.version = cluster.channel->version();
  ++cluster.phase;
  ++progress_;
  for (Block& peer : peers()) peer.stirred = true;
}

SINTER_DECL void Machine::waitForCluster() {
  if (thread_->clusterPhase < 0) fault("waits at the cluster barrier without having arrived");
  const Cluster& cluster = clusters_[placeInWave() / clusterSize()];
  while (cluster.phase == thread_->clusterPhase) park(State::Cluster);
  thread_->clusterPhase = -1;
  block_->peersStarted = true;
  acquireFrom(*cluster.channel, cluster.version);
}

}  // namespace sinter::detail::emulator
