// Issues the copies for a later stage while the first ldmatrix of this one is under way.
#pragma once

#include <algorithm>

#include "sinter/lower/passes.hpp"

namespace sinter::detail {
namespace copies_among_products {

template <class Test>
bool allLeavesAre(const Statement& statement, const Test& test) {
  if (statement.branches.empty()) return test(statement);
  return std::ranges::all_of(statement.branches, [&](const Branch& branch) {
    return std::ranges::all_of(branch.body,
                               [&](const Statement& inner) { return allLeavesAre(inner, test); });
  });
}

/// The statements that every thread runs in each iteration of `steps`, if they end in products.
SINTER_DECL Block* productsOf(Statement& steps) {
  if (steps.kind != StatementKind::Loop || steps.loopType != ParallelType::Unroll ||
      steps.extent.constant().value_or(0) < 1) {
    return nullptr;
  }
  const auto staysInWarp = [](const Statement& leaf) {
    return leaf.kind == StatementKind::Declare || leaf.kind == StatementKind::LoadMatrices ||
           leaf.kind == StatementKind::Assign || leaf.kind == StatementKind::Mma;
  };
  Block* block = &steps.body();
  while (block->size() == 1 && block->front().kind == StatementKind::If &&
         block->front().branches[0].condition == 1) {
    block = &block->front().body();
  }
  const auto multiplies = [](const Statement& leaf) { return leaf.kind == StatementKind::Mma; };
  const bool suits = block->size() > 1 && allLeavesAre(block->back(), multiplies) &&
                     allLeavesAre(steps, staysInWarp);
  return suits ? block : nullptr;
}

/// Takes the body that pipelineLoads makes: a wait, a barrier, the steps, copies and a commit.
/// Those copies may stand anywhere after the barrier.
SINTER_DECL void moveCopies(Block& body) {
  constexpr int stepsAt = 2;
  if (length(body) <= stepsAt + 2 || body[0].kind != StatementKind::WaitCopies ||
      body[1].kind != StatementKind::Barrier || body.back().kind != StatementKind::CommitCopies) {
    return;
  }
  Statement& steps = body[stepsAt];
  const Block copies(body.begin() + stepsAt + 1, body.end() - 1);
  bool areApart = true;
  forEachStatement(copies, [&](const Statement& each) {
    const bool ownLoop = each.kind != StatementKind::Loop || each.loop != steps.loop;
    areApart = areApart && ownLoop && (each.asynchronous || !each.branches.empty());
  });
  Block* const products = areApart ? productsOf(steps) : nullptr;
  if (products == nullptr) return;
  products->insert(products->end() - 1, conditional({Branch(equal(steps.variable, 0), copies)}));
  body.erase(body.begin() + stepsAt + 1, body.end() - 1);
}

}  // namespace copies_among_products

SINTER_DECL void moveCopiesAmongProducts(KernelPart& part, Kernel& /*kernel*/, Facts& /*facts*/) {
  forEachStatement(part.body, [](Statement& statement) {
    if (statement.kind == StatementKind::Loop) copies_among_products::moveCopies(statement.body());
  });
}

}  // namespace sinter::detail
