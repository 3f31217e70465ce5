#pragma once

#include "sinter/attention/tiling.hpp"
#include "sinter/ir/attention_call.hpp"
#include "sinter/schedulers/reflection.ipp"
#include "sinter/support/error.hpp"

BOOST_HANA_ADAPT_STRUCT(sinter::detail::AttentionParams, wgmma, consumers, columns, stages,
                        ownStages, turns, resident, waves, sectionMiB);

namespace sinter::detail {
namespace attention_tiling {

inline constexpr int panel = 64;
/// What the driver keeps of an SM's shared memory for each block.
inline constexpr int reservedBytes = 1024;

SINTER_DECL int depthOf(const TemplateProblem& problem, int operand) {
  const std::int64_t depth = problem.facts.value(problem.operands[operand].sizes[3]);
  if (depth > attention_call::maxDepth) {
    fail<LimitError>(problem.call.where,
                     concat("attention: a dynamic depth is at most ", attention_call::maxDepth,
                            ", and this one is ", depth),
                     "declare the depth as a number");
  }
  return static_cast<int>(depth);
}

SINTER_DECL int widthOf(int depth) { return (depth + panel - 1) / panel * panel; }

/// Whether a consumer's accumulators leave it some 40 registers for everything else.
SINTER_DECL bool fitsRegisters(const AttentionShape& shape, const AttentionParams& params) {
  const int totals = (shape.firstTotals + (shape.isByKey() ? shape.secondTotals : 0)) / 2;
  const int scores = shape.isForward() ? params.columns * 3 / 4 : params.columns;
  const int warpgroups = params.consumers * params.resident;
  const bool hasAll = warpgroups == 1 || (params.wgmma && params.consumers == 2);
  return totals + scores <= (hasAll ? 200 : 128);
}

SINTER_DECL bool fits(const Target& target, const AttentionShape& shape,
                      const AttentionParams& params) {
  const int bytes = sharedBytesOf(shape, params);
  return fitsRegisters(shape, params) && bytes <= target.sharedBytesPerBlock &&
         params.resident * (bytes + reservedBytes) <= target.sharedBytesPerSm;
}

/// From the most to the least demanding. The first that fits is the choice.
SINTER_DECL std::vector<AttentionParams> ladder(const AttentionShape& shape, bool wgmma,
                                                bool fewRows) {
  std::vector<AttentionParams> all;
  if (fewRows && shape.isForward()) {
    all.push_back({.wgmma = wgmma, .stages = 3, .resident = 2});
    all.push_back({.wgmma = wgmma, .stages = 2, .resident = 2});
  }
  // At a small depth the softmax takes longer than the products, and needs more warps to fill the
  // SM.
  const bool shallow = shape.isForward() && shape.secondWidth == panel;
  if (wgmma && shallow && !fewRows && !shape.isModified) all.push_back({true, 3, 128, 2, 2, true});
  for (int consumers = fewRows ? 1 : 2; consumers >= 1; --consumers) {
    const bool turns = wgmma && consumers > 1 && !shallow;
    for (const int columns : {128, 96, 80, 64}) {
      if (columns != 64 && (!wgmma || (columns != 128 && !shape.isForward()))) continue;
      for (const auto& [stages, own] : {std::pair(3, 2), {2, 2}, {3, 1}, {2, 1}}) {
        all.push_back({wgmma, consumers, columns, stages, own, turns});
      }
    }
  }
  all.push_back({.wgmma = wgmma, .columns = 32});
  all.push_back({.wgmma = wgmma, .columns = 32, .stages = 1});
  return all;
}

/// What is worth timing beside `chosen`.
SINTER_DECL std::vector<AttentionParams> neighbours(const AttentionShape& shape,
                                                    const AttentionParams& chosen) {
  std::vector<AttentionParams> all;
  const auto vary = [&]() -> AttentionParams& { return all.emplace_back(chosen); };
  const int otherColumns = chosen.columns == 64 ? 128 : 64;
  if (chosen.consumers > 1) {
    if (chosen.wgmma) vary().turns = !chosen.turns;
    vary().sectionMiB = 32;
    vary().ownStages = 3 - chosen.ownStages;
    all.push_back({chosen.wgmma, 2, chosen.columns, chosen.stages + 1, 1, chosen.turns});
    all.push_back({chosen.wgmma, 2, otherColumns, 3, 2, chosen.turns});
  }
  if (chosen.consumers > 1 && chosen.wgmma && shape.isForward()) {
    all.push_back({true, 2, 128, 2, 2, false});
    all.push_back({true, 2, 176, 2, 1, true});
    all.push_back({true, 3, 128, 2, 2, true});
    all.push_back({true, 3, 128, 2, 2, false});
  }
  if (chosen.consumers == 1 && shape.isForward()) {
    for (const int waves : {1, 2}) {
      vary().waves = waves;
      all.push_back({.wgmma = chosen.wgmma, .columns = 128, .stages = 3, .waves = waves});
    }
    vary().stages = 2;
  }
  return all;
}

}  // namespace attention_tiling

SINTER_DECL AttentionShape::AttentionShape(const TemplateProblem& problem, AttentionPass pass)
    : pass(pass),
      firstDepth(attention_tiling::depthOf(problem, attention_call::Query)),
      secondDepth(attention_tiling::depthOf(problem, attention_call::Value)),
      firstWidth(attention_tiling::widthOf(firstDepth)),
      secondWidth(attention_tiling::widthOf(secondDepth)),
      firstTotals(isForward() ? secondWidth : firstWidth),
      secondTotals(secondWidth),
      isModified(!problem.operands[attention_call::Score].scalar) {
  const std::vector<Expr>& queries = problem.operands[attention_call::Query].sizes;
  const std::vector<Expr>& keys = problem.operands[attention_call::Key].sizes;
  Facts& facts = problem.facts;
  batches = queries[0];
  keyHeads = keys[1];
  groupSize = facts.holds(equal(queries[1], keyHeads)) ? Expr(1) : floorDiv(queries[1], keyHeads);
  rows = isByKey() ? keys[2] : queries[2];
  columns = isByKey() ? queries[2] : keys[2];
  if (isByKey() && firstWidth + secondWidth > attention_call::maxDepth) {
    slices = 2;
    firstWidth = secondWidth = attention_call::maxDepth;
    firstTotals = secondTotals = attention_call::maxDepth / slices;
  }
}

SINTER_DECL std::string toString(const AttentionParams& params) { return describeParams(params); }

SINTER_DECL int sharedBytesOf(const AttentionShape& shape, const AttentionParams& params) {
  constexpr int bookkeeping = 384;
  const int both = shape.firstWidth + shape.secondWidth;
  const int own = params.consumers * 64 * (shape.isForward() ? shape.firstWidth : both) * 2;
  const int step = params.columns * (both * 2 + (shape.isByKey() ? 8 : 0));
  return params.ownStages * own + params.stages * step + bookkeeping;
}

SINTER_DECL std::vector<AttentionParams> listAttention(const TemplateProblem& problem,
                                                       const AttentionShape& shape) {
  using namespace attention_tiling;
  const Target& target = problem.target;
  const Expr heads = shape.batches * shape.keyHeads * (shape.isByKey() ? 1 : shape.groupSize);
  const bool fewRows = problem.facts.holds(anyOf(
      {lessEqual(shape.rows, 64), less(2 * heads * ceilDiv(shape.rows, 128), target.smCount)}));
  std::vector<AttentionParams> candidates;
  const auto addFirstFit = [&](bool wgmma) {
    for (const AttentionParams& params : ladder(shape, wgmma, fewRows)) {
      if (fits(target, shape, params)) return addCandidate(candidates, params);
    }
  };
  addFirstFit(target.computeCapability == 90);
  if (candidates.empty()) {
    fail<LimitError>(problem.call.where,
                     concat("attention: this GPU has too little shared memory for a depth of ",
                            std::max(shape.firstDepth, shape.secondDepth)),
                     "use a smaller depth, or Float32");
  }
  for (const AttentionParams& params : neighbours(shape, candidates[0])) {
    if (fits(target, shape, params)) addCandidate(candidates, params);
  }
  addFirstFit(false);
  return candidates;
}

}  // namespace sinter::detail
