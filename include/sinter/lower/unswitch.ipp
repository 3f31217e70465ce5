#pragma once

#include <set>

#include "sinter/lower/passes.hpp"

namespace sinter::detail {
namespace unswitching {

/// Finds, for each bound inside one loop, a test that it holds in every iteration.
class Region {
 public:
  // Threads that meet at a barrier must all take the same branch.
  explicit Region(const Statement& loop) : wholeBlock_(isCollective(loop)) {
    loops_.insert(loop.loop);
    forEachStatement(loop.body(), [&](const Statement& inner) { loops_.insert(inner.loop); });
  }

  /// `bounds` without the conjuncts that test() now vouches for.
  Expr remaining(const Expr& bounds) {
    const auto [place, isNew] = remaining_.try_emplace(bounds);
    if (!isNew) return place->second;
    std::vector<Expr> kept = conjuncts(bounds);
    std::erase_if(kept, [&](const Expr& bound) {
      if (bound.kind() != ExprKind::NonNegative) return false;
      const auto least = lowerBound(bound.operand(0), [&](const Symbol& symbol) {
        return symbol.kind == SymbolKind::Loop ? loops_.contains(symbol.number)
                                               : wholeBlock_ && symbol.kind == SymbolKind::Thread;
      });
      // A hole that every run meets stays guarded, and costs the others nothing.
      const Expr always = least ? lessEqual(0, *least) : 0;
      if (always != 0) tests_.push_back(always);
      return always != 0;
    });
    return place->second = allOf(kept);
  }

  Expr test() const { return allOf(tests_); }

 private:
  bool wholeBlock_;
  std::set<int> loops_;
  std::vector<Expr> tests_;
  std::unordered_map<Expr, Expr> remaining_;
};

SINTER_DECL void visit(Block& block) {
  for (Statement& loop : block) {
    if (loop.kind != StatementKind::Loop) continue;
    if (loop.loopType != ParallelType::Unswitch && loop.loopType != ParallelType::Unroll) {
      visit(loop.body());
      continue;
    }
    Region region(loop);
    Block interior = {loop};
    forEachStatement(interior,
                     [&](Statement& inner) { inner.bounds = region.remaining(inner.bounds); });
    const Expr test = region.test();
    if (test == 1) loop = std::move(interior[0]);
    if (!test.constant()) loop = withFallback(test, std::move(interior[0]), std::move(loop));
  }
}

}  // namespace unswitching

SINTER_DECL void unswitch(KernelPart& part, Kernel& /*kernel*/, Facts& /*facts*/) {
  unswitching::visit(part.body);
}

}  // namespace sinter::detail
