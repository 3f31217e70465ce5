#pragma once

#include <numeric>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/views.hpp"

namespace sinter {
namespace detail::reducing {

/// The root of a reduction of `x`, and `x` as its operand.
class Reduction {
 public:
  Reduction(std::string_view name, const TensorView& x, const Axes& axes, Location where)
      : definer_(name, where), x_(x), operand_(definer_.operand(x)) {
    const std::vector<Axis> old = definer_.axesLike(x);
    if (axes.empty()) {
      definer_.refuse([&](Message& m) { m << "no axis of " << x << " is listed"; },
                      "list the axes, or leave out the list to reduce all of them");
    }
    const std::vector<bool> reduced = definer_.axisSet(axes, length(old), x);
    for (int axis = 0; axis < length(old); ++axis) {
      if (reduced[axis]) reduced_.push_back(axis);
      if (reduced[axis] && old[axis].size() == 1) {
        operand_.axes[axis] = {};
        continue;
      }
      operand_.axes[axis].root = length(root_);
      root_.push_back(reduced[axis] ? Axis{.extent = old[axis].size(), .kind = AxisKind::Reduction}
                                    : old[axis]);
    }
  }

  Definer& definer() { return definer_; }

  void requireElements() {
    const std::vector<Expr> shape = definer_.shape(x_);
    for (const int axis : reduced_) {
      definer_.require(
          less(0, shape[axis]),
          [&](Message& m) { m << "axis " << axis << " of " << x_ << " is empty"; },
          "reduce at least one element, since no value stands for none");
    }
  }

  /// The index along the one reduced axis.
  Expr index() const {
    const AxisSource& source = operand_.axes[reduced_[0]];
    return source.isPaired() ? indexAlong(root_, source.root) : Expr(0);
  }

  /// Slot 0 reads `x` as `type`, and the others read `scalars`, each as its result's type.
  std::vector<TensorView> define(Reducer reducer, DataType type,
                                 const std::vector<Operand>& scalars = {}) {
    operand_.type = type;
    if (std::ranges::none_of(root_, &Axis::isReduction)) {
      if (scalars.empty()) return {definer_.define({.operands = {operand_}}, type, root_)};
      // Siblings need a reduction, if only of one element.
      operand_.axes[reduced_[0]].root = length(root_);
      root_.push_back({.extent = 1, .kind = AxisKind::Reduction});
    }
    Operation operation{.kind = OpKind::Reduction, .operands = {operand_}, .reducers = {reducer}};
    operation.operands.insert(operation.operands.end(), scalars.begin(), scalars.end());
    std::vector<TensorView> results;
    for (const Operand& operand : operation.operands) {
      operation.results.push_back(definer_.addTensor(operand.type, root_));
      results.push_back(definer_.handle(operation.results.back()));
    }
    definer_.addOperation(std::move(operation));
    return results;
  }

  TensorView finish(const TensorView& result, bool keepDims) const {
    return keepDims ? broadcast(result, reduced_, definer_.where()) : result;
  }

