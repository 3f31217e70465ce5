#pragma once

#include <algorithm>
#include <bit>
#include <ranges>

#include "sinter/dsl/access.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/row_passes.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace row_passes {

inline constexpr int mostPasses = 32;
inline constexpr int afterOuter = mostPasses + 1;  // the level of what follows a column's reduction
inline constexpr int widestVector = 8;
inline constexpr std::int64_t longestClass = std::int64_t{1} << 24;
/// From here on shared memory is tight, so that classes of lengths are half as far apart.
inline constexpr std::int64_t fineClasses = 8192;

/// For each tensor that varies along a row, a bit for each pass that needs it.
SINTER_DECL std::unordered_map<TensorId, unsigned> passesNeeding(const RowPasses& rows) {
  const Problem& problem = rows.problem;
  std::unordered_map<TensorId, unsigned> needs;
  const auto feed = [&](TensorId consumer, unsigned passes) {
    for (const TensorId producer : problem.graph.producers(consumer)) {
      if (countAxes(problem, producer, rows.columnAxes) > 0) needs[producer] |= passes;
    }
  };
  for (int pass = 0; pass < length(rows.passes); ++pass) {
    for (const OpId op : rows.passes[pass].reductions)
      feed(problem.graph[op].results[0], 1U << pass);
    for (const int store : rows.passes[pass].stores)
      needs[problem.stores[store].tensor] |= 1U << pass;
  }
  for (const OpId op : rows.outer.reductions)
    feed(problem.graph[op].results[0], 1U << rows.outerPass);
  for (const TensorId tensor : std::views::reverse(problem.tensors)) {
    if (needs.contains(tensor)) feed(tensor, needs.at(tensor));
  }
  return needs;
}

SINTER_DECL std::vector<TensorView> resultsOf(const Fusion& fusion, const std::vector<OpId>& ops) {
  std::vector<TensorView> results;
  results.reserve(ops.size());
  for (const OpId op : ops)
    results.push_back(handleOf(fusion, Access::graph(fusion)[op].results[0]));
  return results;
}

/// Groups those that have the first one's axes in its order.
SINTER_DECL void groupAlike(std::vector<TensorView> reductions, const Problem& staged) {
  if (reductions.size() < 2) return;
  const std::vector<int>& axes = staged.axesOf(Access::id(reductions[0]));
  const auto differs = [&](const TensorView& other) {
    return staged.axesOf(Access::id(other)) != axes;
  };
  std::erase_if(reductions, differs);
  try {
    groupReductions(reductions);
  } catch (const ScheduleError&) {  // NOLINT(bugprone-empty-catch)
    // Their extents are equal only in this call. Apart, they just cost another exchange.
  }
}

/// Where recomputation stops: at inputs, and at what is constant along a row.
SINTER_DECL std::vector<TensorView> sharedSources(const Fusion& fusion, const Problem& staged,
                                                  const RowPasses& rows) {
  std::vector<TensorView> sources;
  for (const TensorId tensor : staged.tensors) {
    if (staged.graph.isInput(tensor) || isReduced(staged.graph, tensor) ||
        countAxes(staged, tensor, rows.columnAxes) == 0) {
      sources.push_back(handleOf(fusion, tensor));
    }
  }
  return sources;
}

SINTER_DECL std::vector<TensorView> separate(const Fusion& fusion, const RowPasses::Pass& pass,
                                             const Movers& movers,
                                             const std::vector<TensorView>& sources) {
  std::vector<TensorView> ends = resultsOf(fusion, pass.reductions);
  for (const int store : pass.stores) ends.push_back(handleOf(fusion, movers.stores[store].tensor));
  std::erase_if(ends, [](const TensorView& end) { return end.producers().empty(); });
  return ends.empty() ? ends : recompute(ends, sources);
}

}  // namespace row_passes

SINTER_DECL bool isReduced(const Graph& graph, TensorId tensor) {
  return !graph.isInput(tensor) && graph[graph[tensor].definition].kind == OpKind::Reduction;
}

SINTER_DECL int countAxes(const Problem& problem, TensorId tensor, const std::vector<int>& axes) {
  const std::vector<int>& labels = problem.axesOf(tensor);
  int count = 0;
  for (int place = 0; place < length(labels); ++place) {
    const Axis& axis = problem.graph[problem.graph[tensor].logical[place]];
    if (axis.kind == AxisKind::Iteration && contains(axes, labels[place])) ++count;
  }
  return count;
}

