// The inner and outer scheduler. While it goes through the rows, tensors have the loops
//
//     rows: [BIDx, steps, rows of a thread, TIDz]   columns: [steps, TIDy, TIDx, vector]
//
// Each block then stores its sums of the columns. After a grid barrier the blocks share out the
// columns, and TIDy and TIDz go down what the blocks stored.
#pragma once

#include <boost/hana/adapt_struct.hpp>
#include <ostream>
#include <ranges>
#include <unordered_set>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/final_params.hpp"
#include "sinter/schedulers/inner_outer_rules.hpp"
#include "sinter/schedulers/reflection.ipp"

BOOST_HANA_ADAPT_STRUCT(sinter::InnerOuterParams, vectorWidth, threads, rowsPerBlock, rowsPerThread,
                        blocks, stages);

namespace sinter {
namespace detail {
namespace inner_outer {

inline constexpr int sectorColumns = 8;
inline constexpr int rowLoops = 4;
inline constexpr int stepPosition = 2;

class Builder {
 public:
  Builder(Fusion& fusion, const RowPasses& rows, const InnerOuterParams& params)
      : fusion_(fusion),
        rows_(rows),
        problem_(rows.problem),
        graph_(rows.problem.graph),
        params_(params) {
    // Narrow strips give more blocks a share of the last stage.
    const bool fewColumns =
        rows.hasFixedLength && rows.longestRow() < std::int64_t{warp} * params.blocks;
    lanes_ = std::min(params.threads, fewColumns ? sectorColumns : warp);
  }

  void run() {
    const Movers movers = cacheInputsAndOutputs(fusion_, problem_);
    separateLastStage(fusion_, rows_, movers);
    holdRows(movers);
    const Problem staged = restage(rows_);
    findLastStage(movers, staged);
    for (const TensorId id : staged.tensors) {
      if (graph_.isInput(id)) continue;
      const TensorView tensor = handleOf(fusion_, id);
      const RowLoops loops = mergeRowsAndColumns(tensor, staged, rows_);
      if (!last_.contains(id)) {
        shape(tensor, loops, staged);
      } else if (isReduced(graph_, id)) {
        cutRows(tensor);
        totals_.push_back(tensor);
      } else {
        cutStrips(loops.hasRows ? tensor.reorder({{0, -1}}) : tensor);
      }
    }
    for (const TensorView& copy : separatePasses(fusion_, rows_, staged, movers, kept_)) {
      inside_.push_back(copy);
    }
    for (const TensorView& total : totals_) {
      const TensorId id = Access::id(total);
      if (graph_[graph_[id].definition].results[0] == id) factor(total);
    }
    for (const auto& [tensor, position] : outside_) tensor.inlineAt(position, true);
    inlineMost(inside_);
    for (const TensorView& tile : tiles_) tile.circularBuffer(params_.stages);
    fusion_.setResidentBlocks(static_cast<int>(dividedUp(params_.blocks, problem_.target.smCount)));
  }

 private:
  /// What is the same in every row is loaded once. What is not is loaded ahead, statistics too.
  void holdRows(const Movers& movers) {
    for (const Mover& load : movers.loads) {
      const TensorView tensor = handleOf(fusion_, load.tensor);
      const TensorId read = loadedTensor(load.access);
      const int columns = countAxes(problem_, read, rows_.columnAxes);
      const int rows = countAxes(problem_, read, rows_.rowAxes);
      if (columns != 0 && columns != length(rows_.columnAxes)) continue;
      kept_.push_back(tensor);
      if (params_.stages == 1 || rows != length(rows_.rowAxes) || load.access.view) continue;
      tiles_.push_back(tensor.setMemoryType(MemoryType::Shared));
      tensor.cacheAfter();
    }
    for (const TensorId tensor : problem_.tensors) {
      if (graph_[tensor].memory == MemoryType::Local &&
          countAxes(problem_, tensor, rows_.rowAxes) == 0 && rows_.spansRow(tensor)) {
        kept_.push_back(handleOf(fusion_, tensor));
      }
    }
  }

