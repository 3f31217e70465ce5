#pragma once

#include <algorithm>
#include <bit>

#include "sinter/kernel/hardware.hpp"
#include "sinter/schedulers/axis_labels.hpp"
#include "sinter/schedulers/problem.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {
namespace problems {

SINTER_DECL const Layout& layoutOf(const Graph& graph, TensorId tensor) {
  const std::optional<Layout>& layout = graph[tensor].layout;
  if (!layout) internalError("a scheduler was shown a tensor with no layout");
  return *layout;
}

/// The position in the space along each logical axis of a tensor.
SINTER_DECL std::vector<Expr> positionOf(const Problem& problem, TensorId tensor) {
  const std::vector<Expr> point = indicesOf(problem.extents);
  std::vector<Expr> index;
  for (const int axis : problem.axesOf(tensor)) {
    const Axis& own = problem.graph[problem.graph[tensor].logical[index.size()]];
    index.push_back(axis < 0 || own.kind != AxisKind::Iteration ? Expr(0) : point[axis]);
  }
  return index;
}

SINTER_DECL AxisSet dataAxesOf(const Problem& problem, const Operation& operation) {
  AxisSet axes = 0;
  for (const Operand& operand : operation.operands) {
    if (!operand.isIndex) continue;
    for (const Expr& index : positionOf(problem, operand.tensor)) axes |= axesIn(index);
  }
  return axes;
}

SINTER_DECL void findStrides(MemoryAccess& access, int rank) {
  access.strides = knownStrides(Linear(access.offset, rank));
  const AxisSet tested = axesIn(access.condition);
  for (int axis = 0; axis < rank; ++axis) {
    const bool onlyTested = hasAxis(tested, axis) && !access.variesAlong(axis);
    if (hasAxis(access.dataAxes, axis) || onlyTested) access.strides[axis].reset();
  }
}

SINTER_DECL bool movesVectors(const Problem& problem, const MemoryAccess& access,
                              const std::vector<int>& axes, int width) {
  std::vector<Expr> extents;
  extents.reserve(axes.size());
  for (const int axis : axes) extents.push_back(problem.extents[axis]);
  const Expr lane = variable(SymbolKind::Loop, 1, width);
  Expr flat = variable(SymbolKind::Loop, 0, ceilDiv(productOf(extents), width)) * width + lane;
  std::vector<Expr> index = indicesOf(problem.extents);
  for (int place = length(axes) - 1; place >= 0; --place) {
    index[axes[place]] = place == 0 ? flat : floorMod(flat, extents[place]);
    flat = floorDiv(flat, extents[place]);
  }
  Facts& facts = problem.facts;
  const auto alongVector = [&](const Expr& expr) {
    return facts.linearize(substitute(expr, SymbolKind::Index, index), lane);
  };
  const Expr base = alongVector(access.offset) - lane;
  return !dependsOn(base, lane->symbol) &&
         !dependsOn(alongVector(access.condition), lane->symbol) &&
         facts.alwaysMultiple(access.pointer + base * access.elementBytes,
                              std::int64_t{width} * access.elementBytes);
}

}  // namespace problems

SINTER_DECL Problem::Problem(const Graph& graph, Facts& facts, const Target& target)
    : graph(graph), facts(facts), target(target), tensors(graph.liveTensors()) {
  AxisLabels labels(graph, tensors, facts);
  misfit = std::move(labels.misfit);
  extents = std::move(labels.extents);
  references = std::move(labels.references);
  axes_ = std::move(labels.axes);
  if (!misfit) findAccesses();
}

SINTER_DECL void Problem::findAccesses() {
  for (const TensorId tensor : tensors) {
    if (graph.isInput(tensor)) continue;
    const OpId definition = graph[tensor].definition;
    if (graph[definition].kind == OpKind::Reduction && graph[definition].results[0] == tensor) {
      reductions.push_back(definition);
    }
    if (graph[tensor].layout) stores.push_back(directAccess(tensor));
    const bool views = isComputedLoad(graph, tensor);
    if (views) loads.push_back(viewAccess(tensor));
    for (const Operand& operand : graph[definition].operands) {
      if (!operand.tensor || !graph.isInput(operand.tensor) || (views && !operand.isIndex))
        continue;
      if (std::ranges::find(loads, operand.tensor, &MemoryAccess::tensor) == loads.end()) {
        loads.push_back(directAccess(operand.tensor));
      }
    }
  }
}

