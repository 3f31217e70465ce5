// Each thread accumulates its own elements; threads and blocks combine once, after the loops.
//
//     for m:                          for m:
//       for k: s[m] += x[m, k, t]  ->   a = 0; for k: a += x[m, k, t]; combine(a); s[m] = a
#pragma once

#include <unordered_set>

#include "sinter/lower/mma.hpp"
#include "sinter/lower/refusal.hpp"
#include "sinter/lower/short_reductions.hpp"
#include "sinter/lower/statement_builder.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace reductions {

inline constexpr std::int64_t mostBatched = 32;        // values that combine together unasked
inline constexpr std::int64_t mostAccumulators = 512;  // for one slot, in one thread
inline constexpr std::int64_t mostHeld = 64;  // elements of a short reduction, over all its results
inline constexpr std::int64_t mostGrouped = 16;

/// Which threads and blocks a reduction spans.
struct Spread {
  std::array<bool, 3> threads = {}, blocks = {};
  bool clustered = false;

  Spread(const KernelPart& part, TensorId tensor) {
    for (const AxisId axis : part.graph[tensor].loop) {
      const ParallelType type = (*part.loops)[axis].type;
      if (!part.graph[axis].isReduction() || !isLaunched(type)) continue;
      (isBlock(type) ? blocks : threads)[dimensionOf(type)] = true;
    }
    clustered = part.loops->clusterSize > 1 && blocks == std::array{true, false, false};
  }
  bool crossesBlocks() const { return contains(blocks, true); }
  bool crossesThreads() const { return crossesBlocks() || contains(threads, true); }
};

/// The loops that one set of accumulators lives through.
class Scope {
 public:
  Scope(const KernelPart& part, TensorId tensor)
      : part_(part), tensor_(tensor), nest(part.loops->nestOf(tensor)) {
    while (depth < length(nest) && kindAlong(nest[depth]) != AxisKind::Reduction) ++depth;
    if (Spread(part, tensor).crossesThreads()) batch();
    for (int k = depth; k < length(nest); ++k) {
      if (kindAlong(nest[k]) == AxisKind::Iteration) kept.push_back(nest[k]);
    }
    for (const int place : laneLoops(part, tensor)) {
      if (kindAlong(place) == AxisKind::Iteration) kept.push_back(place);
    }
  }

  /// Broadcast also for a loop that is not the tensor's own.
  AxisKind kindAlong(int place) const {
    for (const AxisId axis : part_.graph[tensor_].loop) {
      if (part_.loops->classOf(axis) == place) return part_.graph[axis].kind;
    }
    return AxisKind::Broadcast;
  }

  /// The product of the kept loops' extents, and the place within it.
  std::pair<Expr, Expr> sizeAndIndex() const { return linearized(*part_.loops, kept); }
  bool isEmpty() const { return sizeAndIndex().first == 0; }

  static std::pair<Expr, Expr> linearized(const Loops& loops, const std::vector<int>& classes) {
    Expr size = 1;
    Expr index = 0;
    for (const int place : classes) {
      size = size * loops.classes[place].extent;
      index = index * loops.classes[place].extent + loops.classes[place].variable;
    }
    return {size, index};
  }

 private:
  /// Takes in short private loops, so that their values cross threads behind one barrier.
  void batch() {
    int floor = 0;
    for (const TensorId result : part_.definitionOf(tensor_).results) {
      for (const TensorId consumer : part_.graph.consumers(result)) {
        floor = std::max(floor, sharedDepth(*part_.loops, result, consumer));
      }
    }
    std::int64_t values = 1;
    for (int k = length(nest) - 1; k >= floor; --k) {
      const AxisKind kind = kindAlong(nest[k]);
      if (kind == AxisKind::Reduction) continue;
      const std::int64_t extent = part_.loops->classes[nest[k]].extent.constant().value_or(0);
      if (kind == AxisKind::Broadcast || extent == 0 || extent > mostBatched / values) return;
      values *= extent;
      depth = std::min(depth, k);
    }
  }

  const KernelPart& part_;
  TensorId tensor_;

 public:
  std::vector<int> nest;
  int depth = 0;          // the loops of the nest that lie outside
  std::vector<int> kept;  // the iteration loops inside, each of which has its own accumulators
};

