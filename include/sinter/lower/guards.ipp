#pragma once

#include "sinter/lower/passes.hpp"

namespace sinter::detail {
namespace guards {

SINTER_DECL bool isDeclaration(const Statement& statement) {
  return statement.kind == StatementKind::Declare;
}

/// Moves the conjuncts that guard everything in a loop, and do not vary with it, onto the loop.
SINTER_DECL void hoistFrom(Statement& loop) {
  std::optional<std::vector<Expr>> common;
  for (const Statement& inner : loop.body()) {
    if (isDeclaration(inner)) continue;
    const std::vector<Expr> own = conjuncts(inner.predicate);
    if (!common) common = own;
    std::erase_if(*common, [&](const Expr& conjunct) { return !contains(own, conjunct); });
  }
  if (!common) return;
  std::erase_if(*common, [&](const Expr& conjunct) {
    return dependsOn(conjunct, {SymbolKind::Loop, loop.loop});
  });
  if (common->empty()) return;
  loop.predicate = allOf(*common);
  for (Statement& inner : loop.body()) {
    std::vector<Expr> own = conjuncts(inner.predicate);
    std::erase_if(own, [&](const Expr& conjunct) { return contains(*common, conjunct); });
    inner.predicate = allOf(own);
  }
}

/// Replaces loops of one step and choices of one branch by their bodies, and hoists guards.
SINTER_DECL void simplify(Block& block) {
  Block simple;
  for (Statement& statement : block) {
    statement.predicate = allOf({statement.predicate, std::exchange(statement.bounds, 1)});
    const bool isLoop = statement.kind == StatementKind::Loop;
    const bool single = isLoop ? statement.extent == 1
                               : statement.branches.size() == 1 &&
                                     statement.branches[0].condition == 1 && statement.lets.empty();
    if (isLoop && !single) hoistFrom(statement);
    if (!single) {
      simple.push_back(std::move(statement));
      continue;
    }
    for (Statement& inner : statement.body()) {
      if (!isDeclaration(inner)) inner.predicate = allOf({inner.predicate, statement.predicate});
      simple.push_back(std::move(inner));
    }
  }
  block = std::move(simple);
}

/// Puts each run of statements with one guard under one `if`. A declaration goes inside if nothing
/// after the run uses its buffer.
SINTER_DECL void wrap(Block& block) {
  std::unordered_map<BufferId, int> lastUse;
  for (int k = 0; k < length(block); ++k) {
    forEachAccessWithin(block[k], [&](const Element& access, bool) { lastUse[access.buffer] = k; });
  }
  Block wrapped;
  for (int start = 0, end = 0; start < length(block); start = end) {
    std::optional<Expr> guard;
    for (int k = start; k < length(block); ++k) {
      if (isDeclaration(block[k])) continue;
      if (guard.value_or(block[k].predicate) != block[k].predicate) break;
      guard = block[k].predicate;
      end = k + 1;
    }
    if (!guard) break;
    Block inside;
    for (int k = start; k < end; ++k) {
      const bool declares = isDeclaration(block[k]);
      const auto use = declares ? lastUse.find(block[k].results[0].buffer) : lastUse.end();
      if (declares && use == lastUse.end()) continue;
      block[k].predicate = 1;
      (*guard == 1 || (declares && use->second >= end) ? wrapped : inside)
          .push_back(std::move(block[k]));
    }
    if (inside.empty() || *guard == 0) continue;
    wrapped.push_back(conditional({{*guard, {}}}));
    wrapped.back().body() = std::move(inside);
  }
  block = std::move(wrapped);
}

}  // namespace guards

SINTER_DECL void placeGuards(KernelPart& part, Kernel& /*kernel*/, Facts& /*facts*/) {
  forEachBlock(part.body, guards::simplify);
  forEachBlock(part.body, guards::wrap);
}

}  // namespace sinter::detail
