#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <unordered_set>

#include "sinter/dsl/access.hpp"
#include "sinter/kernel/launch.hpp"
#include "sinter/lower/lower.hpp"
#include "sinter/schedulers/final_params.hpp"
#include "sinter/schedulers/scheduler.hpp"
#include "sinter/schedulers/trial.hpp"
#include "sinter/segment/launches.hpp"
#include "sinter/segment/peel.hpp"
#include "sinter/segment/template_launch.hpp"
#include "sinter/support/characters.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/stable_order.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace launching {

/// The operations of all parts of one kernel, which bound the time that it takes to compile.
inline constexpr int mostOperations = 4096;
inline constexpr int mostNamedOperations = 4;

/// The bytes of parameters that a part probably needs.
SINTER_DECL int parameterEstimate(const Graph& graph, const Sharing& sharing) {
  std::unordered_set<int> buffers;
  std::unordered_set<Expr> values;
  for (const TensorNode& tensor : graph.tensors) {
    if (!tensor.layout) continue;
    buffers.insert(tensor.layout->buffer);
    values.insert(tensor.layout->offset);
    values.insert(tensor.layout->strides.begin(), tensor.layout->strides.end());
    for (const AxisId axis : tensor.root) values.insert(graph[axis].extent);
  }
  std::erase_if(values, [](const Expr& value) { return value.constant().has_value(); });
  constexpr int pointerBytes = 8;
  constexpr int valueBytes = 4;
  const int pointers = length(buffers) + (sharing.crossesBlocks ? 2 : 0);
  return pointerBytes * pointers + valueBytes * (length(values) + 2);
}

/// A segment, and the scheduler that it goes to first.
struct Part {
  const Segment* segment;
  const Scheduler* scheduler = nullptr;  // none for a template or a user's kernel
  std::vector<Graph> graphs = {};        // more than one if a head is peeled off
  std::optional<Sharing> sharing = {};
  bool isPointwise = false;
};

/// Parts that may share a launch, or one that may not.
using Batch = std::vector<Part>;

class Launcher {
 public:
  Launcher(const Segmentation& all, const Grouping& grouping, const SymbolNamer& symbolName,
           const ParamsEdits& edits)
      : all_(all),
        grouping_(grouping),
        facts_(all.facts),
        target_(all.target),
        symbolName_(symbolName),
        editing_{edits} {}

  Launches run(std::vector<Segment>& segments) {
    for (auto first = segments.begin(); first != segments.end();) {
      const auto end =
          std::ranges::upper_bound(first, segments.end(), first->level, {}, &Segment::level);
      for (Batch& batch : batchesOf({first, end})) launchBatch(batch);
      first = end;
    }
    if (!result_.kernels.empty()) result_.kernels[0].reason.clear();
    for (int next = 1; next < length(result_.kernels); ++next) {
      result_.kernels[next - 1].kernel.releasesNext =
          result_.kernels[next].kernel.signature.dependentLaunch;
    }
    return std::move(result_);
  }

 private:
  void launchTemplate(const Segment& segment) {
    std::optional<ProgramKernel> kernel =
        templateLaunch(all_, grouping_.groups[segment.group], symbolName_, result_.error);
    if (!kernel) return result_.failed.push_back(segment.group);
    kernel->reason = segment.reason;
    result_.kernels.push_back(*std::move(kernel));
  }

  Part partOf(const Segment& segment) {
    if (segment.custom || segment.isTemplate) return {&segment};
    const Problem problem(segment.graph, facts_, target_);
    std::string reasons;
    Part part{&segment, findScheduler(problem, &reasons)};
    if (part.scheduler == nullptr) {
      result_.error = concat("no scheduler takes a segment (", reasons, ")");
    } else if (part.scheduler->sharing != nullptr) {
      part.sharing = part.scheduler->sharing(problem);
      part.isPointwise = problem.reductions.empty();
    }
    if (part.isPointwise) part.graphs = peelMisalignedHead(problem);
    if (part.graphs.empty()) part.graphs = {segment.graph};
    return part;
  }

  /// The segments of one level. Each batch stands where its first part does, the pointwise one
  /// last.
  std::vector<Batch> batchesOf(std::span<const Segment> segments) {
    std::vector<Batch> batches;
    std::map<std::pair<const Scheduler*, std::vector<int>>, std::size_t> places;
    for (const Segment& segment : segments) {
      Part part = partOf(segment);
      std::size_t place = batches.size();
      if (part.sharing) {
        place =
            places.try_emplace({part.scheduler, part.sharing->launchClass}, place).first->second;
      }
      if (place == batches.size()) batches.emplace_back();
      batches[place].push_back(std::move(part));
    }
    stableSort(batches, {}, [](const Batch& batch) { return batch[0].isPointwise; });
    return batches;
  }

  void launchBatch(Batch& batch) {
    const Segment& segment = *batch[0].segment;
    if (segment.custom) {
      result_.kernels.push_back(*segment.custom);
    } else if (segment.isTemplate) {
      launchTemplate(segment);
    } else if (batch[0].scheduler == nullptr) {
      result_.failed.push_back(segment.group);
    } else {
      launchInFew(batch);
    }
  }