SINTER_DECL RowPasses::RowPasses(const Problem& problem) : problem(problem) {
  misfit = findAxes();
  if (!misfit) misfit = findPasses();
}

SINTER_DECL Refusal RowPasses::findAxes() {
  if (problem.reductions.empty() || problem.rank() == 0) return "it has no reduction";
  const std::vector<int> order = memoryOrder(problem);
  const auto alongRows = std::ranges::find_if(
      problem.reductions, [&](OpId op) { return contains(problem.reducedAxes(op), order.back()); });
  if (alongRows == problem.reductions.end()) return "it does not reduce the innermost axis";
  const std::vector<int> reduced = problem.reducedAxes(*alongRows);
  for (const int axis : order) {
    const bool isColumn = contains(reduced, axis);
    (isColumn ? columnAxes : rowAxes).push_back(axis);
    (isColumn ? columns : rows) = (isColumn ? columns : rows) * problem.extents[axis];
  }
  for (const TensorId tensor : problem.tensors) {
    const std::vector<int>& labels = problem.axesOf(tensor);
    for (int place = 0; place < length(labels); ++place) {
      const Expr& extent = problem.graph[problem.graph[tensor].logical[place]].extent;
      if (contains(reduced, labels[place]) && !extent.constant()) hasFixedLength = false;
    }
  }
  for (const OpId op : problem.reductions) {
    const std::vector<int> axes = problem.reducedAxes(op);
    const bool isOuter = !rowAxes.empty() && std::ranges::is_permutation(axes, rowAxes);
    if (!isOuter && axes != reduced) return "its reductions run along different axes";
    const std::vector<int>& others = isOuter ? columnAxes : rowAxes;
    if (countAxes(problem, problem.graph[op].results[0], others) < length(others)) {
      return concat("the reduction `", problem.graph[op].name, "` lacks some of the axes");
    }
    if (isOuter) outer.reductions.push_back(op);
  }
  return std::nullopt;
}

SINTER_DECL Refusal RowPasses::findPasses() {
  using namespace row_passes;
  const Graph& graph = problem.graph;
  std::unordered_map<TensorId, int> levels;  // the passes that must end before a tensor is known
  for (const TensorId tensor : problem.tensors) {
    int level = 0;
    for (const TensorId producer : graph.producers(tensor))
      level = std::max(level, levels.at(producer));
    const bool perRow = isReduced(graph, tensor) || countAxes(problem, tensor, rowAxes) > 0;
    if (level == afterOuter && perRow) return "its rows need a reduction down the columns";
    if (isReduced(graph, tensor)) {
      const OpId op = graph[tensor].definition;
      if (level + 1 >= mostPasses) return "it has too many reductions in a row";
      passes.resize(std::max(length(passes), level + 1));
      const bool isOuter = contains(outer.reductions, op);
      if (isOuter) outerPass = std::max(outerPass, level);
      if (!isOuter && graph[op].results[0] == tensor) passes[level].reductions.push_back(op);
      level = isOuter ? afterOuter : level + 1;
    }
    levels[tensor] = level;
  }
  if (Refusal refusal = placeStores(levels)) return refusal;
  chooseHeld(levels);
  return std::nullopt;
}

SINTER_DECL Refusal RowPasses::placeStores(const std::unordered_map<TensorId, int>& levels) {
  for (int place = 0; place < length(problem.stores); ++place) {
    const TensorId output = problem.stores[place].tensor;
    const int level = levels.at(output);
    const int columnCount = countAxes(problem, output, columnAxes);
    if (level == row_passes::afterOuter) {
      outer.stores.push_back(place);
    } else if (countAxes(problem, output, rowAxes) < length(rowAxes) ||
               (columnCount != 0 && columnCount != length(columnAxes))) {
      return concat("the output `", problem.graph.nameOf(output), "` lacks some of the axes");
    } else if (columnCount != 0) {
      passes.resize(std::max(length(passes), level + 1));
      passes[level].stores.push_back(place);
    }
  }
  return std::nullopt;
}

