#pragma once

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "sinter/scalar/tape.hpp"
#include "sinter/segment/single_pass.hpp"

namespace sinter::detail {
namespace single_pass {

/// Rows up to this long are held in registers, where two plain reductions cost less than one of
/// these.
inline constexpr int shortRow = 8192;

/// A tensor as a reduction sees it.
struct Placed {
  TensorId tensor;
  std::vector<int> axes;  // for each visible axis, the reduction's root axis; -1 where it is 1 long

  bool operator==(const Placed&) const = default;
};

struct Pair {
  Reducer reducer;
  OpId first, second;
  Placed centre;  // what the second subtracts
};

SINTER_DECL bool isPlain(const Operation& operation, Reducer reducer) {
  return operation.kind == OpKind::Reduction && operation.reducers == std::vector{reducer} &&
         operation.operands[0].tensor;
}

/// Looks for a pair that ends in one sum. It passes only operations that keep the sum's precision.
class Matcher {
 public:
  Matcher(const Graph& graph, OpId sum)
      : graph_(graph),
        sum_(sum),
        root_(graph[graph[sum].results[0]].root),
        type_(computeType(graph[graph[sum].results[0]].dtype)) {
    for (int axis = 0; axis < length(root_); ++axis) places_.push_back(axis);
  }

  std::optional<Pair> run() const {
    const std::optional<Placed> term = valueOf(graph_[sum_].operands[0], places_);
    if (!isFloating(type_) || !term) return std::nullopt;
    if (const auto exponent = argumentsOf(*term, Op::Exp); !exponent.empty()) {
      const std::vector<Placed> sides = argumentsOf(exponent[0], Op::Sub);
      return sides.empty() ? std::nullopt : pairWith(Reducer::MaxSumExp, sides[0], sides[1]);
    }
    const std::vector<Placed> factors = argumentsOf(*term, Op::Mul);
    if (factors.empty() || factors[0] != factors[1]) return std::nullopt;
    const std::vector<Placed> sides = argumentsOf(factors[0], Op::Sub);
    if (sides.empty()) return std::nullopt;
    const std::optional<Pair> pair = pairWith(Reducer::Welford, sides[0], sides[1]);
    return pair ? pair : pairWith(Reducer::Welford, sides[1], sides[0]);
  }

 private:
  const Operation* pointwiseOf(TensorId tensor) const {
    const TensorNode& node = graph_[tensor];
    const bool plain = node.definition && graph_[node.definition].kind == OpKind::Pointwise &&
                       std::ranges::is_permutation(node.root, node.logical);
    return plain ? &graph_[node.definition] : nullptr;
  }

  std::vector<int> rootPlaces(const Placed& value) const {
    const TensorNode& node = graph_[value.tensor];
    std::vector<int> places;
    for (const AxisId axis : node.root) places.push_back(value.axes[indexOf(node.logical, axis)]);
    return places;
  }

  /// `places` says where each root axis of the operand's reader lies.
  std::optional<Placed> place(const Operand& operand, const std::vector<int>& places) const {
    if (!operand.tensor) return std::nullopt;
    const DataType stored = graph_[operand.tensor].dtype;
    if (computeType(stored) != type_ || (operand.type != stored && operand.type != type_)) {
      return std::nullopt;
    }
    Placed value{operand.tensor, {}};
    for (const AxisId axis : graph_.visibleAxes(operand.tensor)) {
      const AxisSource& source = operand.axes[value.axes.size()];
      const bool single = graph_[axis].extent == 1;
      if (!single && !source.isPaired()) return std::nullopt;
      value.axes.push_back(single ? -1 : places[source.root]);
    }
    return value;
  }

  /// Likewise, but behind any copies, broadcasts and widening casts.
  std::optional<Placed> valueOf(const Operand& operand, const std::vector<int>& places) const {
    std::optional<Placed> value = place(operand, places);
    while (value) {
      const Operation* step = pointwiseOf(value->tensor);
      if (step == nullptr || (step->op != Op::Copy && step->op != Op::Cast)) break;
      const std::optional<Placed> source = place(step->operands[0], rootPlaces(*value));
      if (!source) break;
      const DataType type = graph_[value->tensor].dtype;
      if (type != type_ && (step->op == Op::Cast || graph_[source->tensor].dtype != type)) break;
      value = source;
    }
    return value;
  }

