#pragma once

#include <algorithm>
#include <numeric>

#include "sinter/analysis/linear.hpp"
#include "sinter/segment/storage.hpp"
#include "sinter/segment/working_graph.hpp"

namespace sinter::detail {
namespace residences {

SINTER_DECL std::vector<Expr> paddedExtents(const Residence& storage) {
  constexpr int alignment = 16;
  std::vector<Expr> extents = storage.extents;
  if (const int axis = storage.paddedAxis; axis >= 0) {
    extents[axis] = roundUp(extents[axis], alignment / sizeOf(storage.dtype));
  }
  return extents;
}

}  // namespace residences

SINTER_DECL void Residence::layOutPacked(int axis) {
  std::vector<int> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  paddedAxis = axis;
  layout.strides = denseStrides(residences::paddedExtents(*this), order);
  laidOut = true;
}

SINTER_DECL Expr Residence::bytes() const {
  return productOf(residences::paddedExtents(*this)) * sizeOf(dtype);
}

SINTER_DECL void Residence::layOut(const std::vector<int>& order) {
  layout.strides = denseStrides(extents, order);
  laidOut = true;
}

SINTER_DECL void Residence::layOutRowMajor() {
  layout.strides = rowMajorStrides(extents);
  laidOut = true;
}

SINTER_DECL Storages::Storages(const Graph& graph, const CallForm& form, Facts& facts)
    : graph_(&graph), form_(&form), facts_(&facts), sameAs_(graph.inputs.size()) {
  std::iota(sameAs_.begin(), sameAs_.end(), 0);
  for (const Overlap& overlap : form.overlaps) {
    if (overlap.identical) sameAs_[overlap.other] = overlap.written;
  }
}

SINTER_DECL int Storages::argumentCount() const {
  return length(graph_->inputs) + length(graph_->outputs);
}

SINTER_DECL Layout Storages::layoutOf(int argument, int rank) const {
  Layout layout{.buffer = argument, .address = argumentSymbol(SymbolKind::Address, argument)};
  for (int axis = 0; axis < rank; ++axis) {
    layout.strides.push_back(
        facts_->specialize(argumentSymbol(SymbolKind::Stride, argument, axis)));
  }
  return layout;
}

SINTER_DECL Layout Storages::inputLayout(int input) const {
  return layoutOf(sameAs_[input], length(graph_->shape(graph_->inputs[input].tensor)));
}

SINTER_DECL Residence Storages::written(int argument, TensorId tensor) const {
  Residence storage{.name = (*graph_)[tensor].name, .dtype = (*graph_)[tensor].dtype};
  for (const Expr& size : graph_->shape(tensor)) {
    storage.extents.push_back(specializedExtent(*facts_, size));
  }
  for (const Overlap& overlap : form_->overlaps) {
    if (overlap.written == argument) storage.overlapped.push_back(sameAs_[overlap.other]);
  }
  return storage;
}

SINTER_DECL int Storages::addUpdate(TensorId input) {
  const auto& inputs = graph_->inputs;
  const int argument =
      static_cast<int>(std::ranges::find(inputs, input, &Input::tensor) - inputs.begin());
  Residence storage = written(argument, input);
  storage.layout = layoutOf(argument, length(storage.extents));
  storage.laidOut = true;
  storage.overlapped.push_back(argument);
  storage.contents = input;
  return add(std::move(storage));
}

SINTER_DECL int Storages::addOutput(int output) {
  const int argument = length(graph_->inputs) + output;
  const TensorId tensor = graph_->outputs[output];
  Residence storage = written(argument, tensor);
  if (storage.name.empty() || graph_->isInput(tensor)) storage.name = "out";
  storage.layout.buffer = argument;
  if (form_->outputsGiven) {
    storage.layout = layoutOf(argument, length(storage.extents));
    storage.laidOut = true;
    return add(std::move(storage));
  }
  const std::vector<AxisId> axes = graph_->visibleAxes(tensor);
  for (int axis = 0; axis < length(axes); ++axis) {
    Expr& extent = storage.extents[axis];
    if ((*graph_)[axes[axis]].isBroadcast() && extent != 0) extent = 1;
  }
  return add(std::move(storage));
}

SINTER_DECL int Storages::addIntermediate(std::string name, DataType dtype,
                                          std::vector<Expr> extents) {
  return add({.name = std::move(name),
              .dtype = dtype,
              .extents = std::move(extents),
              .layout = {.buffer = argumentCount() + length(storages_)}});
}

SINTER_DECL int Storages::addStandIn(int storage) {
  const Residence model = storages_[storage];
  const int added = addIntermediate("staged", model.dtype, model.extents);
  const StrideList strides(model.layout.strides.begin(), model.layout.strides.end());
  storages_[added].layOut(orderByStrides(*facts_, length(strides), {strides}));
  return added;
}

SINTER_DECL int Storages::add(Residence storage) {
  storages_.push_back(std::move(storage));
  return length(storages_) - 1;
}

SINTER_DECL const Residence* Storages::intermediate(int buffer) const {
  return buffer < argumentCount() ? nullptr : &storages_[buffer - argumentCount()];
}

SINTER_DECL bool Storages::isWritten(int input) const {
  const TensorId tensor = graph_->inputs[input].tensor;
  return std::ranges::any_of(graph_->updates, [&](const Update& u) { return u.input == tensor; }) ||
         std::ranges::any_of(form_->overlaps, [&](const Overlap& o) { return o.other == input; });
}

}  // namespace sinter::detail
