#pragma once

#include <array>

#include "sinter/kernel/loop_text.hpp"
#include "sinter/lower/lower.hpp"
#include "sinter/lower/passes.hpp"
#include "sinter/support/dump.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {
namespace lowering {

struct SchedulePass {
  const char* name;
  void (*run)(KernelPart&, Kernel&);
};
struct CallPass {
  const char* name;
  void (*run)(KernelPart&, Kernel&, Facts&);
};

inline constexpr std::array<SchedulePass, 6> schedulePasses = {{
    {"find-frames", findFrames},
    {"allocate", allocate},
    {"check-asynchronous-copies", checkAsynchronousCopies},
    {"build-statements", buildStatements},
    {"build-nests", buildNests},
    {"pipeline-loads", pipelineLoads},
}};

inline constexpr std::array<CallPass, 9> callPasses = {{
    {"specialize", specialize},
    {"start-asynchronous-copies", startAsynchronousCopies},
    {"insert-barriers", insertBarriers},
    {"lay-out-memory", layOutMemory},
    {"load-mma-fragments", loadMmaFragments},
    {"unswitch", unswitch},
    {"vectorize", vectorize},
    {"place-guards", placeGuards},
    {"move-copies-among-products", moveCopiesAmongProducts},
}};

template <class Passes, class... Context>
void run(const Passes& passes, KernelPart& part, Kernel& kernel, Context&... context) {
  for (const auto& pass : passes) {
    pass.run(part, kernel, context...);
    if (dumping(Dump::Passes) && !part.body.empty()) {
      dump(Dump::Passes, pass.name, loopText(kernel, part.body));
    }
  }
}

/// All parts of a kernel run in blocks of one shape. One that reduces must have had it already.
SINTER_DECL void shareBlockShape(std::vector<KernelPart>& parts) {
  for (const ParallelType type : {ParallelType::TIDx, ParallelType::TIDy, ParallelType::TIDz}) {
    Expr extent = 1;
    for (const KernelPart& part : parts) extent = maxOf(extent, part.loops->launch[type]);
    for (KernelPart& part : parts) {
      if (part.loops->launch[type] != extent && parts.size() > 1 && part.reduces()) {
        throw ScheduleError("a reduction was put beside a part with blocks of another shape");
      }
      part.loops->launch[type] = extent;
    }
  }
}

}  // namespace lowering

SINTER_DECL void checkSchedule(const Graph& graph) {
  KernelPart part{graph};
  for (const Update& update : std::exchange(part.graph.updates, {})) {
    part.graph.outputs.push_back(update.value);
    part.graph[update.value].memory = MemoryType::Global;
  }
  for (int k = 0; k < part.graph.tensors.size(); ++k) {
    const TensorId tensor{k};
    if (part.graph[tensor].memory != MemoryType::Global) continue;
    part.graph[tensor].layout = {k, std::vector<Expr>(part.graph.visibleAxes(tensor).size())};
  }
  analyzeLoops(part);
  checkHandSchedule(part);
  Kernel kernel;
  lowering::run(lowering::schedulePasses, part, kernel);
}

SINTER_DECL Kernel lower(std::vector<Graph> graphs, Facts& facts, const Target& target,
                         std::string entry, const SymbolNamer& symbolName) {
  // A part's analyses refer to its graph, so parts must not move once those are made.
  std::vector<KernelPart> parts;
  parts.reserve(graphs.size());
  for (Graph& graph : graphs) {
    graph.updates.clear();
    analyzeLoops(parts.emplace_back(KernelPart{std::move(graph)}));
  }
  lowering::shareBlockShape(parts);

  Kernel kernel;
  kernel.target = target;
  kernel.signature.entry = std::move(entry);
  for (KernelPart& part : parts) {
    lowering::run(lowering::schedulePasses, part, kernel);
    lowering::run(lowering::callPasses, part, kernel, facts);
  }
  joinParts(parts, kernel, facts);
  chooseIndexWidth(kernel, facts);
  collectParameters(kernel, symbolName);
  if (dumping(Dump::Kernel))
    dump(Dump::Kernel, kernel.signature.entry, loopText(kernel, kernel.body));
  return kernel;
}

}  // namespace sinter::detail
