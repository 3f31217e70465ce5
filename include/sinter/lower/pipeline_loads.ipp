#pragma once

#include <map>

#include "sinter/lower/passes.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/lower/statement_builder.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace pipelining {

SINTER_DECL void checkSource(const KernelPart& part, TensorId tensor) {
  const Graph& graph = part.graph;
  const Operation& operation = part.definitionOf(tensor);
  const std::vector<TensorId> sources = graph.producers(tensor);
  const auto refuse = [&](std::string_view cause, std::string_view fix) {
    refuseLowering(graph, tensor, concat("the circular buffer ", quoted(graph, tensor), " ", cause),
                   fix);
  };
  if ((!operation.isCopy() && operation.kind != OpKind::View) || sources.size() != 1 ||
      graph[sources[0]].memory <= graph[tensor].memory) {
    refuse("is not a copy from Global to Shared or Local memory, or from Shared to Local",
           "call circularBuffer on the cacheAfter() of the tensor to load");
  }
  const LoopClass& loop = part.loops->classes[part.storage[tensor.value].circularLoop];
  if (!graph.isInput(sources[0]) && sharedDepth(*part.loops, sources[0], tensor) > loop.depth) {
    refuse(concat("would load ahead from ", quoted(graph, sources[0]),
                  ", which is computed in the same loop"),
           "inline the source further out");
  }
}

SINTER_DECL bool variesWith(const Block& block, const Statement& loop) {
  bool varies = false;
  forEachStatement(block, [&](const Statement& statement) {
    forEachIndex(statement, [&](const Expr& index) {
      varies = varies || dependsOn(index, {SymbolKind::Loop, loop.loop});
    });
  });
  return varies;
}

/// Moves the statement that writes `buffer` out of `block`, with copies of the loops around it.
SINTER_DECL Block extract(Block& block, BufferId buffer) {
  Block taken;
  std::erase_if(block, [&](const Statement& statement) {
    bool writes = false;
    bool writesOthers = false;
    forEachAccessWithin(statement, [&](const Element& access, bool write) {
      if (write) (access.buffer == buffer ? writes : writesOthers) = true;
    });
    if (writes && !writesOthers) taken.push_back(statement);
    return writes && !writesOthers;
  });
  for (Statement& loop : block) {
    if (!taken.empty() || loop.kind != StatementKind::Loop) continue;
    Block inner = extract(loop.body(), buffer);
    if (inner.empty()) continue;
    // Two copies in flight to one place are undefined, even of the same value.
    if (!variesWith(inner, loop)) return inner;
    taken.push_back(
        loopOver(loop.loop, loop.variable, loop.extent, loop.loopType, std::move(inner)));
  }
  return taken;
}

SINTER_DECL void addBounds(Block& block, const Expr& condition) {
  for (Statement& statement : block) {
    if (statement.kind == StatementKind::Loop) {
      addBounds(statement.body(), condition);
    } else {
      statement.bounds = allOf({statement.bounds, condition});
    }
  }
}

/// `load`, for the iteration `step` of `loop`, if there is one and `wanted` holds.
SINTER_DECL Block atStep(Block load, const LoopClass& loop, const Expr& step, const Expr& wanted) {
  Rewriter toStep = Rewriter::ofSymbols([&](const Symbol& symbol) {
    return symbol == Symbol{SymbolKind::Loop, loop.number} ? std::optional(step) : std::nullopt;
  });
  rewriteIndices(load, std::ref(toStep));
  addBounds(load, allOf({less(step, loop.extent), wanted}));
  return load;
}