  /// The operands of `value`, if it is an `op` of tensors; else none.
  std::vector<Placed> argumentsOf(const Placed& value, Op op) const {
    const Operation* operation = pointwiseOf(value.tensor);
    if (operation == nullptr || operation->op != op) return {};
    std::vector<Placed> arguments;
    for (const Operand& operand : operation->operands) {
      const std::optional<Placed> argument = valueOf(operand, rootPlaces(value));
      if (!argument) return {};
      arguments.push_back(*argument);
    }
    return arguments;
  }

  /// What `mean` is a positive multiple of, give or take roundings. It is then infinite or NaN
  /// whenever that is, and in the same way.
  std::optional<Placed> unscaled(const Placed& mean) const {
    std::optional<Placed> value = mean;
    while (value) {
      const Operation* step = pointwiseOf(value->tensor);
      if (step == nullptr) break;
      const std::vector<Operand>& operands = step->operands;
      const int scaled = step->op == Op::Mul && !operands[0].tensor ? 1 : 0;
      const bool scales = step->op == Op::Mul || step->op == Op::Div || step->op == Op::ExactDiv;
      if (scales ? !isPositive(operands[1 - scaled]) : step->op != Op::Cast) break;
      value = valueOf(operands[scaled], rootPlaces(*value));
    }
    return value;
  }

  bool isPositive(const Operand& operand) const {
    if (operand.tensor || !operand.scalar.isUniform()) return false;
    const Expr& scalar = operand.scalar;
    if (scalar->symbolKinds == 0) return evaluate(scalar, {}).asReal() > 0;
    return !scalar.isReal() && provablyNonNegative(scalar);
  }

  /// The pair, if `centre` comes from reducing `x` over the same axes as the sum.
  std::optional<Pair> pairWith(Reducer reducer, const Placed& x, const Placed& centre) const {
    const bool isMean = reducer == Reducer::Welford;
    const std::optional<Placed> result = isMean ? unscaled(centre) : centre;
    if (!result || graph_.isInput(result->tensor)) return std::nullopt;
    const OpId first = graph_[result->tensor].definition;
    const auto alike = [&](AxisId a, AxisId b) {
      return graph_[a].kind == graph_[b].kind && graph_[a].extent == graph_[b].extent;
    };
    if (!isPlain(graph_[first], isMean ? Reducer::Sum : Reducer::Max) ||
        !std::ranges::equal(root_, graph_[result->tensor].root, alike)) {
      return std::nullopt;
    }
    std::vector<int> kept;
    for (const int axis : places_) {
      const Axis& own = graph_[root_[axis]];
      if (!own.isReduction()) kept.push_back(own.extent == 1 ? -1 : axis);
    }
    if (result->axes != kept || valueOf(graph_[first].operands[0], places_) != x)
      return std::nullopt;
    return Pair{reducer, first, sum_, centre};
  }

  const Graph& graph_;
  OpId sum_;
  const std::vector<AxisId>& root_;
  DataType type_;
  std::vector<int> places_;
};

/// Gives the first reduction of a pair more results, and computes the second's from them.
class Fuser {
 public:
  Fuser(Graph& graph, const Pair& pair)
      : graph_(graph),
        pair_(pair),
        first_(graph[pair.first].results[0]),
        total_(graph[pair.second].results[0]),
        type_(computeType(graph[total_].dtype)) {}

  /// `m - m` is NaN for an infinite maximum, as some `x - m` is.
  void fuseExponentials() {
    const std::vector<TensorId> results = extend({Reducer::MaxSumExp}, {constant(1)});
    finish(results[1], add(Op::Sub, {read(first_), read(first_)}));
  }

  /// The squares about any centre are those about the mean, and `n * (mean - centre)^2`. The plain
  /// sum stays, since Welford's mean turns an infinity into NaN.
  void fuseSquares() {
    Operand x = graph_[pair_.first].operands[0];
    x.type = type_;
    const std::vector<TensorId> results =
        extend({Reducer::Sum, Reducer::Welford}, {x, constant(0), constant(1)});
    const TensorId gap = add(Op::Sub, {read(results[1]), centre()});
    const TensorId weighted = add(Op::Mul, {read(gap), read(results[3])});
    finish(results[2], add(Op::Mul, {read(weighted), read(gap)}));
  }

