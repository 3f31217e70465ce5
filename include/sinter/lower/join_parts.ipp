#pragma once

#include "sinter/lower/passes.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {
namespace joining {

/// A binary search for the part that a block belongs to.
SINTER_DECL Statement dispatch(std::vector<Statement>& bodies, const std::vector<Expr>& starts,
                               const Expr& block, int first, int end) {
  if (end - first == 1) return std::move(bodies[first]);
  const int middle = (first + end) / 2;
  std::vector<Branch> halves = {{less(block, starts[middle]), {}}, {1, {}}};
  halves[0].body.push_back(dispatch(bodies, starts, block, first, middle));
  halves[1].body.push_back(dispatch(bodies, starts, block, middle, end));
  Statement choice = conditional(std::move(halves));
  choice.isolated = true;
  return choice;
}

}  // namespace joining

SINTER_DECL void joinParts(std::vector<KernelPart>& parts, Kernel& kernel, Facts& facts) {
  Signature& signature = kernel.signature;
  const Loops& loops = *parts[0].loops;
  for (int k = 0; k < 3; ++k) {
    signature.grid[k] = facts.specialize(loops.launch.grid()[k]);
    signature.block[k] = facts.specialize(loops.launch.block()[k]);
  }
  const Expr threads = productOf({signature.block.begin(), signature.block.end()});
  constexpr int mostThreads = 1024;
  // A block that is too large must still compile, so that the launch can name the limit.
  kernel.threadLimit = static_cast<int>(
      threads.constant() ? std::min<std::int64_t>(threads->value, mostThreads)
                         : facts.powerOfTwoAbove(threads, mostThreads / 4, mostThreads));
  signature.clusterSize = loops.clusterSize;
  kernel.residentBlocks = parts[0].graph.residentBlocks;
  if (parts.size() == 1) {
    kernel.body = std::move(parts[0].body);
    return;
  }

  std::vector<Expr> starts = {0};
  for (const KernelPart& part : parts) {
    const std::array<Expr, 3> grid = part.loops->launch.grid();
    invariant(grid[1] == 1 && grid[2] == 1 && !signature.cooperative &&
                  signature.zeroedBytes == 0 && part.loops->clusterSize == 1,
              "a part that needs the whole grid was put beside another");
    starts.push_back(starts.back() + facts.specialize(grid[0]));
  }
  signature.grid[0] = starts.back();
  const Expr block = variable(SymbolKind::Block, 0, starts.back());
  std::vector<Statement> bodies;
  for (int k = 0; k < length(parts); ++k) {
    const Expr own = variable(SymbolKind::Loop, kernel.variableCount++, starts[k + 1] - starts[k]);
    Rewriter toOwn = Rewriter::ofSymbols([&](const Symbol& symbol) {
      return symbol.kind == SymbolKind::Block ? std::optional(own) : std::nullopt;
    });
    rewriteIndices(parts[k].body, std::ref(toOwn));
    Statement& body = bodies.emplace_back(conditional({{}}));
    body.body() = std::move(parts[k].body);
    body.isolated = true;
    if (own.constant()) continue;
    Let& let = body.lets.emplace_back();
    let.variable = own;
    let.source.scalar = block - starts[k];
  }
  kernel.body.push_back(joining::dispatch(bodies, starts, block, 0, length(parts)));
}

}  // namespace sinter::detail