/// The loads that several passes need, unless they all go into one tensor that is cheaper to keep.
SINTER_DECL void RowPasses::chooseHeld(const std::unordered_map<TensorId, int>& levels) {
  const Graph& graph = problem.graph;
  const std::unordered_map<TensorId, unsigned> needs = row_passes::passesNeeding(*this);
  const auto recurs = [&](TensorId tensor) {
    return needs.contains(tensor) && std::popcount(needs.at(tensor)) > 1 &&
           levels.at(tensor) == 0 && countAxes(problem, tensor, columnAxes) == length(columnAxes) &&
           (rowAxes.empty() || countAxes(problem, tensor, rowAxes) > 0);
  };
  for (const MemoryAccess& load : problem.loads) {
    if (!recurs(loadedTensor(load))) continue;
    held.push_back(loadedTensor(load));
    heldBytes += load.elementBytes;
  }
  std::vector<TensorId> last;
  bool draws = false;
  for (const TensorId tensor : problem.tensors) {
    if (!recurs(tensor)) continue;
    const Op op = graph.isInput(tensor) ? Op::Copy : graph[graph[tensor].definition].op;
    draws = draws || op == Op::Uniform || op == Op::Normal;
    if (std::ranges::none_of(graph.consumers(tensor), recurs)) last.push_back(tensor);
  }
  // A narrow float that is computed stays wide in registers, and shared memory would round it.
  if (last.size() != 1 || !outer.reductions.empty() || isNarrowFloat(graph[last[0]].dtype)) return;
  const int bytes = sizeOf(graph[last[0]].dtype);
  if (bytes >= heldBytes && !draws) return;
  held = last;
  heldBytes = bytes;
}

SINTER_DECL std::int64_t RowPasses::longestRow() const {
  using namespace row_passes;
  if (const auto known = columns.constant()) return std::max<std::int64_t>(*known, 1);
  const std::int64_t top = problem.facts.powerOfTwoAbove(columns, widestVector, longestClass);
  const std::int64_t middle = top / 4 * 3;
  return top > fineClasses && problem.facts.holds(lessEqual(columns, middle)) ? middle : top;
}

/// A store in pieces costs more than a load in pieces, so the stores decide if there are any.
SINTER_DECL int RowPasses::vectorWidth() const {
  using namespace row_passes;
  int limit = widestVector;
  for (const MemoryAccess& load : problem.loads) {
    if (problem.isFullSize(load)) limit = std::min(limit, 2 * vectorBytes / load.elementBytes);
  }
  // A load that is constant along the innermost axis is one element for each vector within it.
  const auto changesSeldom = [&](const MemoryAccess& load) {
    const auto varies = [&](int axis) { return load.variesAlong(axis); };
    return !varies(columnAxes.back()) && std::ranges::any_of(columnAxes, varies);
  };
  if (limit == widestVector && std::ranges::any_of(problem.loads, changesSeldom) &&
      problem.facts.powerOfTwoDividing(problem.extents[columnAxes.back()], limit) == limit / 2) {
    limit /= 2;
  }
  bool storesRows = false;
  for (const Pass& pass : passes) {
    for (const int store : pass.stores)
      limit = problem.vectorWidth(problem.stores[store], columnAxes, limit);
    storesRows = storesRows || !pass.stores.empty();
  }
  int loaded = 1;
  for (const MemoryAccess& load : problem.loads) {
    if (problem.isFullSize(load))
      loaded = std::max(loaded, problem.vectorWidth(load, columnAxes, limit));
  }
  return storesRows && loaded > 1 ? limit : loaded;
}

SINTER_DECL bool RowPasses::isRun(const MemoryAccess& access, const std::vector<int>& axes) const {
  if (access.view) return false;
  Expr step = 1;
  for (const int axis : std::views::reverse(axes)) {
    if (problem.extents[axis] != 1 && access.strides[axis] != step) return false;
    step = step * problem.extents[axis];
  }
  return true;
}

SINTER_DECL bool RowPasses::isDense(const MemoryAccess& access) const {
  std::vector<int> axes = rowAxes;
  axes.insert(axes.end(), columnAxes.begin(), columnAxes.end());
  return isRun(access, axes);
}

SINTER_DECL bool RowPasses::hasDenseRows(const MemoryAccess& access) const {
  return isRun(access, columnAxes);
}

SINTER_DECL bool RowPasses::isHeld(const MemoryAccess& load) const {
  return contains(held, loadedTensor(load));
}

SINTER_DECL bool RowPasses::holdsLoads() const {
  return std::ranges::any_of(problem.loads, [&](const MemoryAccess& load) { return isHeld(load); });
}

