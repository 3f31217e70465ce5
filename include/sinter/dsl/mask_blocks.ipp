// Finds which blocks a mask may show and which it may hide, by interval arithmetic. Positions give
// their intervals directly. Whatever else varies within a block is measured by a small kernel.
#pragma once

#include <array>
#include <cmath>
#include <map>
#include <set>

#include "sinter/dsl/attention_functions.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/ir/attention_call.hpp"

namespace sinter::detail {
namespace mask_blocks {

using attention_call::blockLength;

/// Bounds on an integer or a Bool within each block, as Int64 tensors with an element for each.
struct Range {
  TensorView low, high;
  double magnitude = 0x1p63;  // that neither passes in any call
  bool measured = false;      // whether it rests on a kernel's results

  bool isPoint() const { return low.sameAs(high); }
};

SINTER_DECL double magnitudeOf(DataType type) {
  return std::fmax(-static_cast<double>(info(type).lowest),
                   static_cast<double>(info(type).highest));
}

SINTER_DECL double magnitudeOf(const Expr& uniform) {
  if (uniform.kind() == ExprKind::Symbol && uniform->symbol.kind == SymbolKind::Size) return 0x1p59;
  if (uniform.kind() != ExprKind::Constant && uniform.kind() != ExprKind::Sum) return 0x1p63;
  double magnitude = std::fabs(static_cast<double>(uniform->value));
  for (int term = 0; term < length(uniform->operands); ++term) {
    magnitude += std::fabs(static_cast<double>(uniform->coefficients[term])) *
                 magnitudeOf(uniform.operand(term));
  }
  return magnitude;
}

SINTER_DECL TensorView widest(const TensorView& x) {
  return x.dtype() == DataType::Int64 ? x : cast(x, DataType::Int64);
}

SINTER_DECL Range truth(const TensorView& always, const TensorView& sometimes) {
  return {widest(always), widest(sometimes), 1};
}

SINTER_DECL Range negated(const Range& x) { return {1 - x.high, 1 - x.low, 1}; }

SINTER_DECL Range equality(const Range& a, const Range& b) {
  return truth((a.low == b.high) & (a.high == b.low), (a.low <= b.high) & (b.low <= a.high));
}

/// `exact` where `valid` holds, and elsewhere all of `type`.
SINTER_DECL Range onlyWhere(const TensorView& valid, const Range& exact, DataType type) {
  return {where(valid, exact.low, info(type).lowest), where(valid, exact.high, info(type).highest),
          magnitudeOf(type)};
}

/// `exact`, where it has not wrapped. It has not in Int64 if no operand passes `limit`.
SINTER_DECL Range unwrapped(Range exact, const std::vector<Range>& operands, double limit,
                            DataType type) {
  const auto bound = static_cast<std::int64_t>(limit);
  for (const Range& x : operands) {
    if (x.magnitude <= limit) continue;
    exact = onlyWhere((x.low >= -bound) & (x.high <= bound), exact, DataType::Int64);
  }
  if (type == DataType::Int64) return exact;
  return onlyWhere((exact.low >= info(type).lowest) & (exact.high <= info(type).highest), exact,
                   type);
}

SINTER_DECL Range product(const Range& a, const Range& b) {
  const std::array corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return {minimum(minimum(corners[0], corners[1]), minimum(corners[2], corners[3])),
          maximum(maximum(corners[0], corners[1]), maximum(corners[2], corners[3])),
          a.magnitude * b.magnitude};
}

/// A quotient or a remainder, by a divisor that is the same throughout the block.
SINTER_DECL Range division(Op op, const Range& a, const TensorView& divisor, DataType type) {
  const auto by = [&](Op operation, const TensorView& x) {
    return pointwise(operation, {x, divisor}, {});
  };
  if (op != Op::Remainder) return onlyWhere(divisor > 0, {by(op, a.low), by(op, a.high)}, type);
  const TensorView within = by(Op::FloorDivide, a.low) == by(Op::FloorDivide, a.high);
  return onlyWhere(divisor > 0,
                   {where(within, by(op, a.low), 0), where(within, by(op, a.high), divisor - 1)},
                   type);
}

/// `op` of `x`, with a result of `type`. Nothing for an operation that has no rule.
SINTER_DECL std::optional<Range> applied(Op op, const std::vector<Range>& x, DataType type) {
  const bool isBool = type == DataType::Bool;
  const Range& a = x[0];
  const Range& b = x.back();
  const double larger = std::fmax(a.magnitude, b.magnitude);
  if (isBool && op == Op::BitwiseAnd) op = Op::LogicalAnd;
  if (isBool && (op == Op::BitwiseOr || op == Op::Add)) op = Op::LogicalOr;
  if (isBool && op == Op::BitwiseXor) op = Op::LogicalXor;
  switch (op) {
    case Op::Copy:
    case Op::Cast:
      if (isBool) return truth((a.low > 0) | (a.high < 0), (a.low != 0) | (a.high != 0));
      return unwrapped(a, {}, 0, type);
    case Op::Add:
      return unwrapped({a.low + b.low, a.high + b.high, a.magnitude + b.magnitude}, x, 0x1p61,
                       type);
    case Op::Sub:
      return unwrapped({a.low - b.high, a.high - b.low, a.magnitude + b.magnitude}, x, 0x1p61,
                       type);
    case Op::Mul:
      return unwrapped(product(a, b), x, 0x1p31, type);
    case Op::Neg:
      return unwrapped({-a.high, -a.low, larger}, x, 0x1p61, type);
    case Op::Abs:
      return unwrapped({maximum(maximum(a.low, -a.high), 0), maximum(-a.low, a.high), larger}, x,
                       0x1p61, type);
    case Op::FloorDivide:
    case Op::TruncDivide:
    case Op::Remainder:
      return b.isPoint() ? std::optional(division(op, a, b.low, type)) : std::nullopt;
    case Op::Minimum:
    case Op::LogicalAnd:
      return Range{minimum(a.low, b.low), minimum(a.high, b.high), larger};
    case Op::Maximum:
    case Op::LogicalOr:
      return Range{maximum(a.low, b.low), maximum(a.high, b.high), larger};
    case Op::Clamp:
      return Range{clamp(a.low, x[1].low, b.low), clamp(a.high, x[1].high, b.high)};
    case Op::Where:
      return Range{
          where(a.low != 0, x[1].low, where(a.high != 0, minimum(x[1].low, b.low), b.low)),
          where(a.low != 0, x[1].high, where(a.high != 0, maximum(x[1].high, b.high), b.high)),
          std::fmax(x[1].magnitude, b.magnitude)};
    case Op::LogicalNot:
      return negated(a);
    case Op::Less:
      return truth(a.high < b.low, a.low < b.high);
    case Op::LessEqual:
      return truth(a.high <= b.low, a.low <= b.high);
    case Op::Greater:
      return truth(a.low > b.high, a.high > b.low);
    case Op::GreaterEqual:
      return truth(a.low >= b.high, a.high >= b.low);
    case Op::Equal:
      return equality(a, b);
    case Op::NotEqual:
    case Op::LogicalXor:
      return negated(equality(a, b));
    default:
      return std::nullopt;
  }
}

class Classifier {
 public:
  Classifier(const TensorView& mask, const ScorePosition& position, std::vector<Expr> sizes,
             Location where)
      : graph_(Access::shared(mask)), sizes_(std::move(sizes)), where_(where) {
    ranges_.emplace(Access::id(position.query), positions(2));
    ranges_.emplace(Access::id(position.key), positions(3));
    for (const TensorId tensor : expressionOf(Access::id(mask))) {
      if (const std::optional<Range> range = rangeOf(tensor)) ranges_.emplace(tensor, *range);
    }
  }

