#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "sinter/codegen/custom_text.hpp"
#include "sinter/segment/custom_launch.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace custom_launch {

inline constexpr int alignment = 16;

SINTER_DECL Parameter parameterFor(const Segmentation& all, const Task& task,
                                   const Store& pointer) {
  if (!pointer.tensor) return {.name = "empty", .type = DataType::Int64};  // A null pointer.
  const DataType type = all.graph[pointer.tensor].dtype;
  const Layout layout =
      pointer.place.storage < 0 ? all.layoutOf(pointer.tensor) : all.layoutOf(pointer.place);
  const auto shares = [&](const Store& store) {
    return store.place.storage == pointer.place.storage;
  };
  return {.kind = Parameter::Kind::Buffer,
          .name = all.graph.nameOf(pointer.tensor),
          .type = type,
          .buffer = layout.buffer,
          .written = std::ranges::any_of(task.stores, shares),
          .value = layout.offset * sizeOf(type)};
}

}  // namespace custom_launch

SINTER_DECL bool suitsCustomKernel(Facts& facts, const Layout& layout,
                                   const std::vector<Expr>& extents, DataType type) {
  const std::vector<Expr> dense = rowMajorStrides(extents);
  for (int axis = 0; axis < length(extents); ++axis) {
    if (extents[axis] != 1 && !facts.holds(equal(layout.strides[axis], dense[axis]))) return false;
  }
  return facts.divides(custom_launch::alignment, layout.address + layout.offset * sizeOf(type));
}

SINTER_DECL bool claimForCustomKernel(Facts& facts, Residence& storage,
                                      const std::vector<Expr>& origin,
                                      const std::vector<Expr>& box) {
  Layout layout = storage.layout;
  if (!storage.laidOut) layout.strides = rowMajorStrides(storage.extents);
  layout.offset = layout.offset + dot(layout.strides, origin);
  if (!suitsCustomKernel(facts, layout, box, storage.dtype)) return false;
  if (!storage.laidOut) storage.layOutRowMajor();
  return true;
}

SINTER_DECL TensorId beforeReshapes(const Graph& graph, TensorId tensor) {
  constexpr std::array<std::string_view, 3> reshapes = {"reshape", "squeeze", "unsqueeze"};
  while (isAlias(graph, tensor)) {
    const Operation& operation = graph[graph[tensor].definition];
    if (!contains(reshapes, operation.name)) break;
    tensor = operation.operands[0].tensor;
  }
  return tensor;
}

SINTER_DECL Group customGroup(const Segmentation& segmentation, int task) {
  Group group{};
  group.members = {{task, {}}};
  for (const Store& pointer : segmentation.plan.tasks[task].pointers) {
    if (pointer.tensor && pointer.place.storage < 0) group.reads.push_back({pointer.tensor, {}});
  }
  return group;
}

SINTER_DECL ProgramKernel customLaunch(const Segmentation& segmentation, const Task& task) {
  const Operation& operation = segmentation.graph[segmentation.graph[task.tensor].definition];
  const CustomCall& call = *operation.custom;
  ProgramKernel launch{{}, "custom", "", "it is a custom kernel"};
  launch.custom = {customText(operation), call.where};
  Signature& signature = launch.kernel.signature;
  signature.entry = call.entry;
  signature.indexBits = 64;
  for (int axis = 0; axis < 3; ++axis) {
    signature.grid[axis] = segmentation.facts.specialize(call.grid[axis]);
    signature.block[axis] = segmentation.facts.specialize(call.block[axis]);
  }
  for (const Store& pointer : task.pointers) {
    signature.parameters.push_back(custom_launch::parameterFor(segmentation, task, pointer));
  }
  for (int place = length(task.pointers); place < length(operation.operands); ++place) {
    const Operand& operand = operation.operands[place];
    signature.parameters.push_back({.name = concat("scalar", place - length(task.pointers)),
                                    .type = operand.type,
                                    .value = operand.scalar});
  }
  return launch;
}

}  // namespace sinter::detail
