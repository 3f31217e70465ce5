// Loads the registers that tensor-core instructions multiply.
#pragma once

#include <array>

#include "sinter/lower/mma.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace mma_fragments {

inline constexpr std::int64_t mostTiles = 64;  // whose fragments are loaded together
inline constexpr int run = 8;                  // elements in a row of a matrix that ldmatrix loads
inline constexpr std::array<int, 2> fragmentSizes = {8, 4};  // a lane's elements, by operand

using Nest = std::vector<const Statement*>;

SINTER_DECL Block unrolled(const Nest& nest, Block body) {
  for (auto loop = nest.rbegin(); loop != nest.rend(); ++loop) {
    Statement around = loopOver((*loop)->loop, (*loop)->variable, (*loop)->extent,
                                ParallelType::Mma, std::move(body));
    body = {};
    body.push_back(std::move(around));
  }
  return body;
}

SINTER_DECL Statement onlyIf(const Expr& condition, Block body) {
  return conditional({Branch(condition, std::move(body))});
}

/// Rewrites an Mma statement together with the loops over results that hold nothing else.
class Expander {
 public:
  Expander(const KernelPart& part, Kernel& kernel, Facts& facts, Nest nest, const Statement& mma)
      : kernel_(kernel),
        facts_(facts),
        nest_(std::move(nest)),
        mma_(mma),
        lane_(variable(SymbolKind::Thread, 0, part.loops->launch[ParallelType::TIDx])),
        exists_(open(mma.bounds)),
        counts_(open(mma.predicate)),
        orders_{orderOf(0), orderOf(1)} {}

  Statement expand() {
    // A row or a column past the end reaches only results that do not exist, so it may be anything.
    // Steps past the end are cleared in registers.
    std::vector<Expr> always;
    std::vector<Expr> byStep;
    bool readsPastEnds = mayReadAnywhere(0) && mayReadAnywhere(1);
    for (const Expr& bound : conjuncts(counts_)) {
      (bound.uses(SymbolKind::Index) ? byStep : always).push_back(bound);
      readsPastEnds = readsPastEnds && loopsOf(bound).empty() && !tile_.variesByRow(bound) &&
                      !tile_.variesByColumn(bound);
    }
    if (readsPastEnds) {
      return onlyIf(allOf(always), unguarded(exists_ != 1 || !byStep.empty(), allOf(byStep)));
    }

    std::vector<Expr> some;
    std::vector<Expr> all;
    for (const Expr& bound : conjuncts(allOf({counts_, exists_}))) {
      const bool varies = bound.uses(SymbolKind::Index) || !loopsOf(bound).empty();
      some.push_back(varies ? extreme(bound, upperBound).value_or(1) : bound);
      if (varies) all.push_back(extreme(bound, lowerBound).value_or(0));
    }
    const Expr whole = allOf(all);
    if (whole.constant()) return onlyIf(allOf(some), whole == 0 ? guarded() : unguarded(false, 1));
    Statement fast = onlyIf(1, unguarded(false, 1));
    return onlyIf(allOf(some), {withFallback(whole, std::move(fast), onlyIf(1, guarded()))});
  }

 private:
  /// Along what an operand has aligned runs of neighbouring elements in shared memory.
  enum class Order : std::uint8_t { Scattered, AlongSteps, AcrossSteps };

  /// The conjuncts of `guard` that can be false in this class of calls.
  Expr open(const Expr& guard) {
    std::vector<Expr> bounds = conjuncts(guard);
    std::erase_if(bounds, [&](const Expr& bound) {
      if (bound.kind() != ExprKind::NonNegative) return false;
      const std::optional<Expr> least = lowerBound(bound.operand(0), isVariable);
      return least && facts_.holds(lessEqual(0, *least));
    });
    return allOf(bounds);
  }

