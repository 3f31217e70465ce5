// The inner persistent scheduler. Every tensor gets those that it has of the loops
//
//     rows: [blocks, rows of a thread, TIDy]   columns: [cluster, steps, unrolled, TIDx, vector]
//
// What is held, and what has one value for each row, is inlined at the blocks. All else belongs to
// one pass, and is inlined into that.
#pragma once

#include <boost/hana/adapt_struct.hpp>
#include <ostream>
#include <unordered_map>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/final_params.hpp"
#include "sinter/schedulers/inner_persistent_rules.hpp"
#include "sinter/schedulers/reflection.ipp"

BOOST_HANA_ADAPT_STRUCT(sinter::InnerPersistentParams, inShared, vectorWidth, threads, rowsPerBlock,
                        rowsPerThread, clusterSize, unroll, staged, bulk, preload, residentBlocks);

namespace sinter {
namespace detail {
namespace inner_persistent {

inline constexpr int mostGridRows = 65535;

class Builder {
 public:
  Builder(Fusion& fusion, const RowPasses& rows, const InnerPersistentParams& params)
      : fusion_(fusion), rows_(rows), problem_(rows.problem), params_(params) {
    if (rows.rowAxes.empty()) params_.rowsPerBlock = params_.rowsPerThread = 1;
    foldsRows_ =
        params.clusterSize > 1 && !problem_.facts.holds(lessEqual(rows.rows, mostGridRows));
  }

  void run() {
    const Movers movers = cacheInputsAndOutputs(fusion_, problem_);
    holdRows(movers);
    stageStores(movers);
    const Problem staged = restage(rows_);
    for (const TensorId tensor : staged.tensors) {
      if (!problem_.graph.isInput(tensor)) shape(handleOf(fusion_, tensor), staged);
    }
    for (const TensorView& copy : separatePasses(fusion_, rows_, staged, movers, kept_)) {
      inside_.push_back(copy);
    }
    if (params_.clusterSize > 1) factorReductions();
    inlineAll();
    fusion_.setResidentBlocks(params_.residentBlocks);
  }

 private:
  enum class Move : std::uint8_t { Bulk, Flat };

  int rowsInBlock() const { return params_.rowsPerBlock * params_.rowsPerThread; }

  std::optional<Move> moveOf(const MemoryAccess& access, bool isLoad) const {
    const bool isRun = rowsInBlock() > 1 ? rows_.isDense(access) : rows_.hasDenseRows(access);
    if (!isRun || !problem_.isFullSize(access)) return std::nullopt;
    if (isLoad && params_.bulk) return Move::Bulk;
    return params_.staged ? std::optional(Move::Flat) : std::nullopt;
  }

  /// `source` is where the row first arrives.
  void hold(const TensorView& source, std::optional<Move> move, int width) {
    if (move) moves_.emplace(source, *move);
    if (!move && !params_.inShared) return kept_.push_back(source);
    source.setMemoryType(MemoryType::Shared);
    readWidths_.emplace(source, std::min(width, vectorBytes / sizeOf(source.dtype())));
    const TensorView reader = source.cacheAfter();
    kept_.push_back(params_.inShared ? source : reader);
  }

  void holdRows(const Movers& movers) {
    const int width = params_.vectorWidth;
    for (const Mover& load : movers.loads) {
      const TensorView tensor = handleOf(fusion_, load.tensor);
      if (rows_.isHeld(load.access)) {
        const std::optional<Move> move = moveOf(load.access, true);
        hold(tensor, move,
             move ? problem_.vectorWidth(load.access, rows_.columnAxes, width) : width);
        const bool isTile = tensor.memoryType() == MemoryType::Shared;
        if (isTile && move != Move::Bulk && !load.access.view) tensor.setCopyMode(CopyMode::Async);
      } else if (params_.preload && rows_.spansRow(loadedTensor(load.access))) {
        kept_.push_back(tensor);
      }
    }
    if (!rows_.held.empty() && !rows_.holdsLoads()) {
      hold(handleOf(fusion_, rows_.held[0]).cacheAfter(), {}, width);
    }
  }

  /// A tile has the layout of the loops that write it, so it is dense only if they leave no holes.
  void stageStores(const Movers& movers) {
    const bool isDense = params_.threads * params_.vectorWidth * params_.unroll == 1;
    for (const Mover& store : movers.stores) {
      if (!isDense || !moveOf(store.access, false)) continue;
      const TensorView output = handleOf(fusion_, store.tensor);
      output.cacheBefore().setMemoryType(MemoryType::Shared);
      moves_.emplace(output, Move::Flat);
    }
  }

