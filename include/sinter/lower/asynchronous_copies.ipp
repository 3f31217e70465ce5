#pragma once

#include "sinter/lower/passes.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace asynchronous_copies {

inline constexpr int bulkAlignment = 16;

SINTER_DECL bool touches(const Statement& statement, BufferId buffer, bool writing) {
  bool found = false;
  forEachAccessWithin(statement, [&](const Element& element, bool writes) {
    found = found || (element.buffer == buffer && writes == writing);
  });
  return found;
}

/// The place of the first statement from `start` on that touches the buffer so, or the block's end.
SINTER_DECL int firstTouch(const Block& block, int start, BufferId buffer, bool writing) {
  while (start < length(block) && !touches(block[start], buffer, writing)) ++start;
  return start;
}

/// Waits for the copies into `buffer` as late as it can.
SINTER_DECL void awaitCopies(Block& block, BufferId buffer) {
  const int writer = firstTouch(block, 0, buffer, true);
  const int reader = firstTouch(block, writer, buffer, false);
  if (writer == length(block)) return;
  if (reader == writer) return awaitCopies(block[writer].body(), buffer);
  // The wait counts as the write, so that any barrier for other threads comes after it.
  block.insert(block.begin() + reader, {.kind = StatementKind::WaitCopies, .results = {{buffer}}});
  block.insert(block.begin() + writer + 1, {.kind = StatementKind::CommitCopies});
}

/// How many steps of `loop`, from the first, satisfy `bound`.
SINTER_DECL std::optional<Expr> stepsWithin(const Expr& bound, const Statement& loop) {
  const Symbol lane = loop.variable->symbol;
  if (!dependsOn(bound, lane)) return select(bound, loop.extent, 0);
  if (bound.kind() != ExprKind::NonNegative) return std::nullopt;
  Expr room = bound.operand(0);
  for (const Expr& term : bound.operand(0)->operands) {
    // A bound on the rows of merged rows: x / d <= c is x < (c + 1) * d.
    const bool isRow = term.kind() == ExprKind::Div && dependsOn(term, lane);
    if (isRow && !dependsOn(room + term, lane))
      room = (room + term + 1) * term.operand(1) - 1 - term.operand(0);
  }
  if (dependsOn(room + loop.variable, lane)) return std::nullopt;
  return room + loop.variable + 1;
}

class BulkCopier {
 public:
  BulkCopier(KernelPart& part, Kernel& kernel, Facts& facts)
      : part_(part), kernel_(kernel), facts_(facts) {}

  void visit(Block& block, bool repeats) {
    for (int k = 0; k < length(block); ++k) {
      if (block[k].kind != StatementKind::Loop) continue;
      if (block[k].loopType != ParallelType::Bulk || block[k].extent == 1) {
        visit(block[k].body(), repeats || block[k].extent != 1);
        continue;
      }
      block[k] = bulkCopy(block[k]);
      const Element tile = block[k].results[0];
      const Statement wait{
          .kind = StatementKind::WaitBulk, .extent = repeats, .results = {block[k].results[1]}};
      block.insert(block.begin() + firstTouch(block, k, tile.buffer, false), wait);
      keepSkew(tile.buffer, block[k].operands[0].element);
    }
  }

 private:
  Statement bulkCopy(const Statement& loop) {
    const Statement& copy = loop.body()[0];
    const Symbol lane = loop.variable->symbol;
    Source source = copy.operands[0];
    const std::string name = "`" + kernel_.buffers[source.element.buffer].name + "`";
    if (kernel_.target.computeCapability < 90) {
      fail<LimitError>({},
                       concat("the bulk copy of ", name, " needs sm_90, and the target is sm_",
                              kernel_.target.computeCapability),
                       "use a vectorized copy with CopyMode::Async");
    }
    const auto refuse = [&] {
      fail<ArgumentError>(
          {},
          concat("the Bulk axis of the copy of ", name, " is not one contiguous run of its memory"),
          "pass a dense tensor, or copy one row at a time");
    };
    source.element.index = source.element.index - loop.variable;
    if (dependsOn(source.element.index, lane)) refuse();
    Expr count = loop.extent;
    for (const Expr& bound : conjuncts(allOf({copy.bounds, copy.predicate}))) {
      // All the threads take part, not just the first.
      if (bound.uses(SymbolKind::Thread)) continue;
      const std::optional<Expr> steps = stepsWithin(bound, loop);
      if (!steps) refuse();
      count = minOf(count, steps.value_or(0));
    }
    const BufferId mbarrier = kernel_.buffers.add({.name = "arrival",
                                                   .type = DataType::Int64,
                                                   .memory = MemoryType::Shared,
                                                   .written = true});
    return {.kind = StatementKind::BulkCopy,
            .extent = maxOf(count, 0),
            .results = {{copy.results[0].buffer}, {mbarrier}},
            .operands = {source}};
  }

