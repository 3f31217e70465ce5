#pragma once

#include <algorithm>
#include <tuple>

#include "sinter/analysis/tracer.hpp"

namespace sinter::detail {
namespace tracing {

SINTER_DECL bool isZero(const TraceOperand& operand) {
  return operand.node < 0 && (operand.scalar == 0 || operand.scalar == realConstant(0));
}

}  // namespace tracing

SINTER_DECL std::vector<Expr*> expressionsOf(TraceNode& node) {
  std::vector<Expr*> all = {&node.condition};
  for (Expr& index : node.index) all.push_back(&index);
  for (TraceOperand& operand : node.operands) {
    all.push_back(&operand.scalar);
    all.push_back(&operand.condition);
  }
  return all;
}

SINTER_DECL std::vector<int> nodesReadBy(const TraceNode& node) {
  std::vector<int> read;
  const auto addData = [&](const Expr& expr) {
    for (const Expr& data : dataIn(expr)) read.push_back(data->symbol.number);
  };
  addData(node.condition);
  for (const Expr& index : node.index) addData(index);
  for (const TraceOperand& operand : node.operands) {
    if (operand.node >= 0) read.push_back(operand.node);
    addData(operand.scalar);
    addData(operand.condition);
  }
  return read;
}

SINTER_DECL bool Tracer::Request::operator<(const Request& other) const {
  if (tensor != other.tensor) return tensor < other.tensor;
  return std::tie(condition, index) < std::tie(other.condition, other.index);
}

SINTER_DECL Tracer::Tracer(const Graph& graph, std::vector<Expr> extents, Facts* facts, Rules rules)
    : graph_(graph), algebra_(std::move(extents), facts), rules_(std::move(rules)) {}

SINTER_DECL std::optional<int> Tracer::trace(TensorId tensor, std::vector<Expr> index,
                                             const Expr& condition) {
  const Request wanted = requestFor(tensor, std::move(index), condition);
  stack_.clear();
  if (!traced_.contains(wanted) && !open(wanted)) return std::nullopt;
  while (!stack_.empty()) {
    Frame& frame = stack_.back();
    if (frame.pending.empty()) {
      const int node = close(frame);
      traced_.emplace(std::move(frame.request), node);
      stack_.pop_back();
      continue;
    }
    if (const std::optional<Request> operand = nextOperand(frame)) {
      const auto found = traced_.find(*operand);
      if (found == traced_.end()) {
        if (length(traced_) > rules_.mostSteps || !open(*operand)) return std::nullopt;
        continue;
      }
      frame.nodes[frame.pending.back()] = found->second;
    }
    frame.pending.pop_back();
  }
  return traced_.at(wanted);
}

SINTER_DECL Tracer::Request Tracer::requestFor(TensorId tensor, std::vector<Expr> index,
                                               const Expr& condition) const {
  const std::vector<AxisId> axes = graph_.visibleAxes(tensor);
  for (int axis = 0; axis < length(axes); ++axis) {
    if (graph_[axes[axis]].isBroadcast() || graph_[axes[axis]].extent == 1) index[axis] = 0;
  }
  return {tensor, std::move(index), condition};
}

/// Answers a load at once, and pushes a frame for anything else.
SINTER_DECL bool Tracer::open(const Request& request) {
  const TensorId tensor = request.tensor;
  if (graph_.isInput(tensor) || rules_.isLoaded(tensor, request.index)) {
    traced_.emplace(request, addLoad(request));
    return true;
  }
  const Operation& operation = graph_[graph_[tensor].definition];
  const int count = length(operation.operands);
  Frame frame{request, {}, {}, std::vector<int>(count, -1), std::vector<Expr>(count, 1)};
  if (operation.kind == OpKind::Pointwise || operation.kind == OpKind::View) {
    frame.root = algebra_.rootIndex(graph_, tensor, request.index);
  } else if (operation.kind == OpKind::Reduction && rules_.placement) {
    frame.root = rules_.placement(graph_[tensor].definition);
    int visible = 0;
    for (int axis = 0; axis < length(frame.root); ++axis) {
      if (graph_[graph_[tensor].root[axis]].isReduction()) continue;
      if (!algebra_.same(frame.root[axis], request.index[visible++])) return false;
    }
  } else {
    return false;
  }
  for (const bool indices : {false, true}) {
    for (int place = count - 1; place >= 0; --place) {
      if (operation.operands[place].isIndex == indices) frame.pending.push_back(place);
    }
  }
  sawContiguous_ = sawContiguous_ || operation.name == "contiguous";
  stack_.push_back(std::move(frame));
  return true;
}

/// Nothing for a scalar, and for an operand whose condition never holds.
SINTER_DECL std::optional<Tracer::Request> Tracer::nextOperand(Frame& frame) {
  const Operation& operation = graph_[graph_[frame.request.tensor].definition];
  const int place = frame.pending.back();
  const Operand& operand = operation.operands[place];
  Expr reached = operation.kind == OpKind::Reduction ? Expr(1) : frame.request.condition;
  if (operation.kind == OpKind::View && !operand.isIndex) {
    Expr& own = frame.conditions[place];
    own = algebra_.decide(algebra_.place(operand.condition, frame.root, frame.nodes));
    reached = allOf({reached, own});
    const auto earlier = frame.conditions.begin() + place;
    if (reached == 0 || std::find(frame.conditions.begin(), earlier, 1) != earlier) own = 0;
    if (own == 0) return std::nullopt;
  }
  if (!operand.tensor) return std::nullopt;
  std::vector<Expr> index;
  for (const AxisSource& source : operand.axes) {
    index.push_back(source.isPaired() ? frame.root[source.root]
                                      : algebra_.place(source.index, frame.root, frame.nodes));
  }
  return requestFor(operand.tensor, std::move(index), reached);
}

SINTER_DECL TraceOperand Tracer::operandOf(const Frame& frame, int place) {
  const Operation& operation = graph_[graph_[frame.request.tensor].definition];
  const Operand& operand = operation.operands[place];
  TraceOperand traced{.node = frame.nodes[place], .type = operand.type};
  if (!operand.tensor) traced.scalar = algebra_.place(operand.scalar, frame.root, frame.nodes);
  // An index that is not used must not be reported.
  const bool masked = operation.op == Op::CheckIndex && place == 2 && frame.request.condition != 1;
  if (masked) traced.condition = frame.request.condition;
  if (masked || traced.scalar.uses(SymbolKind::Data)) {
    const TraceNode select{
        .kind = TraceNode::Kind::Select, .dtype = operand.type, .operands = {traced}};
    traced = {.node = add(select), .type = operand.type};
  }
  traced.condition = frame.conditions[place];
  return traced;
}

SINTER_DECL int Tracer::close(const Frame& frame) {
  const TensorId tensor = frame.request.tensor;
  const Operation& operation = graph_[graph_[tensor].definition];
  TraceNode node{.kind = TraceNode::Kind::Pointwise,
                 .source = tensor,
                 .dtype = graph_[tensor].dtype,
                 .op = operation.op};
  for (int place = 0; place < length(operation.operands); ++place) {
    if (operation.operands[place].isIndex || frame.conditions[place] == 0) continue;
    node.operands.push_back(operandOf(frame, place));
  }
  if (operation.kind == OpKind::View || operation.isCopy()) return addSelect(node, frame);
  if (operation.kind == OpKind::Pointwise) return add(std::move(node));

  node.kind = TraceNode::Kind::Reduction;
  node.source = operation.results[0];
  node.dtype = graph_[node.source].dtype;
  for (int axis = 0; axis < length(frame.root); ++axis) {
    if (graph_[graph_[tensor].root[axis]].isReduction()) node.reduced |= axesIn(frame.root[axis]);
  }
  return add({.kind = TraceNode::Kind::Result,
              .source = tensor,
              .dtype = graph_[tensor].dtype,
              .operands = {{.node = add(std::move(node))}},
              .slot = indexOf(operation.results, tensor)});
}

SINTER_DECL int Tracer::addSelect(TraceNode node, const Frame& frame) {
  std::vector<TraceOperand>& operands = node.operands;
  while (!operands.empty() && tracing::isZero(operands.back())) operands.pop_back();
  if (operands.empty()) operands = {{.type = node.dtype}};
  const TraceOperand& first = operands[0];
  if (operands.size() == 1 && first.node >= 0 && first.type == node.dtype) {
    TraceNode& only = nodes_[first.node];
    const bool masksItself = only.kind == TraceNode::Kind::Load &&
                             only.condition == allOf({frame.request.condition, first.condition});
    if (only.dtype == node.dtype && (first.condition == 1 || masksItself)) {
      only.zeroIsUsed = only.zeroIsUsed || first.condition != 1;
      return first.node;
    }
  }
  node.op = Op::Copy;
  node.kind = first.condition == 1 ? TraceNode::Kind::Pointwise : TraceNode::Kind::Select;
  return add(std::move(node));
}

SINTER_DECL int Tracer::addLoad(const Request& request) {
  const std::vector<Expr> sizes = graph_.shape(request.tensor);
  bool safe = true;
  for (int axis = 0; axis < length(sizes) && request.condition != 1; ++axis) {
    safe = safe && algebra_.inRange(request.index[axis], sizes[axis]);
  }
  return add({.kind = TraceNode::Kind::Load,
              .source = request.tensor,
              .dtype = graph_[request.tensor].dtype,
              .index = request.index,
              .condition = safe ? Expr(1) : request.condition});
}

SINTER_DECL int Tracer::add(TraceNode node) {
  const bool bySource =
      node.kind == TraceNode::Kind::Load || node.kind == TraceNode::Kind::Reduction;
  std::vector<std::int64_t> numbers = {static_cast<int>(node.kind), static_cast<int>(node.dtype),
                                       static_cast<int>(node.op), node.slot,
                                       bySource ? node.source.value : -1};
  for (const TraceOperand& operand : node.operands) {
    numbers.insert(numbers.end(), {operand.node, static_cast<int>(operand.type)});
  }
  std::vector<Expr> expressions;
  for (const Expr* expr : expressionsOf(node)) expressions.push_back(*expr);
  const auto [entry, isNew] =
      distinct_.emplace(std::pair(std::move(numbers), std::move(expressions)), length(nodes_));
  if (isNew) nodes_.push_back(std::move(node));
  return entry->second;
}

}  // namespace sinter::detail
