#pragma once

#include "sinter/lower/passes.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace specialization {

/// A tensor that is inlined into a loop over an axis that it lacks is not computed if that axis is
/// empty. That is fine only if nothing needs it then.
SINTER_DECL void checkEmptyLoops(const KernelPart& part, Facts& facts) {
  const Graph& graph = part.graph;
  const Loops& loops = *part.loops;
  const auto isEmpty = [&](const Expr& extent) {
    return !facts.holds(less(0, facts.specialize(extent)));
  };
  if (std::ranges::none_of(loops.classes, isEmpty, &LoopClass::extent)) return;

  const auto runs = [&](TensorId tensor, bool withReductions) {
    std::vector<int> classes = loops.nestOf(tensor);
    for (const AxisId axis : graph[tensor].loop) {
      if (!graph[axis].isBroadcast()) classes.push_back(loops.classOf(axis));
      if (graph[axis].isReduction() && !withReductions) std::erase(classes, loops.classOf(axis));
    }
    return std::ranges::none_of(classes,
                                [&](int place) { return isEmpty(loops.classes[place].extent); });
  };
  for (const TensorId tensor : part.tensors) {
    if (graph.isInput(tensor) || runs(tensor, false)) continue;
    if (std::ranges::any_of(graph.shape(tensor), isEmpty)) continue;
    const auto reads = [&](TensorId consumer) { return runs(consumer, true); };
    if (part.isOutput[tensor.value] || std::ranges::any_of(graph.consumers(tensor), reads)) {
      fail<ArgumentError>(
          graph[tensor].inlinedAt,
          concat("the schedule computes ", quoted(graph, tensor),
                 " inside a loop over another tensor's axis, which is empty in this call"),
          "inline it left of that loop, or leave the fusion unscheduled");
    }
  }
}

SINTER_DECL bool neverRuns(const Statement& statement) {
  if (statement.bounds == 0 || statement.predicate == 0) return true;
  if (statement.kind == StatementKind::Loop)
    return statement.extent->bounds.high <= 0 || statement.body().empty();
  return statement.kind == StatementKind::If && statement.branches.empty();
}

SINTER_DECL void prune(Block& block) {
  for (Statement& statement : block) {
    std::vector<Branch>& branches = statement.branches;
    std::erase_if(branches, [](const Branch& branch) { return branch.condition == 0; });
    const auto certain = std::ranges::find(branches, Expr(1), &Branch::condition);
    if (certain != branches.end()) branches.erase(certain + 1, branches.end());
  }
  std::erase_if(block, neverRuns);
}

/// The results that a Combine carries, if the slots of one make a struct without padding; else 1.
SINTER_DECL int separableItems(const Kernel& kernel, const Statement& combine) {
  int bytes = 0;
  int alignment = 4;
  for (const Element& slot : combine.results) {
    bytes += sizeOf(kernel.buffers[slot.buffer].type);
    alignment = std::max(alignment, sizeOf(kernel.buffers[slot.buffer].type));
  }
  const Expr& count = kernel.buffers[combine.results[0].buffer].size;
  return bytes % alignment == 0 ? static_cast<int>(count->value) : 1;
}

SINTER_DECL void sizeExchange(Statement& combine, Kernel& kernel, Facts& facts) {
  Exchange& exchange = *combine.exchange;
  Collective& collective = exchange.collective;
  for (Expr& extent : collective.blockDim) extent = facts.specialize(extent);
  for (Expr& extent : collective.gridDim) extent = facts.specialize(extent);
  exchange.entries = facts.specialize(exchange.entries);
  collective.repeated = exchange.entries != 1;
  collective.partialBytes = partialBytes(kernel, combine);
  collective.items = separableItems(kernel, combine);

  const Expr entries = needsEntries(collective) ? exchange.entries : 1;
  const auto scratch = [&](const char* name, MemoryType memory, const Expr& words, bool zeroed) {
    if (words == 0) return BufferId{};
    return kernel.buffers.add({.name = name,
                               .type = DataType::Int32,
                               .memory = memory,
                               .size = words,
                               .zeroed = zeroed,
                               .written = true});
  };
  exchange.shared =
      scratch("exchange", MemoryType::Shared, ceilDiv(sharedBytes(collective), 4), false);
  exchange.workspace = scratch("partials", MemoryType::Global,
                               ceilDiv(workspaceBytes(collective), 4) * entries, false);
  exchange.counters =
      scratch("arrivals", MemoryType::Global, counterCount(collective) * entries, true);
  if (collective.form == CollectiveForm::GridAll) kernel.signature.cooperative = true;
}

}  // namespace specialization

SINTER_DECL void specialize(KernelPart& part, Kernel& kernel, Facts& facts) {
  specialization::checkEmptyLoops(part, facts);
  rewriteIndices(part.body, [&](const Expr& expr) { return facts.specialize(expr); });
  forEachBlock(part.body, specialization::prune);
  for (const TensorId tensor : part.tensors) {
    if (const BufferId buffer = part.storage[tensor.value].buffer) {
      kernel.buffers[buffer].size = facts.specialize(kernel.buffers[buffer].size);
    }
  }
  forEachStatement(part.body, [&](Statement& statement) {
    if (statement.exchange) specialization::sizeExchange(statement, kernel, facts);
  });
}

}  // namespace sinter::detail
