#pragma once

#include <map>
#include <ranges>
#include <set>

#include "sinter/lower/barriers.hpp"
#include "sinter/lower/passes.hpp"

namespace sinter::detail {
namespace barriers {

class Inserter {
 public:
  explicit Inserter(Kernel& kernel) : kernel_(kernel) {}

  /// For each buffer written, how far the barriers since then reach.
  using Writes = std::map<BufferId, Reach>;

  /// Puts a barrier before the first read of what another thread wrote earlier in the same scope.
  Writes readAfterWrite(Block& block) {
    Writes writes;
    Block ordered;
    const auto pass = [&](Reach reach) {
      if (reach == Reach::Thread) return;
      for (auto& [buffer, since] : writes) since = std::max(since, reach);
    };
    for (Statement& statement : block) {
      Reach needed = Reach::Thread;
      forEachAccessWithin(statement, [&](const Element& access, bool write) {
        const auto found = write ? writes.end() : writes.find(access.buffer);
        if (found != writes.end() && found->second < access.reach)
          needed = std::max(needed, access.reach);
      });
      if (needed != Reach::Thread) ordered.push_back(barrier(needed));
      pass(needed);
      Writes own;
      if (statement.kind == StatementKind::Loop) {
        own = readAfterWrite(statement.body());
        writeAfterRead(statement, own);
      } else {
        forEachAccessWithin(statement, [&](const Element& access, bool write) {
          if (write && kernel_.buffers[access.buffer].memory != MemoryType::Local) {
            own[access.buffer] = Reach::Thread;
          }
        });
      }
      pass(synchronizes(statement));
      for (const auto& [buffer, since] : own) writes[buffer] = since;
      ordered.push_back(std::move(statement));
    }
    block = std::move(ordered);
    return writes;
  }

 private:
  Statement barrier(Reach reach) {
    if (reach == Reach::Block) return {.kind = StatementKind::Barrier};
    kernel_.signature.cooperative = true;
    if (!counter_) {
      counter_ = kernel_.buffers.add({.name = "grid_arrivals",
                                      .type = DataType::Int32,
                                      .memory = MemoryType::Global,
                                      .size = gridBarrierCounters,
                                      .zeroed = true,
                                      .written = true});
    }
    return {.kind = StatementKind::GridBarrier, .results = {{counter_}}};
  }

  /// Whether, going through `statements`, a barrier comes before any access of that sort.
  template <class Statements, class Inner>
  static bool fencedFirst(Statements&& statements, BufferId buffer, bool write, Reach reach,
                          Inner inner) {
    for (const Statement& statement : statements) {
      bool touches = false;
      forEachAccessWithin(statement, [&](const Element& access, bool writes) {
        touches = touches || (access.buffer == buffer && writes == write);
      });
      if (!touches && synchronizes(statement) >= reach) return true;
      if (!touches) continue;
      // A loop that may not run fences nothing, but then it touches nothing either.
      if (statement.kind != StatementKind::Loop ||
          !fencedFirst(inner(statement.body()), buffer, write, reach, inner)) {
        return false;
      }
      if (statement.extent->bounds.low >= 1) return true;
    }
    return true;
  }

  /// Keeps the next step of `loop` from overwriting what other threads have yet to read.
  void writeAfterRead(Statement& loop, Writes& writes) {
    if (loop.extent == 1) return;
    std::map<BufferId, Reach> reads;
    forEachAccessWithin(loop, [&](const Element& access, bool write) {
      if (!write && access.reach != Reach::Thread && writes.contains(access.buffer) &&
          contains(kernel_.buffers[access.buffer].rewritingLoops, loop.loop)) {
        reads[access.buffer] = std::max(reads[access.buffer], access.reach);
      }
    });
    const auto forward = [](const Block& block) { return std::views::all(block); };
    const auto backward = [](const Block& block) { return std::views::reverse(block); };
    Reach needed = Reach::Thread;
    for (const auto& [buffer, reach] : reads) {
      if (!fencedFirst(forward(loop.body()), buffer, true, reach, forward) &&
          !fencedFirst(backward(loop.body()), buffer, false, reach, backward)) {
        needed = std::max(needed, reach);
      }
    }
    if (needed == Reach::Thread) return;
    loop.body().push_back(barrier(needed));
    for (auto& [buffer, since] : writes) since = std::max(since, needed);
  }

  Kernel& kernel_;
  BufferId counter_;
};

}  // namespace barriers

SINTER_DECL Reach synchronizes(const Statement& statement) {
  if (statement.kind == StatementKind::GridBarrier) return Reach::Grid;
  if (statement.kind == StatementKind::Barrier || statement.kind == StatementKind::WaitBulk)
    return Reach::Block;
  if (statement.exchange && barrierCount(statement.exchange->collective) > 0) return Reach::Block;
  Reach reach = Reach::Thread;
  if (statement.kind == StatementKind::Loop && statement.extent->bounds.low >= 1) {
    for (const Statement& inner : statement.body()) reach = std::max(reach, synchronizes(inner));
  }
  return reach;
}

SINTER_DECL void insertBarriers(KernelPart& part, Kernel& kernel, Facts& /*facts*/) {
  barriers::Inserter(kernel).readAfterWrite(part.body);
}

}  // namespace sinter::detail
