#pragma once

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/normalizations.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/views.hpp"

namespace sinter {
namespace detail::softmaxes {

/// Checks that `x` is floating and has `axis`, and that `other` has its shape.
SINTER_DECL void check(std::string_view name, const TensorView& x, int axis,
                       const TensorView& other, Location where) {
  Definer definer(name, where);
  definer.needFloating(x);
  definer.needFloating(other);
  definer.axis(axis, x.rank(), x);
  definer.requireShape(other, definer.shape(x), x);
}

/// `x` less its maximum along `axis`.
SINTER_DECL TensorView shifted(const TensorView& x, int axis, Location where) {
  const TensorView wide = widened(x, where);
  return sub(wide, maxOrLowest(wide, {axis}, true, where), where);
}

/// Each row's loss, whatever its target, in the type that it is computed in.
SINTER_DECL TensorView losses(const TensorView& logits, int axis, const TensorView& targets,
                              const TensorView& counts, Location where) {
  const TensorView wide = widened(logits, where);
  const TensorView top = maxOrLowest(wide, {axis}, false, where);
  const TensorView powers = exp(sub(wide, unsqueeze(top, axis, where), where), where);
  const TensorView picked = gatherWhere(logits, axis, unsqueeze(targets, axis, where),
                                        unsqueeze(counts, axis, where), where);
  const TensorView margin = sub(top, widened(squeeze(picked, axis, where), where), where);
  return add(margin, log(sum(powers, {axis}, false, where), where), where);
}

}  // namespace detail::softmaxes

SINTER_DECL TensorView softmax(const TensorView& x, int axis, Location where) {
  detail::softmaxes::check("softmax", x, axis, x, where);
  const TensorView powers = exp(detail::softmaxes::shifted(x, axis, where), where);
  const TensorView scale = reciprocal(sum(powers, {axis}, true, where), where);
  return detail::narrowed(mul(powers, scale, where), x.dtype(), where);
}

SINTER_DECL TensorView logSoftmax(const TensorView& x, int axis, Location where) {
  detail::softmaxes::check("logSoftmax", x, axis, x, where);
  const TensorView shifted = detail::softmaxes::shifted(x, axis, where);
  const TensorView total = sum(exp(shifted, where), {axis}, true, where);
  return detail::narrowed(sub(shifted, log(total, where), where), x.dtype(), where);
}

SINTER_DECL TensorView softmaxBackward(const TensorView& gradient, const TensorView& result,
                                       int axis, Location where) {
  detail::softmaxes::check("softmaxBackward", result, axis, gradient, where);
  const TensorView g = detail::widened(gradient, where);
  const TensorView y = detail::widened(result, where);
  const TensorView overlap = sum(mul(g, y, where), {axis}, true, where);
  return detail::narrowed(mul(y, sub(g, overlap, where), where), result.dtype(), where);
}

SINTER_DECL TensorView logSoftmaxBackward(const TensorView& gradient, const TensorView& result,
                                          int axis, Location where) {
  detail::softmaxes::check("logSoftmaxBackward", result, axis, gradient, where);
  const TensorView g = detail::widened(gradient, where);
  const TensorView total = sum(g, {axis}, true, where);
  const TensorView share = mul(exp(detail::widened(result, where), where), total, where);
  return detail::narrowed(sub(g, share, where), result.dtype(), where);
}

SINTER_DECL TensorView crossEntropy(const TensorView& logits, const TensorView& targets,
                                    LossReduction reduction, std::int64_t ignoreIndex,
                                    Location where) {
  using namespace detail;
  Definer definer("crossEntropy", where);
  definer.needFloating(logits);
  std::vector<Expr> shape = definer.shape(logits);
  const int axis = definer.axis(shape.size() > 1 ? 1 : 0, length(shape), logits);
  shape.erase(shape.begin() + axis);
  definer.requireShape(targets, shape, logits);
  if (!isInteger(targets.dtype())) {
    definer.refuse(
        [&](Message& m) { m << "the targets " << targets << " are " << toString(targets.dtype()); },
        "give each row's class as an integer");
  }
  Definer comparer("notEqual", where);
  const TensorView counts = pointwise(comparer, Op::NotEqual, {targets, ignoreIndex},
                                      {DataType::Int64, DataType::Int64}, DataType::Bool);
  TensorView loss =
      sinter::where(counts, softmaxes::losses(logits, axis, targets, counts, where), 0, where);
  if (reduction != LossReduction::None) loss = sum({loss, where});
  if (reduction == LossReduction::Mean) {
    loss = pointwise(Op::ExactDiv, {loss, sum({counts, where})}, where);
  }
  return narrowed(loss, logits.dtype(), where);
}

}  // namespace sinter