  /// A bulk copy needs both sides aligned alike, so the tile starts where its source does.
  void keepSkew(BufferId tile, const Element& start) {
    const Buffer& source = kernel_.buffers[start.buffer];
    const int unit = bulkAlignment / sizeOf(source.type);
    const Expr first = start.index + floorMod(floorDiv(source.address, sizeOf(source.type)), unit);
    if (facts_.alwaysMultiple(first, unit)) return;
    const Expr skew = floorMod(first, unit);
    kernel_.buffers[tile].size = kernel_.buffers[tile].size + unit - 1;
    const auto shift = [&](Element& element) {
      if (element.buffer == tile) element.index = element.index + skew;
    };
    forEachStatement(part_.body, [&](Statement& statement) {
      for (Element& result : statement.results) shift(result);
      for (Source& operand : statement.operands) shift(operand.element);
      for (Let& let : statement.lets) shift(let.source.element);
    });
  }

  KernelPart& part_;
  Kernel& kernel_;
  Facts& facts_;
};

SINTER_DECL bool isBulk(const KernelPart& part, TensorId tensor) {
  return std::ranges::any_of(part.graph[tensor].loop, [&](AxisId axis) {
    return (*part.loops)[axis].type == ParallelType::Bulk && !part.graph[axis].isBroadcast();
  });
}

}  // namespace asynchronous_copies

SINTER_DECL void checkAsynchronousCopies(KernelPart& part, Kernel& /*kernel*/) {
  const Graph& graph = part.graph;
  for (const TensorId tensor : part.tensors) {
    if (graph.isInput(tensor)) continue;
    const bool bulk = asynchronous_copies::isBulk(part, tensor);
    if (!bulk && graph[tensor].copyMode != CopyMode::Async) continue;
    const auto refuse = [&](std::string_view cause, std::string_view fix) {
      refuseLowering(graph, tensor,
                     concat(quoted(graph, tensor), " is ", bulk ? "a bulk" : "an asynchronous",
                            " copy, but ", cause),
                     fix);
    };
    const Operation& operation = part.definitionOf(tensor);
    const TensorId source = operation.operands[0].tensor;
    const bool copies = operation.isCopy() || (operation.kind == OpKind::View && !bulk);
    if (!copies || !source || !graph.isInput(source) ||
        graph[tensor].memory != MemoryType::Shared) {
      refuse("does not copy an input to Shared memory",
             "use the input's cacheAfter(), and make it Shared");
    }
    if (!bulk) continue;
    const std::vector<AxisId>& stored = part.storage[tensor.value].axes;
    const auto transforms = graph.transformsBetween({}, graph[tensor].loop);
    const auto swizzles = [&](TransformId id) { return graph[id].kind == TransformKind::Swizzle; };
    if (stored.size() != 1 || graph[tensor].circularStages > 0 ||
        std::ranges::any_of(transforms, swizzles)) {
      refuse("holds more than its one Bulk axis, or is swizzled or circular",
             "merge what it holds into the Bulk axis, and inline the rest or bind it to blocks");
    }
  }
}

SINTER_DECL void startAsynchronousCopies(KernelPart& part, Kernel& kernel, Facts& facts) {
  using namespace asynchronous_copies;
  bool anyBulk = false;
  for (const TensorId tensor : part.tensors) {
    if (part.graph.isInput(tensor)) continue;
    const BufferId buffer = part.storage[tensor.value].buffer;
    if (isBulk(part, tensor)) {
      anyBulk = true;
    } else if (part.graph[tensor].copyMode == CopyMode::Async &&
               part.graph[tensor].circularStages == 0) {
      forEachStatement(part.body, [&](Statement& statement) {
        if (!statement.results.empty() && statement.results[0].buffer == buffer)
          statement.asynchronous = true;
      });
      awaitCopies(part.body, buffer);
    }
  }
  if (anyBulk) BulkCopier(part, kernel, facts).visit(part.body, false);
}

}  // namespace sinter::detail
