#pragma once

#include <unordered_set>

#include "sinter/ir/graph.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

SINTER_DECL TensorId Graph::addTensor(DataType dtype, std::vector<AxisId> root) {
  return tensors.add({.dtype = dtype, .root = root, .logical = root, .loop = std::move(root)});
}

SINTER_DECL OpId Graph::addOperation(Operation operation) {
  if (!firstCustom && (operation.custom || operation.call)) firstCustom = {operations.size()};
  const OpId id = operations.add({});
  replaceOperation(id, std::move(operation));
  return id;
}

SINTER_DECL void Graph::replaceOperation(OpId id, Operation operation) {
  for (const Operand& operand : operations[id].operands) {
    if (operand.tensor) std::erase(tensors[operand.tensor].uses, id);
  }
  for (const Operand& operand : operation.operands) {
    if (!operand.tensor) continue;
    std::vector<OpId>& uses = tensors[operand.tensor].uses;
    if (uses.empty() || uses.back() != id) uses.push_back(id);
  }
  for (const TensorId result : operation.results) tensors[result].definition = id;
  operations[id] = std::move(operation);
}

SINTER_DECL void Graph::redirect(OpId user, TensorId from, TensorId to) {
  for (Operand& operand : operations[user].operands) {
    if (operand.tensor == from) operand.tensor = to;
  }
  std::erase(tensors[from].uses, user);
  if (!contains(tensors[to].uses, user)) tensors[to].uses.push_back(user);
}

SINTER_DECL Operand Graph::pairedOperand(TensorId tensor) const {
  Operand operand{.tensor = tensor, .type = tensors[tensor].dtype};
  const int rank = length(visibleAxes(tensor));
  for (int axis = 0; axis < rank; ++axis) operand.axes.push_back({.root = axis});
  return operand;
}

SINTER_DECL std::pair<AxisId, AxisId> Graph::split(AxisId axis, const Expr& factor,
                                                   SplitSide side) {
  const TransformId id = transforms.add(
      {.kind = TransformKind::Split, .inputs = {axis}, .factor = factor, .side = side});
  const AxisKind kind = axes[axis].kind;
  Expr outer = ceilDiv(axes[axis].extent, transforms[id].factor);
  Expr inner = transforms[id].factor;
  if (side == SplitSide::Outer) std::swap(outer, inner);
  transforms[id].outputs = {axes.add({.extent = outer, .kind = kind, .definition = id}),
                            axes.add({.extent = inner, .kind = kind, .definition = id})};
  return {transforms[id].outputs[0], transforms[id].outputs[1]};
}

SINTER_DECL AxisId Graph::merge(AxisId outer, AxisId inner) {
  const TransformId id = transforms.add({.kind = TransformKind::Merge, .inputs = {outer, inner}});
  const AxisKind kind = axes[outer].isBroadcast() ? axes[inner].kind : axes[outer].kind;
  const AxisId merged =
      axes.add({.extent = axes[outer].extent * axes[inner].extent, .kind = kind, .definition = id});
  transforms[id].outputs = {merged};
  return merged;
}

SINTER_DECL std::pair<AxisId, AxisId> Graph::swizzle(AxisId x, AxisId y, SwizzleType type,
                                                     SwizzleMode mode) {
  const TransformId id = transforms.add(
      {.kind = TransformKind::Swizzle, .inputs = {x, y}, .swizzle = type, .mode = mode});
  for (const AxisId input : {x, y}) {
    Axis output = axes[input];
    output.definition = id;
    transforms[id].outputs.push_back(axes.add(std::move(output)));
  }
  return {transforms[id].outputs[0], transforms[id].outputs[1]};
}

SINTER_DECL std::vector<AxisId> Graph::apply(TransformId like, const std::vector<AxisId>& inputs) {
  const Transform model = transforms[like];
  if (model.kind == TransformKind::Merge) return {merge(inputs[0], inputs[1])};
  const auto [first, second] = model.kind == TransformKind::Split
                                   ? split(inputs[0], model.factor, model.side)
                                   : swizzle(inputs[0], inputs[1], model.swizzle, model.mode);
  return {first, second};
}

SINTER_DECL TensorId Graph::addTensorLike(TensorId like, DomainCopy part, AxisMap* twins) {
  const TensorNode model = tensors[like];
  const std::vector<AxisId> root = part == DomainCopy::Whole ? model.root : visibleAxes(like);
  AxisMap copies;
  const auto copyAxis = [&](AxisId axis, TransformId definition) {
    Axis copy = axes[axis];
    copy.definition = definition;
    return copies[axis] = axes.add(std::move(copy));
  };
  const auto copied = [&](const std::vector<AxisId>& domain) {
    std::vector<AxisId> result;
    for (const AxisId axis : domain) {
      if (copies.contains(axis)) result.push_back(copies[axis]);
    }
    return result;
  };
  for (const AxisId axis : root) copyAxis(axis, {});
  for (const TransformId original : transformsBetween(root, model.loop)) {
    Transform transform = transforms[original];
    transform.inputs = copied(transform.inputs);
    if (transform.inputs.size() < transforms[original].inputs.size()) continue;
    const TransformId id = transforms.add(std::move(transform));
    for (AxisId& output : transforms[id].outputs) output = copyAxis(output, id);
  }
  const TensorId tensor = tensors.add({.dtype = model.dtype,
                                       .root = copied(root),
                                       .logical = copied(model.logical),
                                       .loop = copied(model.loop),
                                       .definedAt = model.definedAt});
  if (twins != nullptr) *twins = std::move(copies);
  return tensor;
}