  /// `bound` at its best or its worst point in the nest, which is the same in every lane.
  std::optional<Expr> extreme(const Expr& bound, decltype(lowerBound) limit) const {
    if (bound.kind() != ExprKind::NonNegative) return std::nullopt;
    const std::optional<Expr> value = limit(bound.operand(0), [&](const Symbol& symbol) {
      return symbol.kind == SymbolKind::Index ||
             (symbol.kind == SymbolKind::Loop &&
              std::ranges::count(nest_, symbol.number, &Statement::loop) > 0);
    });
    return value ? std::optional(lessEqual(0, *value)) : std::nullopt;
  }

  Nest loopsOf(const Expr& expr) const {
    Nest loops = nest_;
    std::erase_if(loops, [&](const Statement* loop) {
      return !dependsOn(expr, {SymbolKind::Loop, loop->loop});
    });
    return loops;
  }

  /// `expr` at a row of the first operand, or at a column of the second.
  Expr at(int operand, const Expr& expr, const Expr& line, const Expr& step) const {
    return operand == 0 ? MmaTile::at(expr, line, 0, step) : MmaTile::at(expr, 0, line, step);
  }

  Order orderOf(int operand) {
    const Element& access = mma_.operands[operand].element;
    if (kernel_.buffers[access.buffer].memory != MemoryType::Shared) return Order::Scattered;
    const auto runsAlong = [&](const Expr& place) {
      const Expr start = access.index - place;
      bool moves = false;
      forEachNode(place, [&](const Expr& node) {
        moves = moves || (node.kind() == ExprKind::Symbol && dependsOn(start, node->symbol));
      });
      return !moves && facts_.alwaysMultiple(start, run);
    };
    if (runsAlong(tile_.stepLow)) return Order::AlongSteps;
    return runsAlong(operand == 0 ? tile_.rowLow : tile_.column()) ? Order::AcrossSteps
                                                                   : Order::Scattered;
  }

  bool mayReadAnywhere(int operand) const {
    const Element& access = mma_.operands[operand].element;
    return orders_[operand] != Order::Scattered && provablyNonNegative(access.index) &&
           provablyNonNegative(kernel_.buffers[access.buffer].size - 1 - access.index);
  }

  /// Declares an operand's fragments for all steps of `loops`, and gives the current one. `type` is
  /// the operand's, or Int32 for pairs of elements.
  Element declare(int operand, DataType type, const Nest& loops, Block& block) {
    const int size = fragmentSizes[operand] * sizeOf(mma_.dtype) / sizeOf(type);
    Expr count = 1;
    Expr place = 0;
    for (const Statement* loop : loops) {
      count = count * loop->extent;
      place = place * loop->extent + loop->variable;
    }
    const std::string name = kernel_.buffers[mma_.operands[operand].element.buffer].name;
    const BufferId buffer =
        kernel_.buffers.add({.name = name.empty() ? "fragment" : name + "_fragment",
                             .type = type,
                             .size = count * size,
                             .alignment = 4,
                             .written = true});
    block.push_back({.kind = StatementKind::Declare, .results = {{buffer}}});
    return {buffer, place * size};
  }

  /// The step of the first element of a fragment's pair.
  Expr stepOf(int operand, const Expr& pair) const {
    return 2 * floorMod(lane_, 4) + run * (operand == 0 ? floorDiv(pair, 2) : pair);
  }

  /// Clears the elements of a fragment of pairs at the steps where `counts` is false.
  Statement cleared(int operand, Element fragment, const Expr& counts) {
    constexpr DataType type = DataType::Int32;
    constexpr int lowHalf = 0xffff;
    const int number = kernel_.variableCount++;
    const int pairs = fragmentSizes[operand] / 2;
    const Expr pair = variable(SymbolKind::Loop, number, pairs);
    const Expr step = stepOf(operand, pair);
    const Expr mask = select(at(operand, counts, 0, step), lowHalf, 0) +
                      select(at(operand, counts, 0, step + 1), ~lowHalf, 0);
    fragment.index = fragment.index + pair;
    Statement clear{.results = {fragment},
                    .operands = std::vector<Source>(2),
                    .op = Op::BitwiseAnd,
                    .dtype = type};
    for (Source& source : clear.operands) source.dtype = source.as = type;
    clear.operands[0].element = fragment;
    clear.operands[1].scalar = mask;
    return loopOver(number, pair, pairs, ParallelType::Mma, {std::move(clear)});
  }