  /// In as few kernels as the parts' parameters and sizes allow.
  void launchInFew(std::span<Part> parts) {
    std::size_t first = 0;
    int bytes = 0;
    int operations = 0;
    for (std::size_t next = 0; next < parts.size(); ++next) {
      const Graph& graph = parts[next].segment->graph;
      const int moreBytes = parameterEstimate(graph, parts[next].sharing.value_or(Sharing{}));
      const bool fits = bytes + moreBytes <= maxParameterBytes &&
                        operations + graph.operations.size() <= mostOperations;
      if (next > first && !fits) {
        launch(parts.subspan(first, next - first), first > 0);
        first = next;
        bytes = operations = 0;
      }
      bytes += moreBytes;
      operations += graph.operations.size();
    }
    launch(parts.subspan(first), first > 0);
  }

  void launch(std::span<Part> parts, bool overflow = false) {
    if (tryLaunch(parts, *parts[0].scheduler, overflow)) return;
    if (parts.size() > 1) {
      launch(parts.first(parts.size() / 2), overflow);
      launch(parts.subspan(parts.size() / 2), true);
      return;
    }
    // Another scheduler would hide from the user that the edit has no effect.
    if (editing_.changed) {
      throw ScheduleError(concat(result_.error,
                                 "\n  note: with the parameters from CompileOptions::edits.",
                                 parts[0].scheduler->name));
    }
    const Segment& segment = *parts[0].segment;
    parts[0].graphs = {segment.graph};
    const Problem problem(segment.graph, facts_, target_);
    for (const Scheduler& other : schedulers()) {
      if (&other <= parts[0].scheduler || other.refusal(problem)) continue;
      if (segment.mustLoadOnce && !other.loadsOnce) continue;
      if (tryLaunch(parts, other, overflow)) return;
    }
    result_.failed.push_back(segment.group);
  }

  bool tryLaunch(std::span<const Part> parts, const Scheduler& scheduler, bool overflow) {
    std::vector<Graph> graphs;
    for (const Part& part : parts)
      graphs.insert(graphs.end(), part.graphs.begin(), part.graphs.end());
    const std::string name = kernelName(scheduler.name, graphs);
    try {
      Trial::Site site([&] {
        std::vector<const Graph*> described;
        for (const Graph& graph : graphs) described.push_back(&graph);
        return describeSite(name, described);
      });
      const std::string parameters = schedule(graphs, scheduler);
      Kernel kernel = lower(std::move(graphs), facts_, target_, name, symbolName_);
      if (kernel.signature.parameterBytes() > maxParameterBytes) {
        result_.error = concat("a kernel needs over ", maxParameterBytes, " bytes of parameters");
        site.refuse();
        editing_.changed = false;  // No edit is to blame, and a smaller cut will fit.
        return false;
      }
      result_.kernels.push_back(
          {std::move(kernel), std::string(scheduler.name), parameters,
           overflow ? "the kernel before it has no room for more" : parts[0].segment->reason});
      return true;
    } catch (const ScheduleError& error) {
      result_.error = error.what();
      Trial::explain(result_.error);
      if (dumping(Dump::Plan)) dump(Dump::Plan, concat(name, " was given up"), result_.error);
      return false;
    }
  }

  /// Returns the distinct parameters of the parts.
  std::string schedule(std::vector<Graph>& graphs, const Scheduler& scheduler) {
    std::vector<std::string> distinct;
    editing_.changed = false;
    for (Graph& graph : graphs) {
      Fusion fusion = Access::fusion(std::move(graph));
      Problem problem(Access::graph(fusion), facts_, target_);
      problem.sharesLaunch = graphs.size() > 1;
      problem.editing = &editing_;
      std::string parameters = scheduler.schedule(fusion, problem);
      if (!contains(distinct, parameters)) distinct.push_back(std::move(parameters));
      graph = std::move(Access::graph(fusion));
    }
    return join(distinct, "; ");
  }

  const Segmentation& all_;
  const Grouping& grouping_;
  Facts& facts_;
  const Target& target_;
  const SymbolNamer& symbolName_;
  Editing editing_;
  Launches result_;
};

}  // namespace launching

SINTER_DECL Launches makeLaunches(const Segmentation& segmentation, const Grouping& grouping,
                                  std::vector<Segment> segments, const SymbolNamer& symbolName,
                                  const ParamsEdits& edits) {
  return launching::Launcher(segmentation, grouping, symbolName, edits).run(segments);
}

SINTER_DECL std::string kernelName(std::string_view scheduler, const std::vector<Graph>& parts) {
  std::vector<std::string> words = {std::string(scheduler)};
  for (const Graph& graph : parts) {
    for (const TensorId tensor : graph.liveTensors()) {
      if (graph.isInput(tensor) || length(words) > launching::mostNamedOperations) continue;
      const Operation& operation = graph[graph[tensor].definition];
      if (operation.isCopy() || operation.kind == OpKind::View) continue;
      if (!contains(words, operation.name)) words.push_back(operation.name);
    }
  }
  if (words.size() == 1) words.emplace_back("copy");
  return underscored(join(words, "_"));
}

}  // namespace sinter::detail
