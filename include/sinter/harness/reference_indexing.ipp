#pragma once

#include <algorithm>
#include <unordered_map>

#include "sinter/harness/reference_indexing.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail::reference {

SINTER_DECL Coordinates sizesOf(const Graph& graph, const std::vector<AxisId>& axes,
                                const Uniforms& uniforms) {
  Coordinates sizes;
  for (const AxisId axis : axes) sizes.push_back(evaluate(graph[axis].size(), uniforms).integer);
  return sizes;
}

SINTER_DECL std::size_t countOf(const Coordinates& sizes) {
  std::size_t count = 1;
  for (const std::int64_t size : sizes) count *= static_cast<std::size_t>(size);
  return count;
}

/// Moves the first `sizes.size()` coordinates on to the next point.
SINTER_DECL void advance(Coordinates& at, const Coordinates& sizes) {
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    if (++at[axis] < sizes[axis]) return;
    at[axis] = 0;
  }
}

SINTER_DECL std::vector<std::size_t> elementsOfPoints(const Graph& graph, TensorId tensor,
                                                      const Uniforms& uniforms) {
  struct Step {
    TransformKind kind;
    int first, second, output;  // places in `axes`
  };
  std::vector<AxisId> axes = graph[tensor].root;
  const Coordinates rootSizes = sizesOf(graph, axes, uniforms);
  std::vector<Step> steps;
  for (const TransformId id : graph.transformsBetween(graph[tensor].root, graph[tensor].logical)) {
    const Transform& transform = graph[id];
    steps.push_back({transform.kind, indexOf(axes, transform.inputs.front()),
                     indexOf(axes, transform.inputs.back()), length(axes)});
    axes.insert(axes.end(), transform.outputs.begin(), transform.outputs.end());
  }
  std::vector<int> visible;
  for (const AxisId axis : graph.visibleAxes(tensor)) visible.push_back(indexOf(axes, axis));
  const Coordinates sizes = sizesOf(graph, axes, uniforms);
  Coordinates at(axes.size());
  std::vector<std::size_t> elements(countOf(rootSizes));
  for (std::size_t& element : elements) {
    for (const auto& [kind, first, second, output] : steps) {
      if (kind == TransformKind::Merge) {
        at[output] = at[first] * sizes[second] + at[second];
      } else if (kind == TransformKind::Split) {
        at[output] = at[first] / sizes[output + 1];
        at[output + 1] = at[first] % sizes[output + 1];
      } else {  // Here a swizzle can only change the order of a reduction.
        at[output] = at[first];
        at[output + 1] = at[second];
      }
    }
    for (const int axis : visible) element = element * sizes[axis] + at[axis];
    advance(at, rootSizes);
  }
  return elements;
}

SINTER_DECL Walk::Walk(Coordinates sizes, Uniforms uniforms, std::vector<Column> data)
    : sizes_(std::move(sizes)),
      at_(sizes_.size()),
      uniforms_(std::move(uniforms)),
      data_(std::move(data)) {}

SINTER_DECL Walk::Reader Walk::reader(const Graph& graph, const Operand& operand,
                                      const Shape& sizes) {
  Reader reader{{}, tape_.add(operand.condition), tape_.add(operand.scalar)};
  if (!operand.tensor) return reader;
  const std::vector<AxisId> axes = graph.visibleAxes(operand.tensor);
  for (int axis = 0; axis < length(axes); ++axis) {
    const bool repeats = sizes[axis] == 1 || graph[axes[axis]].isBroadcast();
    const AxisSource source = repeats ? AxisSource{} : operand.axes[axis];
    reader.steps.push_back({source.root, tape_.add(source.index), sizes[axis]});
  }
  return reader;
}

SINTER_DECL void Walk::run(const std::function<void(std::size_t point)>& visit) {
  slots_.resize(tape_.slotCount());
  for (std::size_t point = 0, count = countOf(sizes_); point < count; ++point) {
    refresh(point);
    visit(point);
    advance(at_, sizes_);
  }
}

SINTER_DECL void Walk::refresh(std::size_t point) {
  const auto valueOf = [&](const Symbol& symbol) -> std::int64_t {
    if (symbol.kind == SymbolKind::Index) return at_[symbol.number];
    if (symbol.kind == SymbolKind::Data) return data_[symbol.number].integer(point);
    const Number value = uniforms_(symbol);
    return value.floating ? std::bit_cast<std::int64_t>(value.real) : value.integer;
  };
  bool stale = point == 0;
  for (const auto& [symbol, slot] : tape_.symbols()) {
    stale = stale || (isVariable(symbol) && slots_[slot] != valueOf(symbol));
  }
  if (stale) tape_.run(slots_, valueOf);
}

SINTER_DECL std::size_t Walk::element(const Reader& reader) const {
  std::int64_t element = 0;
  for (const auto& [root, slot, size] : reader.steps) {
    const std::int64_t index = root >= 0 ? at_[root] : slots_[slot];
    if (index < 0 || index >= size) internalError("an operation reads outside its operand");
    element = element * size + index;
  }
  return static_cast<std::size_t>(element);
}

}  // namespace sinter::detail::reference