SINTER_DECL MemoryAccess Problem::directAccess(TensorId tensor) const {
  const Layout& layout = problems::layoutOf(graph, tensor);
  std::vector<Expr> index;
  const std::vector<Expr> position = problems::positionOf(*this, tensor);
  for (int axis = 0; axis < length(position); ++axis) {
    if (!graph[graph[tensor].logical[axis]].isReduction()) index.push_back(position[axis]);
  }
  MemoryAccess access{
      .tensor = tensor, .elementBytes = sizeOf(graph[tensor].dtype), .pointer = layout.address};
  if (!graph.isInput(tensor) && graph[graph[tensor].definition].kind == OpKind::Scatter) {
    const Operation& scatter = graph[graph[tensor].definition];
    index[scatter.axis] = variable(SymbolKind::Data, 1, scatter.scatterExtent, -1);
    access.condition = lessEqual(0, index[scatter.axis]);
    access.dataAxes = problems::dataAxesOf(*this, scatter);
  }
  access.offset = layout.offset + dot(layout.strides, index);
  problems::findStrides(access, rank());
  return access;
}

SINTER_DECL MemoryAccess Problem::viewAccess(TensorId view) const {
  const Operation& operation = graph[graph[view].definition];
  const Operand& source = operation.operands[0];
  const Layout& layout = problems::layoutOf(graph, source.tensor);
  const std::vector<Expr> root = problems::positionOf(*this, view);
  const auto placed = [&](const Expr& expr) {
    return facts.specialize(substitute(expr, SymbolKind::Index, root));
  };
  std::vector<Expr> index;
  for (const AxisSource& axis : source.axes) {
    index.push_back(axis.isPaired() ? root[axis.root] : placed(axis.index));
  }
  MemoryAccess access{.tensor = source.tensor,
                      .view = view,
                      .elementBytes = sizeOf(graph[source.tensor].dtype),
                      .pointer = layout.address,
                      .offset = layout.offset + dot(layout.strides, index),
                      .condition = placed(source.condition),
                      .dataAxes = problems::dataAxesOf(*this, operation)};
  problems::findStrides(access, rank());
  return access;
}

SINTER_DECL const std::vector<int>& Problem::axesOf(TensorId tensor) const {
  return axes_.at(tensor);
}

SINTER_DECL std::vector<int> Problem::reducedAxes(OpId reduction) const {
  const TensorId result = graph[reduction].results[0];
  const std::vector<int>& labels = axesOf(result);
  std::vector<int> reduced;
  for (int place = 0; place < length(labels); ++place) {
    if (labels[place] >= 0 && graph[graph[result].logical[place]].isReduction()) {
      reduced.push_back(labels[place]);
    }
  }
  std::ranges::sort(reduced);
  return reduced;
}

SINTER_DECL bool Problem::isFullSize(const MemoryAccess& access) const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (!access.variesAlong(axis) && extents[axis] != 1) return false;
  }
  return true;
}

SINTER_DECL int Problem::alignedWidth(const MemoryAccess& access, const std::vector<int>& axes,
                                      int limit) const {
  const auto isData = [&](int axis) { return hasAxis(access.dataAxes, axis); };
  if (axes.empty() || !access.variesAlong(axes.back()) || isData(axes.back())) return 1;
  if (std::ranges::any_of(axes, isData)) {
    limit = static_cast<int>(facts.powerOfTwoDividing(extents[axes.back()], limit));
  }
  int width = std::min(limit, vectorBytes / access.elementBytes);
  while (width > 1 && !problems::movesVectors(*this, access, axes, width)) width /= 2;
  return width;
}

SINTER_DECL int Problem::vectorWidth(const MemoryAccess& access, const std::vector<int>& axes,
                                     int limit) const {
  Expr count = 1;
  for (const int axis : axes) count = count * extents[axis];
  return static_cast<int>(facts.powerOfTwoDividing(count, alignedWidth(access, axes, limit)));
}

}  // namespace sinter::detail