SINTER_DECL bool RowPasses::spansRow(TensorId tensor) const {
  return countAxes(problem, tensor, columnAxes) == length(columnAxes);
}

SINTER_DECL Problem restage(const RowPasses& rows) {
  const Problem& problem = rows.problem;
  Problem staged(problem.graph, problem.facts, problem.target);
  // An output that was a reduction has given its definition, and those axes, to its cache.
  const auto keepsAxes = [&](TensorId tensor) {
    return staged.axesOf(tensor) == problem.axesOf(tensor) ||
           staged.axesOf(tensor).size() != problem.axesOf(tensor).size();
  };
  if (staged.misfit || !std::ranges::all_of(problem.tensors, keepsAxes)) {
    fail<ScheduleError>({}, "the fusion's tensors do not agree on one order of its axes",
                        "leave the fusion unscheduled");
  }
  return staged;
}

SINTER_DECL void separateLastStage(Fusion& fusion, const RowPasses& rows, const Movers& movers) {
  using namespace row_passes;
  separate(fusion, {.stores = rows.outer.stores}, movers,
           sharedSources(fusion, restage(rows), rows));
}

SINTER_DECL std::vector<TensorView> separatePasses(Fusion& fusion, const RowPasses& rows,
                                                   const Problem& staged, const Movers& movers,
                                                   const std::vector<TensorView>& kept) {
  using namespace row_passes;
  std::vector<TensorView> sources = sharedSources(fusion, staged, rows);
  sources.insert(sources.end(), kept.begin(), kept.end());
  std::vector<TensorView> copies;
  for (int place = length(rows.passes) - 1; place >= 0; --place) {
    RowPasses::Pass pass = rows.passes[place];
    if (place == rows.outerPass) {
      pass.reductions.insert(pass.reductions.end(), rows.outer.reductions.begin(),
                             rows.outer.reductions.end());
    }
    // The first stores stay with the loop that computes what is held, if there is such a loop.
    if (place == 0 && !rows.held.empty() && !rows.holdsLoads()) pass.stores.clear();
    for (const TensorView& copy : separate(fusion, pass, movers, sources)) copies.push_back(copy);
  }
  for (const RowPasses::Pass& pass : rows.passes) {
    groupAlike(resultsOf(fusion, pass.reductions), staged);
  }
  groupAlike(resultsOf(fusion, rows.outer.reductions), staged);
  return copies;
}

SINTER_DECL RowLoops mergeRowsAndColumns(const TensorView& tensor, const Problem& staged,
                                         const RowPasses& rows) {
  const TensorId id = Access::id(tensor);
  const std::vector<int>& labels = staged.axesOf(id);
  const auto count = [&](const std::vector<int>& axes) {
    return static_cast<int>(
        std::ranges::count_if(labels, [&](int label) { return contains(axes, label); }));
  };
  const RowLoops loops = {count(rows.rowAxes) > 0, countAxes(staged, id, rows.columnAxes) > 0 ||
                                                       isReduced(staged.graph, id)};
  std::vector<int> order = rows.rowAxes;
  order.insert(order.end(), rows.columnAxes.begin(), rows.columnAxes.end());
  arrangeAxes(tensor, labels, order);
  mergeAxes(tensor, 0, count(rows.rowAxes));
  if (loops.hasColumns) mergeAxes(tensor, loops.hasRows ? 1 : 0, count(rows.columnAxes));
  return loops;
}

SINTER_DECL const MemoryAccess* accessOf(const Problem& staged, TensorId tensor) {
  const auto store = std::ranges::find(staged.stores, tensor, &MemoryAccess::tensor);
  if (store != staged.stores.end()) return &*store;
  const Operation& operation = staged.graph[staged.graph[tensor].definition];
  for (const MemoryAccess& load : staged.loads) {
    const bool copies =
        !load.view && operation.isCopy() && operation.operands[0].tensor == load.tensor;
    if (copies || load.view == tensor) return &load;
  }
  return nullptr;
}

SINTER_DECL Axes serialReductionAxes(const TensorView& tensor) {
  Axes axes;
  for (int place = 0; place < tensor.nDims(); ++place) {
    const IterDomain axis = tensor.axis(place);
    if (axis.isReduction() && !isLaunched(axis.parallelType())) axes.push_back(place);
  }
  return axes;
}

}  // namespace sinter::detail