class Builder {
 public:
  Builder(KernelPart& part, Kernel& kernel, TensorId tensor, bool approximate)
      : part_(part),
        graph_(part.graph),
        loops_(*part.loops),
        kernel_(kernel),
        tensor_(tensor),
        operation_(part.definitionOf(tensor)),
        spread_(part, tensor),
        scope_(part, tensor),
        approximate_(approximate) {}

  void build(Placement& placement) {
    check();
    Placement::Surround surround{scope_.depth};
    const bool inPlace = accumulatesInPlace();
    std::vector<Element> accumulators;
    for (const TensorId result : operation_.results) {
      accumulators.push_back(inPlace ? resultAccess(part_, result) : accumulator(result, surround));
    }
    Statement start = reducing(StatementKind::Initialize, accumulators);
    const bool guarded = inPlace && !hasPlacesForHoles(part_, tensor_);
    if (guarded) guardResult(start, tensor_);
    const bool hasSpare = !inPlace && scope_.isEmpty();
    append(surround.before,
           insideLoops(loops_, hasSpare ? std::vector<int>{} : scope_.kept, {std::move(start)}));

    const LoopFrame frame(graph_, loops_, tensor_, LoopFrame::Span::Whole);
    const OperandReader reader(part_, frame);
    Statement step = reducing(StatementKind::Accumulate, accumulators);
    for (const Operand& operand : operation_.operands) {
      if (!operand.isIndex) step.operands.push_back(reader.value(operand));
    }
    step.lets = reader.lets();
    step.bounds = frame.bounds();
    step.predicate = allOf({frame.withinLaunch(), guarded ? writerPredicate(part_, tensor_) : 1,
                            spread_.crossesBlocks() ? 1 : lastBlockPredicate(part_, tensor_)});
    if (usesTensorCores(graph_, tensor_)) {
      placement.statements = {mmaStatement(part_, kernel_, frame, step)};
    } else {
      Block steps = guarded ? Block{} : shorten(step, surround);
      if (!step.reducers.empty()) steps.push_back(std::move(step));
      placement.statements = insideLoops(loops_, laneLoops(part_, tensor_), std::move(steps));
    }

    if (spread_.crossesThreads()) surround.after.push_back(combine(accumulators));
    if (!inPlace) append(surround.after, insideLoops(loops_, scope_.kept, stores(accumulators)));
    placement.surrounds.push_back(std::move(surround));
  }

 private:
  [[noreturn]] void refuse(std::string_view cause, std::string_view fix) const {
    refuseLowering(graph_, tensor_, concat("the reduction ", quoted(graph_, tensor_), " ", cause),
                   fix);
  }

  void check() const {
    std::int64_t grouped = 0;
    for (const AxisId axis : graph_[tensor_].loop) {
      const LoopClass& loop = loops_[axis];
      const int place = indexOf(graph_[tensor_].loop, axis);
      if (loop.type == ParallelType::Group) {
        grouped = std::max<std::int64_t>(grouped, length(operation_.reducers)) * loop.extent->value;
      }
      if (!graph_[axis].isReduction()) continue;
      if (loops_.terms[loop.term].exact != loops_.terms.classOf(axis)) {
        refuse(concat("would take each element several times, as inlining merges its axis ", place,
                      " with another"),
               "inline its producers left of that axis");
      }
      if (spread_.crossesBlocks() && !isLaunched(loop.type) && loop.extent != 1) {
        refuse(concat("crosses blocks, and also has the serial reduction axis ", place),
               "rFactor the serial reduction axes first");
      }
    }
    for (int k = scope_.depth; k < length(scope_.nest); ++k) {
      const LoopClass& loop = loops_.classes[scope_.nest[k]];
      if (scope_.kindAlong(scope_.nest[k]) != AxisKind::Broadcast || loop.extent == 1) continue;
      refuse(concat("would take each element several times, as it runs inside the loop of ",
                    axisName(graph_, loop.tensor, loop.axis)),
             "inline its producers left of its first reduction axis");
    }
    if (spread_.clustered && loops_.launch[ParallelType::BIDx] != loops_.clusterSize) {
      refuse(concat("crosses the blocks of a cluster of ", loops_.clusterSize,
                    ", but the kernel also binds BIDx to an axis that may be longer"),
             "give every BIDx axis the extent of the cluster, or use no cluster");
    }
    if (grouped > 0 && !spread_.crossesBlocks()) {
      refuse("has a Group axis, but does not cross blocks",
             "use Unroll, which groups within a block");
    }
    if (grouped > mostGrouped) {
      refuse(concat("groups ", grouped, " reductions, and the limit is ", mostGrouped),
             "split the Group axis and group only its inner part");
    }
  }