  TensorView classes(const TensorView& mask) const {
    const Range& range = ranges_.at(Access::id(mask));
    return expand(
        cast(range.high + 2 - 2 * range.low, DataType::Int32),
        {scalar(sizes_[0]), scalar(sizes_[1]), scalar(blocksAlong(2)), scalar(blocksAlong(3))},
        where_);
  }

 private:
  Scalar scalar(const Expr& value) const { return Access::scalar(graph_, value); }
  Expr blocksAlong(int axis) const { return ceilDiv(sizes_[axis], blockLength); }
  bool varies(TensorId tensor, int axis) const {
    return !(*graph_)[graph_->visibleAxes(tensor)[axis]].isBroadcast();
  }
  int varyingAxes(TensorId tensor) const {
    return (varies(tensor, 2) ? 1 : 0) + (varies(tensor, 3) ? 1 : 0);
  }
  bool isOpened(TensorId tensor) const {
    return !ranges_.contains(tensor) && varyingAxes(tensor) > 0 && isElementwise(*graph_, tensor);
  }

  /// The tensors whose ranges may matter, producers first.
  std::set<TensorId> expressionOf(TensorId mask) const {
    std::set<TensorId> found = {mask};
    for (auto tensor = found.end(); tensor != found.begin();) {
      if (!isOpened(*--tensor)) continue;
      for (const TensorId producer : graph_->producers(*tensor)) found.insert(producer);
    }
    return found;
  }

  /// An Int64 tensor that is `value` of the block's index along `axis`.
  template <class Value>
  TensorView ofBlock(int axis, Value value) const {
    Definer definer("iota", where_);
    definer.join(graph_);
    std::vector<Axis> root(4, axisOfSize(1));
    root[axis] = axisOfSize(blocksAlong(axis));
    const Operand operand{.scalar = value(indexAlong(root, axis)), .type = DataType::Int64};
    return definer.define({.operands = {operand}}, DataType::Int64, root);
  }

