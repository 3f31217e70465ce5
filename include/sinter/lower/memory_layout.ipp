#pragma once

#include <map>

#include "sinter/kernel/hardware.hpp"
#include "sinter/lower/barriers.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace memory_layout {

inline constexpr int sharedAlignment = 16;

/// A statement's place: the loops around it, each by its own place in the order of the text.
struct Place {
  std::vector<int> loops;
  int order;
};

SINTER_DECL bool startsWith(const std::vector<int>& whole, const std::vector<int>& prefix) {
  return whole.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), whole.begin());
}

/// When each shared buffer holds values that are still needed, and where the barriers stand.
class Lives {
 public:
  struct Life {
    std::vector<int> loops;  // in each step of these it starts afresh
    int first, last;
    bool reusable;
  };

  Lives(const Kernel& kernel, const Block& body) : kernel_(kernel) {
    walk(body);
    for (const auto& [buffer, places] : uses_) lives[buffer] = lifeOf(buffer, places);
  }

  /// Whether `later` can take over the memory of `earlier`.
  bool canFollow(BufferId earlier, BufferId later) const {
    const Life& a = lives.at(earlier);
    const Life& b = lives.at(later);
    const auto fenced = [&](int after, int before) {
      return std::ranges::any_of(barriers_, [&](const Place& barrier) {
        return after < barrier.order && barrier.order < before &&
               (startsWith(a.loops, barrier.loops) || startsWith(b.loops, barrier.loops));
      });
    };
    if (!a.reusable || !b.reusable || !fenced(a.last, b.first)) return false;
    const auto common = std::ranges::mismatch(a.loops, b.loops).in1;
    if (common == a.loops.begin()) return true;
    // In a loop, `earlier` follows `later` too.
    const int loop = *(common - 1);
    return fenced(loop, a.first) || fenced(b.last, loops_.at(loop).end);
  }

  std::map<BufferId, Life> lives;

 private:
  struct Loop {
    int number, end;
  };

  void walk(const Block& block) {
    for (const Statement& statement : block) {
      const int order = next_++;
      if (statement.kind == StatementKind::Loop) {
        // A loop of one step is no loop.
        if (statement.extent != 1) around_.push_back(order);
        walk(statement.body());
        if (statement.extent != 1) around_.pop_back();
        loops_[order] = {statement.loop, next_++};
        continue;
      }
      if (synchronizes(statement) != Reach::Thread) barriers_.push_back({around_, order});
      forEachAccessWithin(statement, [&](const Element& access, bool) {
        if (kernel_.buffers[access.buffer].memory != MemoryType::Shared) return;
        uses_[access.buffer].push_back({around_, order});
        // These have ways of ordering of their own.
        if (statement.exchange || statement.kind == StatementKind::BulkCopy)
          scratch_.push_back(access.buffer);
      });
    }
  }

  Life lifeOf(BufferId buffer, const std::vector<Place>& places) const {
    std::vector<int> loops;
    for (const int loop : places.front().loops) {
      if (!contains(kernel_.buffers[buffer].rewritingLoops, loops_.at(loop).number) ||
          !contains(places.back().loops, loop)) {
        break;
      }
      loops.push_back(loop);
    }
    // A use inside any other loop keeps it alive for all of that loop.
    const std::size_t depth = loops.size();
    const Place& first = places.front();
    const Place& last = places.back();
    return {std::move(loops), first.loops.size() > depth ? first.loops[depth] : first.order,
            last.loops.size() > depth ? loops_.at(last.loops[depth]).end : last.order,
            !contains(scratch_, buffer)};
  }

  const Kernel& kernel_;
  int next_ = 0;
  std::vector<int> around_;
  std::map<int, Loop> loops_;
  std::vector<Place> barriers_;
  std::map<BufferId, std::vector<Place>> uses_;
  std::vector<BufferId> scratch_;
};

SINTER_DECL Expr bytesOf(const Buffer& buffer) { return buffer.size * sizeOf(buffer.type); }

SINTER_DECL void placeShared(const Block& body, Kernel& kernel) {
  const Lives lives(kernel, body);
  std::vector<BufferId> buffers;
  for (const auto& [buffer, life] : lives.lives) buffers.push_back(buffer);
  stableSort(buffers, {}, [&](BufferId buffer) { return lives.lives.at(buffer).first; });

  std::vector<std::vector<BufferId>> slots;
  for (const BufferId buffer : buffers) {
    const auto slot = std::ranges::find_if(slots, [&](const std::vector<BufferId>& tenants) {
      return std::ranges::all_of(tenants,
                                 [&](BufferId tenant) { return lives.canFollow(tenant, buffer); });
    });
    (slot == slots.end() ? slots.emplace_back() : *slot).push_back(buffer);
  }
  Signature& signature = kernel.signature;
  Expr end = 0;
  for (const std::vector<BufferId>& tenants : slots) {
    const Expr offset = roundUp(end, sharedAlignment);
    Expr bytes = 0;
    for (const BufferId id : tenants) {
      Buffer& buffer = kernel.buffers[id];
      buffer.offset = offset;
      bytes = maxOf(bytes, bytesOf(buffer));
      signature.sharedRanges.push_back(
          {buffer.name.empty() ? "shared" : buffer.name, offset, bytesOf(buffer)});
    }
    end = offset + bytes;
  }
  signature.sharedBytes = maxOf(signature.sharedBytes, end);
}

SINTER_DECL void placeWork(const Block& body, Kernel& kernel) {
  std::vector<BufferId> placed;
  for (const Statement& statement : body) {
    forEachAccessWithin(statement, [&](const Element& access, bool) {
      Buffer& buffer = kernel.buffers[access.buffer];
      if (buffer.memory != MemoryType::Global || buffer.argument >= 0 ||
          contains(placed, access.buffer)) {
        return;
      }
      placed.push_back(access.buffer);
      Expr& total = buffer.zeroed ? kernel.signature.zeroedBytes : kernel.signature.workBytes;
      buffer.offset = roundUp(total, workAlignment);
      total = buffer.offset + bytesOf(buffer);
    });
  }
}

}  // namespace memory_layout

SINTER_DECL void layOutMemory(KernelPart& part, Kernel& kernel, Facts& /*facts*/) {
  memory_layout::placeShared(part.body, kernel);
  memory_layout::placeWork(part.body, kernel);
}

}  // namespace sinter::detail