  /// The statements that stand in for part of `step`, if each thread has only a few elements.
  Block shorten(Statement& step, Placement::Surround& surround) {
    std::vector<int> reduced;
    for (int k = scope_.depth; k < length(scope_.nest); ++k) {
      if (scope_.kindAlong(scope_.nest[k]) == AxisKind::Reduction)
        reduced.push_back(scope_.nest[k]);
    }
    const auto [results, result] = scope_.sizeAndIndex();
    const auto [elements, element] = Scope::linearized(loops_, reduced);
    const std::int64_t count = elements.constant().value_or(0);
    const std::int64_t all = (elements * results).constant().value_or(0);
    if (count < 1 || count > mostShortElements || all < 1 || all > mostHeld || !step.lets.empty()) {
      return {};
    }
    ShortReduction made{results, result, elements, element,
                        [&](Block body) { return insideLoops(loops_, reduced, std::move(body)); }};
    shortenMerges(kernel_, step, made);
    if (made.step.empty()) return {};
    append(surround.before, std::move(made.declarations));
    append(surround.before, insideLoops(loops_, scope_.kept, std::move(made.start)));
    append(surround.after, insideLoops(loops_, scope_.kept, std::move(made.finish)));
    return std::move(made.step);
  }

  bool accumulatesInPlace() const {
    const MemoryType memory = graph_[tensor_].memory;
    const auto suits = [&](TensorId result) {
      const BufferId buffer = part_.storage[result.value].buffer;
      return buffer && graph_[result].memory == memory &&
             !isNarrowFloat(kernel_.buffers[buffer].type);
    };
    const bool foreign =
        memory == MemoryType::Global && !part_.frames.at(tensor_).foreign().empty();
    const bool can =
        !spread_.crossesThreads() && !foreign && std::ranges::all_of(operation_.results, suits);
    const std::int64_t size = scope_.sizeAndIndex().first.constant().value_or(mostAccumulators + 1);
    if (size <= mostAccumulators) return can && memory == MemoryType::Local;
    if (can && (memory == MemoryType::Local || !usesTensorCores(graph_, tensor_))) return true;
    refuse("has more iteration axes inside its reduction loop than registers can accumulate",
           "reorder those axes left of the serial reduction axes, or bind them to threads");
  }

  /// With no results there is a spare one, since blocks still meet to find the last of them.
  Element accumulator(TensorId result, Placement::Surround& surround) {
    const auto [size, index] =
        scope_.isEmpty() ? std::pair<Expr, Expr>(1, 0) : scope_.sizeAndIndex();
    const std::string& name = graph_[result].name;
    const BufferId buffer = kernel_.buffers.add({.name = name.empty() ? name : name + "_partial",
                                                 .type = computeType(graph_[result].dtype),
                                                 .size = size,
                                                 .written = true});
    surround.before.push_back({.kind = StatementKind::Declare, .results = {{buffer}}});
    return {buffer, index};
  }

  Statement reducing(StatementKind kind, std::vector<Element> results) const {
    return {.kind = kind,
            .results = std::move(results),
            .reducers = operation_.reducers,
            .approximate = approximate_};
  }

  void guardResult(Statement& statement, TensorId result) const {
    const LoopFrame& frame = part_.frames.at(result);
    statement.bounds = frame.bounds();
    statement.predicate = allOf(
        {frame.withinLaunch(), writerPredicate(part_, result), lastBlockPredicate(part_, result)});
  }

