#pragma once

#include <numeric>

#include "sinter/lower/passes.hpp"
#include "sinter/scalar/tape.hpp"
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

/// The blocks that each part gets in one round, if the parts are to take turns. That is for the
/// slices of one tensor, whose rows then reach memory whole rather than in a pass for each part.
/// A reduction's blocks must stay together.
SINTER_DECL std::optional<std::vector<std::int64_t>> turnsOf(const std::vector<KernelPart>& parts,
                                                             const std::vector<Expr>& grids) {
  constexpr std::int64_t longestRound = 128;
  constexpr std::int64_t roundSize = 1 << 16;  // for every size, so that no grid is rounded up
  const auto destination = [](const KernelPart& part) {
    return part.storage[part.graph.outputs[0].value].buffer;
  };
  std::vector<std::int64_t> turns;
  std::int64_t unit = 0;
  for (int k = 0; k < length(parts); ++k) {
    if (destination(parts[k]) != destination(parts[0]) || parts[k].reduces()) return std::nullopt;
    turns.push_back(evaluate(grids[k], [&](const Symbol&) { return roundSize; }).integer);
    if (turns.back() < 1) return std::nullopt;
    unit = std::gcd(unit, turns.back());
  }
  std::int64_t round = 0;
  for (std::int64_t& turn : turns) round += std::min(turn /= unit, longestRound + 1);
  return round <= longestRound ? std::optional(turns) : std::nullopt;
}

/// Blocks that wait for each other would need the whole grid.
SINTER_DECL void checkCanShare(const KernelPart& part, const Kernel& kernel) {
  const std::array<Expr, 3> grid = part.loops->launch.grid();
  bool can = grid[1].constant() && grid[2] == 1 && !kernel.signature.cooperative &&
             part.loops->clusterSize == 1;
  forEachStatement(part.body, [&](const Statement& statement) {
    if (!statement.exchange) return;
    const std::array<bool, 3>& blocks = statement.exchange->collective.blocks;
    can = can && !blocks[0] && !blocks[2];
  });
  if (!can) throw ScheduleError("a part that needs the whole grid was put beside another");
}

/// Turns the part's block indices into variables, and returns their values. The launch's `block`
/// is the part's `number`th, and the part's blocks along y follow each other.
SINTER_DECL std::vector<Let> takeOwnBlocks(KernelPart& part, Kernel& kernel, const Expr& tiles,
                                           const Expr& number, const Expr& block) {
  const Expr run = part.loops->launch[ParallelType::BIDy];
  std::array<Expr, 3> own = {variable(SymbolKind::Loop, kernel.variableCount++, tiles), 0, 0};
  if (run != 1) own[1] = variable(SymbolKind::Loop, kernel.variableCount++, run);
  Rewriter toOwn = Rewriter::ofVariables([&](const Symbol& symbol) {
    return symbol.kind == SymbolKind::Block ? std::optional(own[symbol.number]) : std::nullopt;
  });
  rewriteIndices(part.body, std::ref(toOwn));
  forEachStatement(part.body, [&](Statement& statement) {
    std::optional<Exchange>& exchange = statement.exchange;
    if (!exchange || exchange->collective.form != CollectiveForm::LastBlock) return;
    exchange->collective.inRuns = true;
    exchange->entry = exchange->entry * tiles + own[0];
  });
  // The index along y is the block's rank in BlockRuns, so that no bit of a result depends on
  // where the part starts.
  const std::array<Expr, 2> values = {floorDiv(number, run), floorMod(block, run)};
  std::vector<Let> lets;
  for (const int dimension : {0, 1}) {
    if (own[dimension].constant()) continue;
    Let& let = lets.emplace_back();
    let.variable = own[dimension];
    let.source.scalar = values[dimension];
  }
  return lets;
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

  std::vector<Expr> tiles;
  std::vector<Expr> grids;
  for (const KernelPart& part : parts) {
    joining::checkCanShare(part, kernel);
    tiles.push_back(facts.specialize(part.loops->launch[ParallelType::BIDx]));
    grids.push_back(tiles.back() * part.loops->launch[ParallelType::BIDy]);
    kernel.residentBlocks = std::min(kernel.residentBlocks, part.graph.residentBlocks);
  }
  // Without turns there is one round, in which each part has all its blocks.
  std::vector<Expr> shares = grids;
  Expr rounds = 1;
  if (const auto turns = joining::turnsOf(parts, grids)) {
    const std::vector<Expr> each(turns->begin(), turns->end());
    Expr needed = 1;
    for (int k = 0; k < length(parts); ++k) needed = maxOf(needed, ceilDiv(grids[k], each[k]));
    if (facts.holds(lessEqual((needed - 2) * sumOf(each), sumOf(grids)))) {
      shares = each;
      rounds = needed;
    }
  }
  std::vector<Expr> starts = {0};
  constexpr int mostSpelledShares = 64;
  const bool many = length(sumOf(shares)->operands) > mostSpelledShares;
  for (const Expr& share : shares) {
    starts.push_back(many ? abbreviated(starts.back() + share) : starts.back() + share);
  }
  signature.grid = {rounds * starts.back(), 1, 1};
  const Expr block = variable(SymbolKind::Block, 0, signature.grid[0]);
  const Expr round = rounds == 1 ? 0 : floorDiv(block, starts.back());
  const Expr place = rounds == 1 ? block : floorMod(block, starts.back());

  std::vector<Statement> bodies;
  for (int k = 0; k < length(parts); ++k) {
    const Expr number = round * shares[k] + place - starts[k];
    Statement& body =
        bodies.emplace_back(conditional({Branch(rounds == 1 ? 1 : less(number, grids[k]))}));
    body.lets = joining::takeOwnBlocks(parts[k], kernel, tiles[k], number, block);
    body.body() = std::move(parts[k].body);
    body.isolated = true;
  }
  kernel.body.push_back(joining::dispatch(bodies, starts, place, 0, length(parts)));
}

}  // namespace sinter::detail