  void findLastStage(const Movers& movers, const Problem& staged) {
    for (const int store : rows_.outer.stores) last_.insert(movers.stores[store].tensor);
    for (const TensorId tensor : std::views::reverse(staged.tensors)) {
      if (!last_.contains(tensor) || isReduced(graph_, tensor)) continue;
      for (const TensorId producer : graph_.producers(tensor)) {
        if (graph_.isInput(producer) || countAxes(staged, producer, rows_.columnAxes) == 0)
          continue;
        last_.insert(producer);
        for (const TensorId sibling : graph_.siblings(producer)) last_.insert(sibling);
      }
    }
  }

  void shape(const TensorView& tensor, RowLoops loops, const Problem& staged) {
    if (loops.hasRows) bindRows(cutRows(tensor));
    const auto isThis = [&](const TensorView& other) { return other.sameAs(tensor); };
    if (!loops.hasColumns || isReduced(graph_, Access::id(tensor)) ||
        std::ranges::any_of(kept_, isThis)) {
      outside_.emplace_back(tensor, loops.hasRows ? stepPosition : 0);
    } else {
      inside_.push_back(tensor);
    }
    if (!loops.hasColumns) return;
    const int lanes = cutColumns(tensor, loops.hasRows ? rowLoops : 0);
    const std::vector<TensorView> producers = tensor.producers();
    if (const MemoryAccess* access = accessOf(staged, Access::id(tensor))) {
      vectorizeAxis(tensor, lanes,
                    staged.vectorWidth(*access, rows_.columnAxes, params_.vectorWidth));
    } else if (producers.size() == 1 && producers[0].memoryType() == MemoryType::Shared) {
      vectorizeAxis(tensor, lanes, fullWidth(tensor));
    }
  }

  int fullWidth(const TensorView& tensor) const {
    return std::min(params_.vectorWidth, vectorBytes / sizeOf(computeStorage(tensor)));
  }

  /// Partial results are stored in the type that they are computed in.
  DataType computeStorage(const TensorView& tensor) const {
    return tensor.memoryType() == MemoryType::Global ? computeType(tensor.dtype()) : tensor.dtype();
  }

  TensorView cutRows(const TensorView& tensor) const {
    tensor.split(0, params_.rowsPerBlock).split(0, params_.rowsPerThread).split(0, params_.blocks);
    return tensor.reorder({{1, 0}});
  }

  static void bindRows(const TensorView& tensor) {
    tensor.parallelize(0, ParallelType::BIDx).parallelize(rowLoops - 1, ParallelType::TIDz);
  }

  /// Returns the place of the vector's lanes.
  int cutColumns(const TensorView& tensor, int axis) {
    tensor.split(axis, params_.vectorWidth).split(axis, lanes_);
    if (rows_.hasFixedLength) {
      tensor.split(axis, params_.threads / lanes_);
    } else {
      tensor.split(axis, innerOuterSteps(rows_, params_), SplitSide::Outer);
    }
    tensor.parallelize(axis + 1, ParallelType::TIDy).parallelize(axis + 2, ParallelType::TIDx);
    return axis + 3;
  }

  void cutStrips(const TensorView& tensor) {
    tensor.split(0, lanes_).split(0, params_.blocks).reorder({{1, 0}});
    inside_.push_back(tensor.parallelize(0, ParallelType::BIDx).parallelize(2, ParallelType::TIDx));
  }

  static std::vector<TensorView> withSiblings(const TensorView& tensor) {
    std::vector<TensorView> all = tensor.siblings();
    all.insert(all.begin(), tensor);
    return all;
  }

