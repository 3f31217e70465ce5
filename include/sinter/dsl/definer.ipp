#pragma once

#include "sinter/dsl/definer.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace defining {

SINTER_DECL Expr conditionOf(Requirement::Kind kind, const Expr& a, const Expr& b) {
  if (kind == Requirement::Kind::Holds) return a;
  if (a == b || kind == Requirement::Kind::Equal) return equal(a, b);
  return anyOf({equal(a, b), equal(a, 1)});
}

}  // namespace defining

SINTER_DECL Message& Message::operator<<(std::string_view text) {
  if (parts.empty() || parts.back().tensor || parts.back().value) parts.emplace_back();
  parts.back().text += text;
  return *this;
}

SINTER_DECL Message& Message::operator<<(const Expr& value) {
  (*this << "").parts.back().value = value;
  return *this;
}

SINTER_DECL Message& Message::operator<<(const std::vector<Expr>& shape) {
  *this << "[";
  for (int axis = 0; axis < length(shape); ++axis) *this << (axis > 0 ? ", " : "") << shape[axis];
  return *this << "]";
}

SINTER_DECL Message& Message::operator<<(const TensorView& tensor) {
  (*this << "`").parts.back().tensor = Access::id(tensor);
  return *this << "` " << Access::graph(tensor).shape(Access::id(tensor));
}

SINTER_DECL Definer::~Definer() {
  if (std::uncaught_exceptions() == exceptionsAtStart_) return;
  while (graph_ && graph_->requirements.size() > requirementsAtStart_) {
    const Requirement& last = graph_->requirements.back();
    graph_->required.erase(defining::conditionOf(last.kind, last.a, last.b));
    graph_->requirements.pop_back();
  }
}

SINTER_DECL void Definer::join(const SharedGraph& graph) {
  if (!graph_ && graph) {
    graph_ = graph;
    requirementsAtStart_ = graph->requirements.size();
  }
  if (graph && graph != graph_) {
    refuse("the operands belong to different fusions",
           "define them in one Fusion; in a clone, get each tensor and scalar with Fusion::find");
  }
}

SINTER_DECL TensorId Definer::use(const TensorView& tensor) {
  join(Access::shared(tensor, where_));
  return Access::id(tensor);
}

SINTER_DECL Expr Definer::use(const Scalar& scalar) {
  join(Access::owner(scalar));
  return Access::expr(scalar);
}

SINTER_DECL Expr Definer::integer(const Scalar& scalar, std::string_view role) {
  Expr value = use(scalar);
  if (value.isReal()) {
    refuse([&](Message& m) { m << role << " must be an integer, but " << value << " is floating"; },
           "use an integer literal, an extent or an integer scalar input");
  }
  return value;
}

SINTER_DECL Expr Definer::element(const Scalar& scalar, DataType type) {
  Expr value = use(scalar);
  if (!isInteger(type) || (type == DataType::Int64 && !value.isReal())) return value;
  requireWithin(
      value, info(type).lowest, info(type).highest,
      [&](Message& m) { m << value << " does not fit in " << toString(type); },
      "give a value within that type, or cast the tensor to a wider one");
  return value;
}

SINTER_DECL void Definer::requireWithin(const Expr& value, std::int64_t low, std::int64_t high,
                                        const Explanation& explain, std::string_view fix) {
  const auto atMost = value.isReal() ? realAtMost : lessEqual;
  const std::size_t known = graph_->requirements.size();
  require(allOf({atMost(low, value), atMost(value, high)}), explain, fix);
  if (graph_->requirements.size() > known) graph_->requirements.back().isOfElement = true;
}

SINTER_DECL Expr Definer::extent(const Scalar& scalar) {
  Expr size = integer(scalar, "a size");
  require(
      lessEqual(0, size), [&](Message& m) { m << "the size " << size << " is negative"; },
      "give a size of 0 or more");
  return size;
}

SINTER_DECL std::vector<Expr> Definer::shape(const TensorView& tensor) {
  const TensorId id = use(tensor);
  return graph_->shape(id);
}

SINTER_DECL std::vector<Axis> Definer::axesLike(const TensorView& tensor) {
  const TensorId id = use(tensor);
  std::vector<Axis> root;
  for (const AxisId axis : graph_->visibleAxes(id)) {
    const Axis& model = (*graph_)[axis];
    root.push_back({.extent = model.extent, .kind = model.kind, .expanded = model.expanded});
  }
  return root;
}

SINTER_DECL int Definer::axis(int axis, int rank, const TensorView& tensor) const {
  if (axis < -rank || axis >= rank) {
    refuse([&](Message& m) { m << "axis " << axis << " is out of range for " << tensor; },
           rank == 0 ? "add an axis with unsqueeze first"
                     : concat("give an axis from ", -rank, " to ", rank - 1));
  }
  return axis < 0 ? axis + rank : axis;
}

SINTER_DECL std::vector<bool> Definer::axisSet(const Axes& axes, int rank,
                                               const TensorView& tensor) const {
  std::vector<bool> listed(rank);
  for (const int given : axes) {
    const int place = axis(given, rank, tensor);
    if (listed[place]) {
      refuse([&](Message& m) { m << "axis " << place << " is listed twice for " << tensor; },
             "list each axis once");
    }
    listed[place] = true;
  }
  return listed;
}

SINTER_DECL void Definer::needFloating(const TensorView& tensor) {
  use(tensor);
  if (isFloating(tensor.dtype())) return;
  refuse([&](Message& m) { m << tensor << " is " << toString(tensor.dtype()) << ", not floating"; },
         "cast it to a floating type");
}

