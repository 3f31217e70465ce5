// The outer persistent scheduler. It has the reduction scheduler's loops, three times over: to copy
// the inputs to shared memory, to reduce them, and to compute the outputs from them.
#pragma once

#include <algorithm>
#include <boost/hana/adapt_struct.hpp>
#include <ostream>
#include <unordered_set>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/kernel/collective.hpp"
#include "sinter/schedulers/final_params.hpp"
#include "sinter/schedulers/outer_persistent.hpp"
#include "sinter/schedulers/reduction_rules.hpp"
#include "sinter/schedulers/reduction_tiling.hpp"
#include "sinter/schedulers/reflection.ipp"
#include "sinter/support/error.hpp"
#include "sinter/support/integers.hpp"
#include "sinter/support/text.hpp"

BOOST_HANA_ADAPT_STRUCT(sinter::OuterPersistentParams, vectorWidth, reducedThreads, keptThreads,
                        unroll, blocks);

namespace sinter {
namespace detail {
namespace outer_persistent {

using TensorSet = std::unordered_set<TensorId>;

/// `found`, and the tensors that they are computed from, through any that `passes`.
template <class Test>
TensorSet withProducers(const Graph& graph, std::vector<TensorId> found, Test passes) {
  TensorSet seen(found.begin(), found.end());
  for (int next = 0; next < length(found); ++next) {
    if (!passes(found[next])) continue;
    for (const TensorId producer : graph.producers(found[next])) {
      if (seen.insert(producer).second) found.push_back(producer);
    }
  }
  return seen;
}

/// What is needed both before and after the reductions.
struct Residence {
  ReductionSpace space;
  std::vector<int> held;  // places among the problem's loads
  int heldBytes = 0;      // for each element
  bool complete = true;   // whether all the rest can be computed from those loads

  explicit Residence(const Problem& problem) : space(problem) {
    const Graph& graph = problem.graph;
    std::vector<TensorId> large;
    for (const MemoryAccess& load : problem.loads) {
      large.push_back(problem.isFullSize(load) ? (load.view ? load.view : load.tensor)
                                               : TensorId{});
    }
    const auto passes = [&](TensorId t) { return space.varies(t) && !contains(large, t); };
    const TensorSet early = withProducers(graph, earlyResults(), passes);
    const TensorSet late = withProducers(graph, space.late, passes);
    for (const TensorId tensor : problem.tensors) {
      if (!early.contains(tensor) || !late.contains(tensor) || !space.varies(tensor)) continue;
      const auto varies = [&](TensorId producer) { return space.varies(producer); };
      if (const int place = indexOf(large, tensor); place >= 0) {
        held.push_back(place);
        heldBytes += problem.loads[place].elementBytes;
      } else if (std::ranges::none_of(graph.producers(tensor), varies)) {
        complete = false;
      }
    }
  }