  Block stores(const std::vector<Element>& accumulators) {
    Block block;
    for (int slot = 0; slot < length(accumulators); ++slot) {
      const TensorId result = operation_.results[slot];
      if (!part_.isNeeded(result)) continue;
      const DataType dtype = graph_[result].dtype;
      block.push_back({.results = {resultAccess(part_, result)},
                       .operands = {{.element = accumulators[slot], .dtype = dtype, .as = dtype}},
                       .dtype = dtype});
      if (!hasPlacesForHoles(part_, result)) guardResult(block.back(), result);
    }
    return block;
  }

  Statement combine(std::vector<Element> accumulators) {
    for (Element& whole : accumulators) whole.index = 0;
    Statement statement = reducing(StatementKind::Combine, std::move(accumulators));
    const auto [entries, entry] =
        Scope::linearized(loops_, {scope_.nest.begin(), scope_.nest.begin() + scope_.depth});
    Collective collective{.threads = spread_.threads,
                          .blocks = spread_.blocks,
                          .blockDim = loops_.launch.block(),
                          .gridDim = loops_.launch.grid()};
    if (spread_.clustered) {
      collective.form = CollectiveForm::Cluster;
    } else if (spread_.crossesBlocks() && part_.lastBlocks.contains(tensor_)) {
      collective.form = CollectiveForm::LastBlock;
      statement.variable = part_.lastBlocks.at(tensor_).flag;
    } else if (spread_.crossesBlocks()) {
      collective.form = CollectiveForm::GridAll;
    }
    statement.exchange = {.collective = collective,
                          .entry = needsEntries(collective) ? entry : 0,
                          .entries = entries};
    return statement;
  }

  KernelPart& part_;
  const Graph& graph_;
  Loops& loops_;
  Kernel& kernel_;
  TensorId tensor_;
  const Operation& operation_;
  Spread spread_;
  Scope scope_;
  bool approximate_;
};

/// The reduction's results and all that follows from them, if one block can compute all that.
SINTER_DECL std::optional<std::vector<TensorId>> finishedInOneBlock(const KernelPart& part,
                                                                    TensorId tensor) {
  const Loops& loops = *part.loops;
  const Spread spread(part, tensor);
  const Scope scope(part, tensor);
  // Another block may come last in each step of a loop, so everything must happen in that step.
  int depth = scope.depth;
  while (depth > 0 && loops.classes[scope.nest[depth - 1]].extent == 1) --depth;
  std::vector<TensorId> found = part.definitionOf(tensor).results;
  std::unordered_set<TensorId> seen(found.begin(), found.end());
  for (int next = 0; next < length(found); ++next) {
    for (const TensorId consumer : part.graph.consumers(found[next])) {
      if (!seen.insert(consumer).second) continue;
      const auto needsOtherBlocks = [&](AxisId axis) {
        const ParallelType type = loops[axis].type;
        return isBlock(type) && !part.graph[axis].isBroadcast() &&
               (spread.blocks[dimensionOf(type)] || part.graph[axis].isReduction());
      };
      const bool accumulatesOverSteps = part.definitionOf(consumer).kind == OpKind::Reduction &&
                                        Scope(part, consumer).depth < depth;
      if (part.lastBlocks.contains(consumer) || sharedDepth(loops, tensor, consumer) < depth ||
          part.graph[consumer].circularStages > 0 ||
          std::ranges::any_of(part.graph[consumer].loop, needsOtherBlocks) ||
          accumulatesOverSteps) {
        return std::nullopt;
      }
      found.push_back(consumer);
    }
  }
  return found;
}

}  // namespace reductions

SINTER_DECL void chooseLastBlocks(KernelPart& part) {
  int flags = 0;
  for (const TensorId tensor : part.tensors) {
    if (!part.leads(tensor) || part.definitionOf(tensor).kind != OpKind::Reduction) continue;
    const reductions::Spread spread(part, tensor);
    if (!spread.crossesBlocks() || spread.clustered) continue;
    if (const auto tensors = reductions::finishedInOneBlock(part, tensor)) {
      const LastBlock last = {variable(SymbolKind::Data, --flags, 2), spread.blocks};
      for (const TensorId follower : *tensors) part.lastBlocks.emplace(follower, last);
    }
  }
}

SINTER_DECL void buildReduction(KernelPart& part, Kernel& kernel, TensorId tensor, bool approximate,
                                Placement& placement) {
  reductions::Builder(part, kernel, tensor, approximate).build(placement);
}

}  // namespace sinter::detail