  /// Three stages: in each thread, in each block, and over the blocks.
  void factor(const TensorView& total) {
    const TensorView own = total.rFactor({1, 2});
    const TensorView ofBlock = total.rFactor({1});
    Scalar height = 1;
    for (const TensorView& stage : withSiblings(own)) {
      bindRows(stage);
      height = stage.axis(cutColumns(stage, rowLoops) - 2).extent();
    }
    for (const TensorView& stage : withSiblings(ofBlock)) {
      stage.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::TIDz);
      const int lanes = cutColumns(stage, 2);
      const TensorView stored = stage.cacheAfter().setMemoryType(MemoryType::Global);
      if (problem_.facts.divides(fullWidth(stored), rows_.columns))
        vectorizeAxis(stored, lanes - 1, fullWidth(stored));
      // One step's values cross threads together, so that the exchange stays small.
      stage.reorder({{1, lanes}});
      inside_.push_back(stage);
    }
    for (const TensorView& stage : withSiblings(total)) {
      cutStrips(stage.reorder({{1, 0}}));
      stage.split(3, height).split(3, params_.rowsPerBlock);
      stage.parallelize(4, ParallelType::TIDz).parallelize(5, ParallelType::TIDy);
    }
  }

  Fusion& fusion_;
  const RowPasses& rows_;
  const Problem& problem_;
  const Graph& graph_;
  const InnerOuterParams& params_;
  int lanes_ = 1;  // the extent of TIDx
  std::vector<TensorView> kept_, tiles_, inside_, totals_;
  std::vector<std::pair<TensorView, int>> outside_;  // with the positions to inline them at
  std::unordered_set<TensorId> last_;  // the columns' reductions, and all between them and memory
};

SINTER_DECL void apply(Fusion& fusion, const RowPasses& rows, const InnerOuterParams& params,
                       Location where = {}) {
  requireLegal(checkInnerOuter(rows, params), "innerOuter", where);
  Builder(fusion, rows, params).run();
}

SINTER_DECL std::string schedule(Fusion& fusion, const Problem& problem) {
  const RowPasses rows(problem);
  const InnerOuterParams params =
      finalParams(problem, &ParamsEdits::innerOuter, chooseInnerOuter(rows),
                  [&] { return listInnerOuter(rows); });
  apply(fusion, rows, params);
  return toString(params);
}

}  // namespace inner_outer

SINTER_DECL Scheduler innerOuterScheduler() {
  return {"innerOuter", innerOuterRefusal, inner_outer::schedule};
}

}  // namespace detail

SINTER_DECL std::string toString(const InnerOuterParams& params) {
  return detail::describeParams(params);
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const InnerOuterParams& params) {
  return out << toString(params);
}

SINTER_DECL std::vector<InnerOuterParams> innerOuterCandidates(
    const Fusion& fusion, const std::vector<ArgumentSpec>& arguments, const Target& target,
    Location where) {
  using namespace detail;
  std::vector<InnerOuterParams> candidates;
  inspectFusion(fusion, arguments, target, innerOuterScheduler(), where,
                [&](const Problem& problem) { candidates = listInnerOuter(RowPasses(problem)); });
  return candidates;
}

SINTER_DECL InnerOuterParams innerOuterParams(const Fusion& fusion,
                                              const std::vector<ArgumentSpec>& arguments,
                                              const Target& target, Location where) {
  return innerOuterCandidates(fusion, arguments, target, where).front();
}

SINTER_DECL void scheduleInnerOuter(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                    const Target& target, Location where) {
  using namespace detail;
  scheduleInPlace(fusion, arguments, target, innerOuterScheduler(), where,
                  [&](const Problem& problem) { inner_outer::schedule(fusion, problem); });
}

SINTER_DECL void scheduleInnerOuter(Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
                                    const Target& target, const InnerOuterParams& params,
                                    Location where) {
  using namespace detail;
  scheduleInPlace(fusion, arguments, target, innerOuterScheduler(), where,
                  [&](const Problem& problem) {
                    inner_outer::apply(fusion, RowPasses(problem), params, where);
                  });
}

}  // namespace sinter