/// Rewrites `main`, and returns what must stand before it. One barrier in each iteration serves
/// twice: the slot to read is complete, and everyone has left the slot to be loaded.
SINTER_DECL Statement pipeline(KernelPart& part, Kernel& kernel, Statement& main,
                               const std::vector<TensorId>& tensors, bool& crossesThreads) {
  const LoopClass& loop = part.loops->classes[part.storage[tensors[0].value].circularLoop];
  const auto stagesOf = [&](TensorId tensor) { return part.graph[tensor].circularStages; };
  const int fewest = stagesOf(std::ranges::min(tensors, {}, stagesOf));
  const int most = stagesOf(std::ranges::max(tensors, {}, stagesOf));
  const int number = kernel.variableCount++;
  Statement prologue = loopOver(number, variable(SymbolKind::Loop, number, most - 1), most - 1,
                                ParallelType::Serial, {});
  Block ahead;
  bool asynchronous = false;
  for (const TensorId tensor : tensors) {
    const BufferId buffer = part.storage[tensor.value].buffer;
    const bool shared = part.graph[tensor].memory == MemoryType::Shared;
    Block load = extract(main.body(), buffer);
    forEachStatement(load, [&](Statement& statement) { statement.asynchronous = shared; });
    const int lead = stagesOf(tensor) - 1;
    append(prologue.body(), atStep(load, loop, prologue.variable, less(prologue.variable, lead)));
    append(ahead, atStep(load, loop, loop.variable + lead, 1));
    forEachStatement(main.body(), [&](Statement& statement) {
      const auto takeOver = [&](Element& read) {
        if (read.buffer != buffer) return;
        crossesThreads =
            std::exchange(read.reach, Reach::Thread) != Reach::Thread || crossesThreads;
      };
      for (Source& operand : statement.operands) takeOver(operand.element);
      for (Let& let : statement.lets) takeOver(let.source.element);
    });
    asynchronous = asynchronous || shared;
    // Registers can only be named by constants.
    if (!shared) main.unrollFactor = stagesOf(tensor);
  }
  Block body;
  if (asynchronous) {
    prologue.body().push_back({.kind = StatementKind::CommitCopies});
    ahead.push_back({.kind = StatementKind::CommitCopies});
    body.push_back({.kind = StatementKind::WaitCopies, .extent = fewest - 2});
  }
  if (crossesThreads) body.push_back({.kind = StatementKind::Barrier});
  // Tensor cores would stand idle while the copies are issued. With a third stage those can wait.
  bool multiplies = false;
  forEachStatement(main.body(), [&](const Statement& statement) {
    multiplies = multiplies || statement.kind == StatementKind::Mma;
  });
  const bool loadsLast = multiplies && fewest > 2;
  append(body, std::move(loadsLast ? main.body() : ahead));
  append(body, std::move(loadsLast ? ahead : main.body()));
  main.body() = std::move(body);
  return prologue;
}

}  // namespace pipelining

SINTER_DECL void pipelineLoads(KernelPart& part, Kernel& kernel) {
  std::map<int, std::vector<TensorId>> byLoop;
  for (const TensorId tensor : part.tensors) {
    const int place = part.storage[tensor.value].circularLoop;
    if (place < 0) continue;
    pipelining::checkSource(part, tensor);
    byLoop[part.loops->classes[place].number].push_back(tensor);
  }
  // Outer loops first, so that a load leaves the loops below its own before they are rewritten.
  const std::function<void(Block&, bool)> visit = [&](Block& block, bool repeats) {
    for (int k = 0; k < length(block); ++k) {
      if (block[k].kind != StatementKind::Loop) continue;
      const auto found = byLoop.find(block[k].loop);
      const auto holdsLoad = [&] {
        bool writes = false;
        forEachAccessWithin(block[k], [&](const Element& access, bool write) {
          writes =
              writes || (write && access.buffer == part.storage[found->second[0].value].buffer);
        });
        return writes;
      };
      if (found != byLoop.end() && holdsLoad()) {
        bool crossesThreads = false;
        Statement prologue =
            pipelining::pipeline(part, kernel, block[k], found->second, crossesThreads);
        byLoop.erase(found);
        block.insert(block.begin() + k++, std::move(prologue));
        if (crossesThreads && repeats) {
          block.insert(block.begin() + k + 1, {.kind = StatementKind::Barrier});
        }
      }
      visit(block[k].body(), repeats || block[k].extent != 1);
    }
  };
  if (!byLoop.empty()) visit(part.body, false);
}

}  // namespace sinter::detail