SINTER_DECL bool Graph::isOutput(TensorId tensor) const {
  return contains(outputs, tensor) ||
         std::ranges::any_of(updates, [&](const Update& update) { return update.value == tensor; });
}

SINTER_DECL std::vector<AxisId> Graph::visibleAxes(TensorId tensor) const {
  std::vector<AxisId> visible = tensors[tensor].logical;
  std::erase_if(visible, [&](AxisId axis) { return axes[axis].isReduction(); });
  return visible;
}

SINTER_DECL std::vector<Expr> Graph::shape(TensorId tensor) const {
  std::vector<Expr> sizes;
  for (const AxisId axis : visibleAxes(tensor)) sizes.push_back(axes[axis].size());
  return sizes;
}

SINTER_DECL std::vector<TensorId> Graph::producers(TensorId tensor) const {
  std::vector<TensorId> found;
  if (isInput(tensor)) return found;
  for (const Operand& operand : operations[tensors[tensor].definition].operands) {
    if (operand.tensor && !contains(found, operand.tensor)) found.push_back(operand.tensor);
  }
  return found;
}

SINTER_DECL std::vector<TensorId> Graph::consumers(TensorId tensor) const {
  std::vector<TensorId> found;
  for (const OpId use : tensors[tensor].uses) {
    found.insert(found.end(), operations[use].results.begin(), operations[use].results.end());
  }
  return found;
}

SINTER_DECL std::vector<TensorId> Graph::siblings(TensorId tensor) const {
  if (isInput(tensor)) return {};
  std::vector<TensorId> found = operations[tensors[tensor].definition].results;
  std::erase(found, tensor);
  return found;
}

SINTER_DECL std::vector<TransformId> Graph::transformsBetween(const std::vector<AxisId>& from,
                                                              const std::vector<AxisId>& to) const {
  std::vector<TransformId> found;
  std::vector<AxisId> pending = to;
  while (!pending.empty()) {
    const AxisId axis = pending.back();
    pending.pop_back();
    const TransformId definition = axes[axis].definition;
    if (!definition || contains(from, axis) || contains(found, definition)) continue;
    found.push_back(definition);
    for (const AxisId input : transforms[definition].inputs) pending.push_back(input);
  }
  // A transform is always made after those that define its inputs.
  std::ranges::sort(found);
  return found;
}

SINTER_DECL std::vector<AxisId> Graph::sourcesIn(const std::vector<AxisId>& domain,
                                                 const std::vector<AxisId>& derived) const {
  std::vector<AxisId> reached = derived;
  for (const TransformId id : transformsBetween(domain, derived)) {
    reached.insert(reached.end(), transforms[id].inputs.begin(), transforms[id].inputs.end());
  }
  std::vector<AxisId> sources = domain;
  std::erase_if(sources, [&](AxisId axis) { return !contains(reached, axis); });
  return sources;
}

SINTER_DECL std::vector<TensorId> Graph::ancestry(const std::vector<TensorId>& wanted) const {
  std::vector<TensorId> order;
  std::vector<bool> seen(tensors.size());
  std::vector<std::pair<OpId, int>> stack;  // an operation, and its next operand
  const auto enter = [&](TensorId tensor) {
    if (!tensor || seen[tensor.value]) return;
    const OpId definition = tensors[tensor].definition;
    seen[tensor.value] = true;
    if (!definition) return order.push_back(tensor);
    for (const TensorId result : operations[definition].results) seen[result.value] = true;
    stack.emplace_back(definition, 0);
  };
  for (const TensorId tensor : wanted) {
    enter(tensor);
    while (!stack.empty()) {
      const Operation& operation = operations[stack.back().first];
      if (stack.back().second < length(operation.operands)) {
        enter(operation.operands[stack.back().second++].tensor);
      } else {
        order.insert(order.end(), operation.results.begin(), operation.results.end());
        stack.pop_back();
      }
    }
  }
  return order;
}

SINTER_DECL std::vector<TensorId> Graph::liveTensors() const {
  std::vector<TensorId> wanted = outputs;
  for (const Update& update : updates) wanted.push_back(update.value);
  return ancestry(wanted);
}

SINTER_DECL void Graph::dropDeadUses() {
  std::unordered_set<OpId> live;
  for (const TensorId tensor : liveTensors()) live.insert(tensors[tensor].definition);
  for (TensorNode& tensor : tensors) {
    std::erase_if(tensor.uses, [&](OpId use) { return !live.contains(use); });
  }
}

SINTER_DECL std::string Graph::nameOf(TensorId tensor) const {
  return tensors[tensor].name.empty() ? concat("T", tensor.value) : tensors[tensor].name;
}

SINTER_DECL std::string Graph::nameOf(const Symbol& symbol) const {
  if (isVariable(symbol) || symbol.number >= length(inputs)) return defaultName(symbol);
  const Input& input = inputs[symbol.number];
  if (!input.tensor) return input.name;
  const std::string name = defaultName(symbol);
  return nameOf(input.tensor) + name.substr(std::min(name.find('.'), name.size()));
}

}  // namespace sinter::detail