SINTER_DECL void Definer::require(Requirement::Kind kind, const Expr& a, const Expr& b,
                                  const Explanation& explain, std::string_view fix) {
  const Expr condition = defining::conditionOf(kind, a, b);
  if (condition == 0) refuse(explain, fix);
  if (condition == 1 || !graph_->required.insert(condition).second) return;
  Message message;
  explain(message << name_ << ": ");
  message << "\n  fix: " << fix;
  graph_->requirements.push_back({kind, a, b, std::move(message.parts), where_});
}

SINTER_DECL void Definer::require(const Expr& condition, const Explanation& explain,
                                  std::string_view fix) {
  require(Requirement::Kind::Holds, condition, 0, explain, fix);
}

SINTER_DECL void Definer::requireShape(const TensorView& tensor, const std::vector<Expr>& sizes,
                                       const TensorView& model) {
  const std::vector<Expr> actual = shape(tensor);
  const auto explain = [&](Message& m) {
    m << tensor << " must have the shape " << sizes << " to go with " << model;
  };
  constexpr std::string_view fix = "give it that shape; it does not broadcast here";
  if (actual.size() != sizes.size()) refuse(explain, fix);
  for (int axis = 0; axis < length(sizes); ++axis) {
    require(Requirement::Kind::Equal, actual[axis], sizes[axis], explain, fix);
  }
}

SINTER_DECL void Definer::refuse(const Explanation& explain, std::string_view fix) const {
  Message message;
  explain(message);
  const auto nameOf = [this](const Symbol& symbol) { return graph_->nameOf(symbol); };
  std::string cause;
  for (const MessagePart& part : message.parts) {
    cause += part.text;
    if (part.tensor) cause += graph_->nameOf(part.tensor);
    if (part.value) cause += toString(*part.value, nameOf);
  }
  refuse(cause, fix);
}

SINTER_DECL void Definer::refuse(std::string_view cause, std::string_view fix) const {
  fail<DefinitionError>(where_, concat(name_, ": ", cause), fix);
}

SINTER_DECL TensorId Definer::addTensor(DataType type, const std::vector<Axis>& root) {
  if (graph_->operations.size() >= maxOperations) {
    fail<LimitError>(where_, concat(name_, ": a fusion has at most ", maxOperations, " operations"),
                     "divide the work among several fusions");
  }
  std::vector<Expr> sizes;
  sizes.reserve(root.size());
  for (const Axis& axis : root) {
    if (!axis.isReduction()) sizes.push_back(axis.size());
  }
  checkShapeLimits(name_, sizes, where_);
  std::vector<AxisId> axes;
  axes.reserve(root.size());
  for (const Axis& axis : root) axes.push_back(graph_->axes.add(axis));
  const TensorId tensor = graph_->addTensor(type, std::move(axes));
  (*graph_)[tensor].definedAt = where_;
  return tensor;
}

SINTER_DECL void Definer::addOperation(Operation operation) {
  Graph& graph = *graph_;
  const std::vector<AxisId>& root = graph[operation.results[0]].root;
  // A dynamic extent that is required to be 1 cannot be paired with a broadcast.
  for (Operand& operand : operation.operands) {
    if (!operand.tensor) continue;
    const std::vector<AxisId> axes = graph.visibleAxes(operand.tensor);
    for (int axis = 0; axis < length(axes); ++axis) {
      AxisSource& source = operand.axes[axis];
      if (source.isPaired() && graph[root[source.root]].isBroadcast() &&
          !graph[axes[axis]].isBroadcast()) {
        source = {};
      }
    }
  }
  operation.name = name_;
  graph.addOperation(std::move(operation));
}

SINTER_DECL TensorView Definer::define(Operation operation, DataType type,
                                       const std::vector<Axis>& root) {
  const TensorId result = addTensor(type, root);
  operation.results = {result};
  addOperation(std::move(operation));
  return handle(result);
}

SINTER_DECL Operand Definer::operand(const TensorView& tensor) {
  const TensorId id = use(tensor);
  return graph_->pairedOperand(id);
}

SINTER_DECL Axis axisOfSize(const Expr& size) {
  return {.extent = size, .kind = size == 1 ? AxisKind::Broadcast : AxisKind::Iteration};
}

SINTER_DECL Axis broadcastOfSize(const Expr& size) {
  Axis axis = axisOfSize(1);
  if (size != 1) axis.expanded = size;
  return axis;
}

SINTER_DECL Expr indexAlong(const std::vector<Axis>& root, int place) {
  return root[place].isBroadcast() ? Expr(0)
                                   : variable(SymbolKind::Index, place, root[place].extent);
}

SINTER_DECL void checkShapeLimits(std::string_view name, const std::vector<Expr>& sizes,
                                  Location where) {
  if (length(sizes) > maxRank) {
    fail<LimitError>(where,
                     concat(name, ": a tensor has at most ", maxRank, " axes, not ", sizes.size()),
                     "merge some axes with reshape");
  }
  double count = 1;
  for (const Expr& size : sizes) {
    count *= static_cast<double>(std::max<std::int64_t>(size.constant().value_or(1), 1));
  }
  if (count > 0x1p59) {
    fail<LimitError>(where, concat(name, ": a tensor has at most 2^59 elements, not ", count),
                     "use smaller sizes");
  }
}

}  // namespace sinter::detail