  void shape(const TensorView& tensor, const Problem& staged) {
    const RowLoops loops = mergeRowsAndColumns(tensor, staged, rows_);
    const int blocks = loops.hasRows ? cutBlocks(tensor) : 0;
    const auto isThis = [&](const TensorView& other) { return other.sameAs(tensor); };
    const bool isReduction = isReduced(problem_.graph, Access::id(tensor));
    const bool isTile = tensor.memoryType() == MemoryType::Shared;
    if (!loops.hasColumns || isReduction || isTile || std::ranges::any_of(kept_, isThis)) {
      outside_.emplace_back(tensor, blocks);
    } else {
      inside_.push_back(tensor);
    }
    if (const auto move = moves_.find(tensor); move != moves_.end()) {
      if (loops.hasRows && rowsInBlock() > 1) tensor.merge(blocks);
      return move->second == Move::Bulk ? shapeBulk(tensor, blocks) : shapeFlat(tensor, blocks);
    }
    const int first = blocks + (loops.hasRows ? cutRows(tensor, blocks) : 0);
    if (!loops.hasColumns) return;
    const int lanes = cutColumns(tensor, first);
    // Neighbouring threads then use neighbouring banks, however short the rows are.
    if (isTile && params_.rowsPerBlock > 1 && accessOf(staged, Access::id(tensor)) != nullptr) {
      tensor.reorder({{first - 1, lanes - 2}});
    }
    vectorizeAxis(tensor, lanes, widthOf(tensor, staged));
  }

  int widthOf(const TensorView& tensor, const Problem& staged) const {
    if (const MemoryAccess* access = accessOf(staged, Access::id(tensor))) {
      return staged.vectorWidth(*access, rows_.columnAxes, params_.vectorWidth);
    }
    if (readWidths_.contains(tensor)) return readWidths_.at(tensor);
    const std::vector<TensorView> producers = tensor.producers();
    return producers.size() == 1 && readWidths_.contains(producers[0])
               ? readWidths_.at(producers[0])
               : 1;
  }

  /// Returns the number of axes outside a block's work.
  int cutBlocks(const TensorView& tensor) const {
    if (rowsInBlock() > 1) tensor.split(0, rowsInBlock());
    if (foldsRows_) {
      tensor.split(0, mostGridRows)
          .parallelize(0, ParallelType::BIDz)
          .parallelize(1, ParallelType::BIDy);
      return 2;
    }
    // With no guards between them, the compiler lets passes share what they compute alike.
    const bool unswitches = rowsInBlock() > 1 && !params_.inShared && !params_.bulk;
    if (unswitches) tensor.split(0, 1).parallelize(1, ParallelType::Unswitch);
    tensor.parallelize(0, params_.clusterSize > 1 ? ParallelType::BIDy : ParallelType::BIDx);
    return unswitches ? 2 : 1;
  }

  /// Returns the number of axes that a block's rows have.
  int cutRows(const TensorView& tensor, int axis) const {
    if (rowsInBlock() == 1) return 0;
    tensor.split(axis, params_.rowsPerBlock).parallelize(axis + 1, ParallelType::TIDy);
    return 2;
  }

  /// Slices start at whole vectors. Leaves [cluster, vectors, lanes].
  void cutSlices(const TensorView& tensor, int axis) const {
    tensor.split(axis, params_.vectorWidth).split(axis, params_.clusterSize, SplitSide::Outer);
    tensor.parallelize(axis, ParallelType::BIDx).axis(axis).cluster();
  }

  /// Returns the place of the vector's lanes.
  int cutColumns(const TensorView& tensor, int axis) const {
    if (params_.clusterSize > 1) {
      cutSlices(tensor, axis++);
    } else {
      tensor.split(axis, params_.vectorWidth);
    }
    tensor.split(axis, params_.threads).parallelize(axis + 1, ParallelType::TIDx);
    if (params_.unroll > 1)
      tensor.split(axis, params_.unroll).parallelize(axis + 1, ParallelType::Unroll);
    return axis + (params_.unroll > 1 ? 3 : 2);
  }

  void shapeBulk(const TensorView& tile, int axis) const {
    if (params_.clusterSize > 1) {
      cutSlices(tile, axis++);
      tile.merge(axis);
    }
    tile.parallelize(axis, ParallelType::Bulk);
  }