 private:
  Operand constant(int value) const { return {.scalar = value, .type = type_}; }

  Operand read(TensorId tensor) const {
    Operand operand = graph_.pairedOperand(tensor);
    operand.type = type_;
    return operand;
  }

  Operand centre() const {
    const std::vector<AxisId> visible = graph_.visibleAxes(first_);
    Operand operand{.tensor = pair_.centre.tensor, .type = type_};
    for (const int axis : pair_.centre.axes) {
      operand.axes.push_back({.root = axis < 0 ? -1 : indexOf(visible, graph_[first_].root[axis])});
    }
    return operand;
  }

  TensorId addLikeFirst(Graph::DomainCopy part) {
    const TensorId tensor = graph_.addTensorLike(first_, part);
    graph_[tensor].dtype = type_;
    return tensor;
  }

  std::vector<TensorId> extend(std::vector<Reducer> reducers,
                               const std::vector<Operand>& operands) {
    Operation reduction = graph_[pair_.first];
    reduction.reducers = std::move(reducers);
    for (const Operand& operand : operands) {
      reduction.operands.push_back(operand);
      reduction.results.push_back(addLikeFirst(Graph::DomainCopy::Whole));
    }
    graph_.replaceOperation(pair_.first, reduction);
    return reduction.results;
  }

  TensorId add(Op op, std::vector<Operand> operands) {
    const TensorId result = addLikeFirst(Graph::DomainCopy::Visible);
    graph_.addOperation({.op = op,
                         .name = std::string(info(op).name),
                         .operands = std::move(operands),
                         .results = {result}});
    return result;
  }

  void finish(TensorId part, TensorId rest) {
    const std::vector<AxisId> visible = graph_.visibleAxes(total_);
    graph_[total_].root = graph_[total_].logical = graph_[total_].loop = visible;
    graph_.replaceOperation(
        pair_.second,
        {.op = Op::Add, .name = "add", .operands = {read(part), read(rest)}, .results = {total_}});
  }

  Graph& graph_;
  const Pair& pair_;
  TensorId first_, total_;
  DataType type_;
};

/// Whether a pair that shares `group` is still better off as one reduction.
SINTER_DECL bool isWorthStreaming(const Segmentation& all, const Group& group) {
  if (group.reductions.size() > 2) return false;
  for (const auto& [member, store] : storesOf(all, group)) {
    for (const Expr& index : indexOfMember(all, group, *member)) {
      if ((axesIn(index) & group.reductions[0]) != 0) return false;
    }
  }
  Expr count = 1;
  for (int axis = 0; axis < length(group.extents); ++axis) {
    if (hasAxis(group.reductions[0], axis)) count = count * group.extents[axis];
  }
  return all.facts.holds(less(shortRow, count));
}

}  // namespace single_pass

SINTER_DECL bool makeSinglePass(Graph& graph, const Segmentation& segmentation,
                                const Grouping& grouping) {
  using namespace single_pass;
  std::vector<Pair> pairs;
  std::unordered_set<OpId> taken;
  std::unordered_map<OpId, int> groups;
  for (int number = 0; number < length(segmentation.plan.tasks); ++number) {
    const Task& task = segmentation.plan.tasks[number];
    if (task.kind != Task::Kind::Reduction) continue;
    const OpId sum = graph[task.tensor].definition;
    const int group = groups[sum] = grouping.groupOfTask[number];
    if (!isPlain(graph[sum], Reducer::Sum)) continue;
    const std::optional<Pair> pair = Matcher(graph, sum).run();
    if (!pair || taken.contains(pair->first) || !groups.contains(pair->first)) continue;
    const bool together = groups.at(pair->first) == group;
    if (together && !isWorthStreaming(segmentation, grouping.groups[group])) continue;
    taken.insert({pair->first, sum});
    pairs.push_back(*pair);
  }
  for (const Pair& pair : pairs) {
    if (pair.reducer == Reducer::MaxSumExp) {
      Fuser(graph, pair).fuseExponentials();
    } else {
      Fuser(graph, pair).fuseSquares();
    }
  }
  return !pairs.empty();
}

}  // namespace sinter::detail