 private:
  Definer definer_;
  TensorView x_;
  Operand operand_;
  std::vector<Axis> root_;
  Axes reduced_;
};

SINTER_DECL TensorView total(std::string_view name, Reducer reducer, const TensorView& x,
                             const Axes& axes, bool keepDims, Location where) {
  Reduction reduction(name, x, axes, where);
  DataType type = isFloating(x.dtype()) ? x.dtype() : DataType::Int64;
  if (reducer == Reducer::Any || reducer == Reducer::All) type = DataType::Bool;
  return reduction.finish(reduction.define(reducer, type)[0], keepDims);
}

SINTER_DECL TensorView extreme(std::string_view name, Reducer reducer, const TensorView& x,
                               const Axes& axes, bool keepDims, Location where) {
  Reduction reduction(name, x, axes, where);
  reduction.requireElements();
  std::vector<Operand> index;
  if (slotCount(reducer) == 2)
    index.push_back({.scalar = reduction.index(), .type = DataType::Int64});
  return reduction.finish(reduction.define(reducer, x.dtype(), index).back(), keepDims);
}

SINTER_DECL WelfordResult moments(Reduction& reduction, const TensorView& x) {
  reduction.definer().needFloating(x);
  const DataType type = computeType(x.dtype());
  const std::vector<TensorView> results =
      reduction.define(Reducer::Welford, type,
                       {{.scalar = 0, .type = type}, {.scalar = 1, .type = DataType::Int64}});
  return {results[0], results[1], results[2]};
}

/// `x` with at least one axis, and all of its axes.
SINTER_DECL std::pair<TensorView, Axes> whole(const Located<TensorView>& x) {
  if (x.value.rank(x.where) == 0) return {unsqueeze(x.value, 0, x.where), {0}};
  Axes axes(x.value.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return {x.value, axes};
}

SINTER_DECL TensorView flattened(const Located<TensorView>& x) {
  return x.value.rank(x.where) == 1 ? x.value : reshape(x.value, {-1}, x.where);
}

}  // namespace detail::reducing

SINTER_DECL Scalar detail::countAlong(const TensorView& x, const Axes& axes, Location where) {
  Scalar count = 1;
  for (const int axis : axes) count = count * x.size(axis, where);
  return count;
}

SINTER_DECL TensorView detail::maxOrLowest(const TensorView& x, const Axes& axes, bool keepDims,
                                           Location where) {
  return reducing::total("max", Reducer::Max, x, axes, keepDims, where);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SINTER_OVER_ALL_AXES(name)                                    \
  SINTER_DECL TensorView name(const detail::Located<TensorView>& x) { \
    const auto [tensor, axes] = detail::reducing::whole(x);           \
    return name(tensor, axes, false, x.where);                        \
  }
#define SINTER_REDUCTION(name, kind, reducer)                                                 \
  SINTER_DECL TensorView name(const TensorView& x, const Axes& axes, bool keepDims,           \
                              Location where) {                                               \
    return detail::reducing::kind(#name, detail::Reducer::reducer, x, axes, keepDims, where); \
  }                                                                                           \
  SINTER_OVER_ALL_AXES(name)
// NOLINTEND(bugprone-macro-parentheses)

SINTER_REDUCTION(sum, total, Sum)
SINTER_REDUCTION(prod, total, Product)
SINTER_REDUCTION(any, total, Any)
SINTER_REDUCTION(all, total, All)
SINTER_REDUCTION(max, extreme, Max)
SINTER_REDUCTION(min, extreme, Min)
SINTER_OVER_ALL_AXES(mean)
SINTER_OVER_ALL_AXES(logsumexp)

#undef SINTER_REDUCTION
#undef SINTER_OVER_ALL_AXES

SINTER_DECL TensorView mean(const TensorView& x, const Axes& axes, bool keepDims, Location where) {
  using namespace detail;
  reducing::Reduction reduction("mean", x, axes, where);
  reduction.definer().needFloating(x);
  const TensorView total = reduction.define(Reducer::Sum, computeType(x.dtype()))[0];
  const TensorView average = pointwise(Op::ExactDiv, {total, countAlong(x, axes, where)}, where);
  return reduction.finish(narrowed(average, x.dtype(), where), keepDims);
}

SINTER_DECL TensorView logsumexp(const TensorView& x, const Axes& axes, bool keepDims,
                                 Location where) {
  using namespace detail;
  const reducing::Reduction reduction("logsumexp", x, axes, where);
  const DataType type = isFloating(x.dtype()) ? x.dtype() : DataType::Float32;
  const TensorView wide = x.dtype() == computeType(type) ? x : cast(x, computeType(type), where);
  const TensorView top = maxOrLowest(wide, axes, false, where);
  const TensorView total =
      sum(exp(sub(wide, reduction.finish(top, true), where), where), axes, false, where);
  const TensorView result =
      sinter::where(isinf(top, where), top, add(top, log(total, where), where), where);
  return reduction.finish(narrowed(result, type, where), keepDims);
}

SINTER_DECL TensorView argmax(const TensorView& x, int axis, bool keepDims, Location where) {
  return detail::reducing::extreme("argmax", detail::Reducer::ArgMax, x, {axis}, keepDims, where);
}

SINTER_DECL TensorView argmin(const TensorView& x, int axis, bool keepDims, Location where) {
  return detail::reducing::extreme("argmin", detail::Reducer::ArgMin, x, {axis}, keepDims, where);
}

SINTER_DECL TensorView argmax(const detail::Located<TensorView>& x) {
  return argmax(detail::reducing::flattened(x), 0, false, x.where);
}

SINTER_DECL TensorView argmin(const detail::Located<TensorView>& x) {
  return argmin(detail::reducing::flattened(x), 0, false, x.where);
}

SINTER_DECL TensorView variance(const TensorView& x, const Axes& axes, int correction,
                                bool keepDims, Location where) {
  using namespace detail;
  reducing::Reduction reduction("variance", x, axes, where);
  const TensorView squares = reducing::moments(reduction, x).m2;
  const Expr count = Access::expr(countAlong(x, axes, where));
  const Scalar divisor = reduction.definer().handle(maxOf(count - correction, 0));
  const TensorView result = pointwise(Op::ExactDiv, {squares, divisor}, where);
  return reduction.finish(narrowed(result, x.dtype(), where), keepDims);
}

SINTER_DECL TensorView variance(const detail::Located<TensorView>& x) {
  const auto [tensor, axes] = detail::reducing::whole(x);
  return variance(tensor, axes, 1, false, x.where);
}

SINTER_DECL WelfordResult welford(const TensorView& x, const Axes& axes, Location where) {
  detail::reducing::Reduction reduction("welford", x, axes, where);
  return detail::reducing::moments(reduction, x);
}

SINTER_DECL MaxSumExpResult maxSumExp(const TensorView& x, const Axes& axes, Location where) {
  using namespace detail;
  reducing::Reduction reduction("maxSumExp", x, axes, where);
  reduction.definer().needFloating(x);
  const DataType type = computeType(x.dtype());
  const std::vector<TensorView> slots =
      reduction.define(Reducer::MaxSumExp, type, {{.scalar = 1, .type = type}});
  // Beside a maximum that is not finite, the reducer's total depends on the schedule.
  const TensorView& top = slots[0];
  return {top, sinter::where(isfinite(top, where), slots[1], relu(top, where), where)};
}

}  // namespace sinter
