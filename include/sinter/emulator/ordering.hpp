#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail::emulator {

/// Names a stretch of one thread's accesses with no synchronisation inside. Threads take turns, so
/// stretches are numbered in the order in which they began, from 1.
using Tick = std::uint32_t;

/// Who made an access.
struct Actor {
  /// As a thread, stands for all of a block's. Numbers from `firstCopy` are asynchronous copies.
  static constexpr std::uint32_t everyThread = 1024, firstCopy = 1034;
  /// These read shared memory for as long as nobody has waited for them.
  static constexpr std::uint32_t tileStore = 1025, firstWarpgroup = 1026;
  std::uint32_t block = 0, thread = 0;

  bool readsAsynchronously() const { return thread >= tileStore && thread < firstCopy; }
};

class Channel;

/// The channels that a thread has acquired, directly or through other threads.
class Knowledge {
 public:
  bool empty() const { return links_.empty(); }
  void clear() { links_.clear(); }
  void add(const Knowledge& other);
  /// Takes in the first `version` releases of `channel`.
  void acquire(const Channel& channel, std::uint32_t version);
  /// Whether the stretch `tick` of `actor` happened before.
  bool covers(Actor actor, Tick tick) const;

 private:
  struct Link {
    const Channel* channel;
    std::uint32_t version;
  };
  std::vector<Link> links_;  // in the order of the channels' numbers
};

/// What has been released through an atomic variable, an mbarrier or a cluster's barrier. It only
/// grows, so an acquire copies nothing but a version, however many blocks took part.
class Channel {
 public:
  explicit Channel(std::size_t number) : number_(number) {}

  std::uint32_t version() const { return version_; }
  /// Publishes the stretches of `actor` before `end`.
  void release(Actor actor, Tick end);
  void inherit(const Knowledge& knowledge) { inherited_.add(knowledge); }

 private:
  friend class Knowledge;
  struct Release {
    std::uint32_t version;
    Tick end;
  };
  bool covers(Actor actor, Tick tick, std::uint32_t version) const;

  std::size_t number_;
  std::uint32_t version_ = 0;
  std::unordered_map<std::uint64_t, std::vector<Release>> releases_;  // by actor; both fields rise
  Knowledge inherited_;
};

}  // namespace sinter::detail::emulator