  void shapeFlat(const TensorView& tensor, int axis) const {
    const int width = vectorBytes / sizeOf(tensor.dtype());
    tensor.split(axis, width).split(axis, params_.threads).split(axis, params_.rowsPerBlock);
    tensor.parallelize(axis + 1, ParallelType::TIDy).parallelize(axis + 2, ParallelType::TIDx);
    vectorizeAxis(tensor, axis + 3, width);
  }

  /// A reduction across blocks can have no serial axis.
  void factorReductions() {
    const Graph& graph = problem_.graph;
    for (const auto& [tensor, position] : std::vector(outside_)) {
      const TensorId id = Access::id(tensor);
      if (!isReduced(graph, id) || graph[graph[id].definition].results[0] != id) continue;
      outside_.emplace_back(tensor.rFactor(serialReductionAxes(tensor)), position);
    }
  }

  /// Inlining stops at an Unroll axis. That suits only the loads, which then all start together.
  void inlineAll() {
    const Graph& graph = problem_.graph;
    const auto isInput = [&](TensorId tensor) { return graph.isInput(tensor); };
    std::vector<IterDomain> unrolled;
    for (const TensorView& tensor : fusion_.tensors()) {
      if (std::ranges::any_of(graph.producers(Access::id(tensor)), isInput)) continue;
      for (const IterDomain& axis : tensor.loopDomain()) {
        if (axis.parallelType() == ParallelType::Unroll) unrolled.push_back(axis);
      }
    }
    for (const IterDomain& axis : unrolled) axis.parallelize(ParallelType::Serial);
    for (const auto& [tensor, position] : outside_) tensor.inlineAt(position, true);
    inlineMost(inside_);
    for (const IterDomain& axis : unrolled) axis.parallelize(ParallelType::Unroll);
  }

  Fusion& fusion_;
  const RowPasses& rows_;
  const Problem& problem_;
  InnerPersistentParams params_;
  bool foldsRows_ = false;  // whether there are too many for BIDy
  std::vector<TensorView> kept_, inside_;
  std::vector<std::pair<TensorView, int>> outside_;  // with the positions to inline them at
  std::unordered_map<TensorView, Move> moves_;
  std::unordered_map<TensorView, int> readWidths_;  // of the tiles in shared memory
};

SINTER_DECL void apply(Fusion& fusion, const RowPasses& rows, const InnerPersistentParams& params,
                       Location where = {}) {
  requireLegal(checkInnerPersistent(rows, params), "innerPersistent", where);
  Builder(fusion, rows, params).run();
}

SINTER_DECL std::string schedule(Fusion& fusion, const Problem& problem) {
  const RowPasses rows(problem);
  const InnerPersistentParams params =
      finalParams(problem, &ParamsEdits::innerPersistent, chooseInnerPersistent(rows),
                  [&] { return listInnerPersistent(rows); });
  apply(fusion, rows, params);
  return toString(params);
}

}  // namespace inner_persistent

SINTER_DECL Scheduler innerPersistentScheduler() {
  return {"innerPersistent", innerPersistentRefusal, inner_persistent::schedule};
}

}  // namespace detail

SINTER_DECL std::string toString(const InnerPersistentParams& params) {
  return detail::describeParams(params);
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const InnerPersistentParams& params) {
  return out << toString(params);
}

SINTER_DECL std::vector<InnerPersistentParams> innerPersistentCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where) {
  using namespace detail;
  std::vector<InnerPersistentParams> candidates;
  inspectFusion(
      fusion, arguments, target, innerPersistentScheduler(), where,
      [&](const Problem& problem) { candidates = listInnerPersistent(RowPasses(problem)); });
  return candidates;
}

SINTER_DECL InnerPersistentParams innerPersistentParams(const Fusion& fusion,
                                                        const std::vector<ArgumentSpec>& arguments,
                                                        const Target& target, Location where) {
  return innerPersistentCandidates(fusion, arguments, target, where).front();
}

SINTER_DECL void scheduleInnerPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                         const Target& target, Location where) {
  using namespace detail;
  scheduleInPlace(fusion, arguments, target, innerPersistentScheduler(), where,
                  [&](const Problem& problem) { inner_persistent::schedule(fusion, problem); });
}

SINTER_DECL void scheduleInnerPersistent(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                         const Target& target, const InnerPersistentParams& params,
                                         Location where) {
  using namespace detail;
  scheduleInPlace(fusion, arguments, target, innerPersistentScheduler(), where,
                  [&](const Problem& problem) {
                    inner_persistent::apply(fusion, RowPasses(problem), params, where);
                  });
}

}  // namespace sinter