  /// Fills a fragment element by element, with zeros where `wanted` is false.
  Statement byElements(int operand, Element fragment, const Expr& wanted) {
    const int number = kernel_.variableCount++;
    const Expr element = variable(SymbolKind::Loop, number, fragmentSizes[operand]);
    const Expr pair = floorDiv(element, 2);
    const Expr line = floorDiv(lane_, 4) + (operand == 0 ? 8 * floorMod(pair, 2) : 0);
    const Expr step = stepOf(operand, pair) + floorMod(element, 2);
    fragment.index = fragment.index + element;
    Source source = mma_.operands[operand];
    source.element.index = at(operand, source.element.index, line, step);
    const auto copy = [&](const Source& from) {
      return Statement{.results = {fragment}, .operands = {from}, .dtype = mma_.dtype};
    };
    const Expr inside = at(operand, wanted, line, step);
    std::vector<Branch> branches = {Branch(inside, {copy(source)})};
    source.element = {};  // the scalar 0
    if (inside != 1) branches.push_back({1, {copy(source)}});
    return loopOver(number, element, fragmentSizes[operand], ParallelType::Mma,
                    {conditional(std::move(branches))});
  }

  /// Fills the fragments of all steps of `loops` by ldmatrix. Each lane names one run.
  Block byMatrices(int operand, const Element& fragment, Nest loops, bool pastEnds) {
    Statement load{.kind = StatementKind::LoadMatrices,
                   .extent = fragmentSizes[operand] / 2,
                   .results = {fragment},
                   .operands = {mma_.operands[operand]},
                   .vectorMode = pastEnds ? VectorMode::Ragged : VectorMode::Strict,
                   .transposed = orders_[operand] == Order::AcrossSteps};
    const Expr inMatrix = floorMod(lane_, run);
    const Expr odd = floorMod(floorDiv(lane_, run), 2);
    const Expr upper = floorDiv(lane_, 2 * run);
    Expr& index = load.operands[0].element.index;
    index = at(operand, index, (operand == 0 ? run * odd : 0) + (load.transposed ? 0 : inMatrix),
               run * (operand == 0 ? upper : odd) + (load.transposed ? inMatrix : 0));
    if (operand == 0 || loops.empty() || loops.back()->extent->value % 2 != 0) {
      return unrolled(loops, {std::move(load)});
    }
    // The upper half of the warp names the runs of the next tile's fragment.
    const Symbol tile = {SymbolKind::Loop, loops.back()->loop};
    const Expr pairs = loops.back()->extent->value / 2;
    const int number = kernel_.variableCount++;
    const Expr pair = variable(SymbolKind::Loop, number, pairs);
    index = substitute(index, tile, 2 * pair + upper);
    load.results[0].index = substitute(fragment.index, tile, 2 * pair);
    load.extent = 2 * load.extent;
    loops.pop_back();
    return unrolled(loops, {loopOver(number, pair, pairs, ParallelType::Mma, {std::move(load)})});
  }

  Statement multiply(const std::array<Element, 2>& fragments) const {
    Statement made{.kind = StatementKind::Mma, .results = mma_.results, .dtype = mma_.dtype};
    for (const Element& fragment : fragments) {
      made.operands.push_back({.element = fragment, .dtype = mma_.dtype, .as = mma_.dtype});
    }
    return made;
  }

  /// Loads each fragment once, and then multiplies them all.
  Block unguarded(bool pastEnds, const Expr& counts) {
    Block block;
    std::array<Element, 2> fragments;
    for (const int operand : {0, 1}) {
      const Nest loops = loopsOf(mma_.operands[operand].element.index);
      const bool isScattered = orders_[operand] == Order::Scattered;
      Element& fragment = fragments[operand];
      fragment = declare(operand, isScattered ? mma_.dtype : DataType::Int32, loops, block);
      append(block, isScattered ? unrolled(loops, {byElements(operand, fragment, 1)})
                                : byMatrices(operand, fragment, loops, pastEnds));
      if (counts != 1) append(block, unrolled(loops, {cleared(operand, fragment, counts)}));
    }
    append(block, unrolled(nest_, {multiply(fragments)}));
    return block;
  }