 private:
  std::vector<TensorId> earlyResults() const {
    const Problem& problem = space.problem;
    std::vector<TensorId> results;
    for (const OpId reduction : problem.reductions) {
      const std::vector<TensorId> read =
          problem.graph.producers(problem.graph[reduction].results[0]);
      results.insert(results.end(), read.begin(), read.end());
    }
    for (const MemoryAccess& store : problem.stores) {
      if (!contains(space.late, store.tensor)) results.push_back(store.tensor);
    }
    return results;
  }
};

struct Aims {
  int threads = 512;    // in a block
  int tileBytes = 128;  // of each row
  int unroll = 8;
  int partialWords = 16;  // that a thread accumulates
};

SINTER_DECL std::int64_t exchangeBytes(const ReductionSpace& space,
                                       const OuterPersistentParams& params) {
  Collective collective{.threads = {false, true, false},
                        .blockDim = {params.keptThreads, params.reducedThreads, 1}};
  // Slots of eight bytes may pad the others.
  collective.partialBytes = 4 * params.vectorWidth * (space.partialWords + space.partialWords % 2);
  return sharedBytes(collective)->value;
}

/// The parameters nearest to `aims` with which every call of this class fits, if there are any.
SINTER_DECL std::optional<OuterPersistentParams> fit(const Residence& residence, const Aims& aims) {
  const ReductionSpace& space = residence.space;
  const Target& target = space.problem.target;
  Facts& facts = space.problem.facts;
  const auto classOf = [&](const Expr& count) {
    constexpr int largest = 1 << 20;
    return static_cast<int>(sizeClass(facts, count, largest));
  };
  OuterPersistentParams params{.vectorWidth = space.widestVector(aims.partialWords)};
  const int columns = classOf(ceilDiv(space.keptCount, params.vectorWidth));
  const int rows = classOf(space.reducedCount);
  const int laneBytes = std::min(16, params.vectorWidth * space.loadedBytes());
  constexpr int mostAcross = 32;
  params.keptThreads =
      std::min({ceilPower(columns), ceilPower(aims.tileBytes / laneBytes), mostAcross});
  params.reducedThreads = std::min(aims.threads / params.keptThreads,
                                   ceilPower((rows + aims.unroll - 1) / aims.unroll));
  constexpr int fewestThreads = 128;
  params.keptThreads = std::min(
      ceilPower(columns), std::max(params.keptThreads, fewestThreads / params.reducedThreads));
  const int tiles = (columns + params.keptThreads - 1) / params.keptThreads;

  constexpr int reserve = 1024;  // for alignment
  const std::int64_t room = target.sharedBytesPerBlock - reserve - exchangeBytes(space, params);
  const std::int64_t rowBytes = params.keptThreads * params.vectorWidth * residence.heldBytes;
  constexpr int mostUnrolled = 2048;  // operations in one step
  const int affordable = mostUnrolled / (params.vectorWidth * length(space.problem.tensors));
  params.unroll =
      std::clamp(std::min(affordable, ceilPower(rows) / params.reducedThreads), 1, aims.unroll);
  for (; params.unroll > 0; params.unroll /= 2) {
    const int step = params.reducedThreads * params.unroll;
    // Meeting other blocks costs more than a few more steps.
    const int steps = (rows + step - 1) / step;
    params.blocks = steps > 2 ? std::clamp(target.smCount / tiles, 1, steps) : 1;
    const std::int64_t mostRows = room / (step * rowBytes) * step * params.blocks;
    if (facts.holds(lessEqual(space.reducedCount, mostRows))) return params;
  }
  return std::nullopt;
}

SINTER_DECL std::optional<OuterPersistentParams> choose(const Residence& residence) {
  // Blocks that work alone are kept small, so that one loads while its neighbours compute.
  const std::optional<OuterPersistentParams> small = fit(residence, {.threads = 256, .unroll = 4});
  if (small && small->blocks == 1) return small;
  for (const Aims& aims : {Aims{}, Aims{.threads = 256}, Aims{.tileBytes = 64}}) {
    if (const auto params = fit(residence, aims)) return params;
  }
  return std::nullopt;
}

SINTER_DECL std::vector<OuterPersistentParams> list(const Residence& residence) {
  std::vector<OuterPersistentParams> candidates = {
      choose(residence).value_or(OuterPersistentParams{})};
  for (const int threads : {256, 512, 1024}) {
    for (const Aims& aims : {Aims{.threads = threads}, Aims{.threads = threads, .unroll = 4},
                             Aims{.threads = threads, .partialWords = 8}}) {
      if (const auto params = fit(residence, aims)) addCandidate(candidates, *params);
    }
  }
  return candidates;
}

SINTER_DECL Refusal refusal(const Problem& problem) {
  if (Refusal refusal = oneStageRefusal(problem)) return refusal;
  const Residence residence(problem);
  const ReductionSpace& space = residence.space;
  if (space.inner) return "it reduces the innermost axis";
  if (space.late.empty()) return "nothing with the reduced axes follows the reduction";
  if (residence.held.empty()) return "no large input is needed on both sides of the reduction";
  if (!residence.complete) return "more than large inputs is needed on both sides of the reduction";
  if (!choose(residence)) return "the columns do not fit in shared memory";
  return std::nullopt;
}

/// Makes the held loads Shared, and gives each side of the reductions its own reads of them.
SINTER_DECL void holdInShared(Fusion& fusion, const Residence& residence, Movers& movers) {
  const Graph& graph = residence.space.problem.graph;
  std::vector<TensorView> sources;
  TensorSet fed;
  for (const int place : residence.held) {
    const Mover load = movers.loads[place];
    const TensorView shared = handleOf(fusion, load.tensor);
    sources.push_back(shared);
    movers.loads.push_back({load.access, Access::id(shared.cacheAfter())});
    shared.setMemoryType(MemoryType::Shared);
    if (!load.access.view) shared.setCopyMode(CopyMode::Async);
    fed.insert(load.tensor);
  }
  // Caching has added tensors, so the sides are found again.
  TensorSet waiting;
  std::vector<TensorView> readers;
  for (const TensorId tensor : graph.liveTensors()) {
    if (graph.isInput(tensor)) continue;
    const auto reads = [&](const TensorSet& set) {
      return std::ranges::any_of(graph.producers(tensor),
                                 [&](TensorId p) { return set.contains(p); });
    };
    if (reads(waiting) || graph[graph[tensor].definition].kind == OpKind::Reduction) {
      if (reads(waiting) && reads(fed)) readers.push_back(handleOf(fusion, tensor));
      waiting.insert(tensor);
    } else if (reads(fed)) {
      fed.insert(tensor);
    }
  }
  for (const TensorView& twin : recompute(readers, sources)) {
    for (const int place : residence.held) {
      const Mover load = movers.loads[place];
      if (contains(graph.producers(Access::id(twin)), load.tensor)) {
        movers.loads.push_back({load.access, Access::id(twin)});
      }
    }
  }
}

SINTER_DECL void apply(Fusion& fusion, const Residence& residence,
                       const OuterPersistentParams& params, Location where = {}) {
  const ReductionParams tiling = {.vectorWidth = params.vectorWidth,
                                  .reducedThreads = params.reducedThreads,
                                  .keptThreads = params.keptThreads,
                                  .reducedUnroll = params.unroll,
                                  .blocks = params.blocks};
  requireLegal(checkTiling(tiling, residence.space), "outerPersistent", where);
  Movers movers = cacheInputsAndOutputs(fusion, residence.space.problem);
  holdInShared(fusion, residence, movers);
  tileReductions(fusion, residence.space, tiling, movers);
}

SINTER_DECL std::string schedule(Fusion& fusion, const Problem& problem) {
  const Residence residence(problem);
  const OuterPersistentParams params = finalParams(
      problem, &ParamsEdits::outerPersistent, choose(residence).value_or(OuterPersistentParams{}),
      [&] { return list(residence); });
  apply(fusion, residence, params);
  return toString(params);
}

}  // namespace outer_persistent

SINTER_DECL Scheduler outerPersistentScheduler() {
  return {"outerPersistent", outer_persistent::refusal, outer_persistent::schedule};
}

}  // namespace detail

SINTER_DECL std::string toString(const OuterPersistentParams& params) {
  return detail::describeParams(params);
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const OuterPersistentParams& params) {
  return out << toString(params);
}

SINTER_DECL std::vector<OuterPersistentParams> outerPersistentCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where) {
  using namespace detail;
  std::vector<OuterPersistentParams> candidates;
  inspectFusion(fusion, arguments, target, outerPersistentScheduler(), where,
                [&](const Problem& problem) {
                  candidates = outer_persistent::list(outer_persistent::Residence(problem));
                });
  return candidates;
}

SINTER_DECL OuterPersistentParams outerPersistentParams(const Fusion& fusion,
                                                        const std::vector<ArgumentSpec>& arguments,
                                                        const Target& target, Location where) {
  return outerPersistentCandidates(fusion, arguments, target, where).front();
}

SINTER_DECL void scheduleOuterPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                         const Target& target, Location where) {
  using namespace detail;
  scheduleInPlace(fusion, arguments, target, outerPersistentScheduler(), where,
                  [&](const Problem& problem) { outer_persistent::schedule(fusion, problem); });
}

SINTER_DECL void scheduleOuterPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                         const Target& target, const OuterPersistentParams& params,
                                         Location where) {
  using namespace detail;
  scheduleInPlace(
      fusion, arguments, target, outerPersistentScheduler(), where, [&](const Problem& problem) {
        outer_persistent::apply(fusion, outer_persistent::Residence(problem), params, where);
      });
}

}  // namespace sinter