  Range positions(int axis) const {
    const TensorView first = ofBlock(axis, [](const Expr& block) { return block * blockLength; });
    return {first, minimum(first + (blockLength - 1), scalar(sizes_[axis] - 1)), 0x1p31};
  }

  /// `tensor` with the size 1 along each axis that only repeats it.
  TensorView collapsed(TensorId tensor) const {
    Definer definer("expand", where_);
    TensorView handle = Access::tensor(graph_, tensor);
    std::vector<Axis> root = definer.axesLike(handle);
    if (std::ranges::none_of(root, [](const Axis& axis) { return axis.expanded.has_value(); })) {
      return handle;
    }
    Operand operand = definer.operand(handle);
    for (int axis = 0; axis < length(root); ++axis) {
      if (!root[axis].isBroadcast()) continue;
      root[axis] = axisOfSize(1);
      operand.axes[axis] = {};
    }
    return definer.define({.operands = {operand}}, handle.dtype(), root);
  }

  Range measured(TensorId tensor) const {
    std::vector<Scalar> whole = {-1, -1, -1, -1};
    for (const int axis : {2, 3}) {
      if (varies(tensor, axis)) whole[axis] = scalar(sizes_[axis]);
    }
    const TensorView x = expand(collapsed(tensor), whole, where_);
    Definer definer("attention", where_);
    std::vector<Expr> shape = definer.shape(x);
    for (const int axis : {2, 3}) shape[axis] = varies(tensor, axis) ? blocksAlong(axis) : 1;
    const std::vector<TensorView> ends =
        defineAttentionCall(definer, attention_call::blockBounds, {definer.operand(x)},
                            {x.dtype(), x.dtype()}, {shape, shape});
    return {widest(ends[0]), widest(ends[1]), magnitudeOf(x.dtype()), true};
  }

  static Range point(const TensorView& value, double magnitude) {
    const TensorView wide = widest(value);
    return {wide, wide, std::fmin(magnitude, magnitudeOf(value.dtype()))};
  }

  std::optional<Range> rangeOf(const Operand& operand) const {
    if (isFloating(operand.type)) return std::nullopt;
    if (!operand.tensor) {
      if (!operand.scalar.isUniform()) return std::nullopt;
      Definer definer("full", where_);
      definer.join(graph_);
      const std::vector<Axis> root(4, axisOfSize(1));
      return point(definer.define({.operands = {operand}}, operand.type, root),
                   operand.type == DataType::Int64 ? magnitudeOf(operand.scalar) : 0x1p63);
    }
    const auto found = ranges_.find(operand.tensor);
    if (found == ranges_.end()) return std::nullopt;
    if ((*graph_)[operand.tensor].dtype == operand.type) return found->second;
    std::optional<Range> converted = applied(Op::Cast, {found->second}, operand.type);
    if (converted) converted->measured = found->second.measured;
    return converted;
  }

  std::optional<Range> derived(TensorId tensor) const {
    const Operation operation = (*graph_)[(*graph_)[tensor].definition];
    std::vector<Range> operands;
    for (const Operand& operand : operation.operands) {
      const std::optional<Range> range = rangeOf(operand);
      if (!range) return std::nullopt;
      operands.push_back(*range);
    }
    // Along one axis, measuring the result costs no more than measuring an operand, and is exact.
    const bool measured = std::ranges::any_of(operands, &Range::measured);
    if (measured && varyingAxes(tensor) == 1) return std::nullopt;
    std::optional<Range> range = applied(operation.op, operands, (*graph_)[tensor].dtype);
    if (range) range->measured = measured;
    return range;
  }

  /// Nothing for a number that would take a table of all blocks: a test of it is measured instead.
  std::optional<Range> rangeOf(TensorId tensor) const {
    const DataType type = (*graph_)[tensor].dtype;
    if (isFloating(type) || ranges_.contains(tensor)) return std::nullopt;
    if (varyingAxes(tensor) == 0) return point(collapsed(tensor), 0x1p63);
    if (isOpened(tensor)) {
      if (std::optional<Range> range = derived(tensor)) return range;
    }
    if (varyingAxes(tensor) == 2 && type != DataType::Bool) return std::nullopt;
    return measured(tensor);
  }

  SharedGraph graph_;
  std::vector<Expr> sizes_;
  Location where_;
  std::map<TensorId, Range> ranges_;
};

}  // namespace mask_blocks

SINTER_DECL TensorView classifyBlocks(const TensorView& mask, const ScorePosition& position,
                                      const std::vector<Expr>& sizes, Location where) {
  return mask_blocks::Classifier(mask, position, sizes, where).classes(mask);
}

}  // namespace sinter::detail