  /// Whether any term that counts needs the operand's element.
  Expr isWanted(int operand) const {
    const auto across = [&](const Expr& expr, int line) {
      return operand == 0 ? MmaTile::at(expr, tile_.row(), line, tile_.step())
                          : MmaTile::at(expr, line, tile_.column(), tile_.step());
    };
    std::vector<Expr> wanted;
    std::vector<Expr> irregular;
    for (const Expr& bound : conjuncts(allOf({counts_, exists_}))) {
      const bool bestAtFirst = bound.kind() == ExprKind::NonNegative &&
                               provablyNonNegative(across(bound.operand(0), 0) - bound.operand(0));
      const bool varies = operand == 0 ? tile_.variesByColumn(bound) : tile_.variesByRow(bound);
      (varies && !bestAtFirst ? irregular : wanted).push_back(bound);
    }
    // Where a hole can come before an element, every line must be tried.
    std::vector<Expr> choices;
    const int lines = operand == 0 ? MmaTile::columns : MmaTile::rows;
    for (int line = 0; line < lines; ++line) choices.push_back(across(allOf(irregular), line));
    return allOf({across(allOf(wanted), 0), anyOf(choices)});
  }

  /// For tiles that reach past an end. Few registers matter more here than few loads.
  Block guarded() {
    Block block;
    std::array<Element, 2> fragments;
    for (const int operand : {0, 1}) {
      fragments[operand] = declare(operand, mma_.dtype, {}, block);
      block.push_back(byElements(operand, fragments[operand], isWanted(operand)));
    }
    block.push_back(multiply(fragments));
    return unrolled(nest_, std::move(block));
  }

  Kernel& kernel_;
  Facts& facts_;
  Nest nest_;
  const Statement& mma_;
  MmaTile tile_;
  Expr lane_;
  Expr exists_, counts_;
  std::array<Order, 2> orders_;
};

/// The Mma statement that is all that `statement` does, with the loops over results around it.
SINTER_DECL const Statement* soleMma(const Statement& statement, Nest& nest) {
  const Statement* inner = &statement;
  std::int64_t tiles = 1;
  while (inner->kind == StatementKind::Loop && inner->body().size() == 1) {
    const std::int64_t extent = inner->extent.constant().value_or(mostTiles + 1);
    if (extent > mostTiles / tiles) return nullptr;
    tiles *= extent;
    if (extent > 1) nest.push_back(inner);
    inner = inner->body().data();
  }
  if (inner->kind != StatementKind::Mma) return nullptr;
  const auto movesResults = [&](const Statement* loop) {
    return dependsOn(inner->results[0].index, {SymbolKind::Loop, loop->loop});
  };
  return std::ranges::all_of(nest, movesResults) ? inner : nullptr;
}

SINTER_DECL void expandIn(Block& block, const KernelPart& part, Kernel& kernel, Facts& facts) {
  for (Statement& statement : block) {
    Nest nest;
    const Statement* mma = soleMma(statement, nest);
    if (mma == nullptr) {
      if (statement.kind == StatementKind::Loop) expandIn(statement.body(), part, kernel, facts);
      continue;
    }
    if (kernel.target.computeCapability < 80) {
      fail<LimitError>(
          {},
          concat("an Mma axis needs sm_80, and the target is sm_", kernel.target.computeCapability),
          "leave out scheduleMmaTile");
    }
    Statement expanded = Expander(part, kernel, facts, std::move(nest), *mma).expand();
    statement = std::move(expanded);
  }
}

}  // namespace mma_fragments

SINTER_DECL void loadMmaFragments(KernelPart& part, Kernel& kernel, Facts& facts) {
  mma_fragments::expandIn(part.body, part, kernel, facts);
}

}  // namespace sinter::detail
