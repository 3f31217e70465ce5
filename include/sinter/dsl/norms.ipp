#pragma once

#include <algorithm>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/normalizations.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/views.hpp"

namespace sinter {
namespace detail::norms {

/// The axes from `first` up to `end`, without `skipped`.
SINTER_DECL Axes axesFrom(int first, int end, int skipped = -1) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) {
    if (axis != skipped) axes.push_back(axis);
  }
  return axes;
}

/// The statistics of a tensor over some axes, which they keep with extent 1.
struct Standardized {
  TensorView unit, mean, variance, rstd;
};

/// Two passes, since the mean of the squares less the squared mean can cancel.
SINTER_DECL Standardized standardize(const TensorView& x, const Axes& axes, const Scalar& epsilon,
                                     Location where) {
  const TensorView wide = widened(x, where);
  const TensorView centre = mean(wide, axes, true, where);
  const TensorView centred = sub(wide, centre, where);
  const TensorView spread = mean(mul(centred, centred, where), axes, true, where);
  const TensorView rstd = rsqrt(add(spread, epsilon, where), where);
  return {mul(centred, rstd, where), centre, spread, rstd};
}

SINTER_DECL TensorView restandardize(const TensorView& x, const TensorView& centre,
                                     const TensorView& rstd, Location where) {
  return mul(sub(widened(x, where), centre, where), rstd, where);
}

SINTER_DECL TensorView affine(const TensorView& unit, const TensorView& weight,
                              const TensorView& bias, DataType type, Location where) {
  return narrowed(add(mul(unit, weight, where), bias, where), type, where);
}

/// The gradient of the input, from that of `unit`.
SINTER_DECL TensorView inputGradient(const TensorView& gradient, const TensorView& unit,
                                     const TensorView& rstd, const Axes& axes, Location where) {
  // Unlike a subtraction, an addition can be fused with each element's product.
  const auto negativeMean = [&](const TensorView& x) {
    return pointwise(Op::Neg, {mean(x, axes, true, where)}, where);
  };
  const TensorView centred = add(gradient, negativeMean(gradient), where);
  const TensorView along = negativeMean(mul(gradient, unit, where));
  return mul(add(centred, mul(unit, along, where), where), rstd, where);
}

SINTER_DECL TensorView parameterGradient(const TensorView& terms, const Axes& axes, DataType type,
                                         Location where) {
  return narrowed(axes.empty() ? copy(terms, where) : sum(terms, axes, false, where), type, where);
}

SINTER_DECL TensorView withoutAxes(const TensorView& statistic, const Axes& axes, Location where) {
  std::vector<Scalar> sizes;
  for (int axis = 0; axis < statistic.rank(); ++axis) {
    if (!contains(axes, axis)) sizes.push_back(statistic.size(axis));
  }
  return reshape(statistic, sizes, where);
}

/// Checks a norm over the trailing axes that `weight` has, and returns those axes.
SINTER_DECL Axes trailingAxes(Definer& definer, const TensorView& x, const TensorView& weight) {
  definer.needFloating(x);
  definer.needFloating(weight);
  if (weight.rank() == 0 || weight.rank() > x.rank()) {
    definer.refuse([&](Message& m) { m << "the weight " << weight << " does not fit " << x; },
                   "give it the sizes of the trailing axes to normalize over");
  }
  const std::vector<Expr> shape = definer.shape(x);
  definer.requireShape(weight, {shape.end() - weight.rank(), shape.end()}, x);
  return axesFrom(x.rank() - weight.rank(), x.rank());
}

/// A saved statistic of the trailing `axes` of `x`, with extent 1 along them.
SINTER_DECL TensorView rowStatistic(Definer& definer, const TensorView& statistic,
                                    const TensorView& x, const Axes& axes) {
  definer.needFloating(statistic);
  std::vector<Expr> shape = definer.shape(x);
  shape.resize(axes[0]);
  const bool kept = statistic.rank() == x.rank();
  if (kept) shape.resize(x.rank(), 1);
  definer.requireShape(statistic, shape, x);
  const TensorView wide = widened(statistic, definer.where());
  return kept ? wide : broadcast(wide, axes, definer.where());
}

/// A tensor with a channel axis, for which parameters are checked and broadcast.
class Channels {
 public:
  Channels(Definer& definer, const TensorView& x, int axis) : definer_(definer), x_(x) {
    definer.needFloating(x);
    if (x.rank() < 2) {
      definer.refuse([&](Message& m) { m << x << " needs a batch axis and a channel axis"; },
                     "add the missing axis with unsqueeze");
    }
    axis_ = definer.axis(axis, x.rank(), x);
  }

  Axes otherAxes() const { return axesFrom(0, x_.rank(), axis_); }

  TensorView checked(const TensorView& parameter) const {
    definer_.needFloating(parameter);
    definer_.requireShape(parameter, {definer_.shape(x_)[axis_]}, x_);
    return widened(parameter, definer_.where());
  }
  TensorView spread(const TensorView& parameter) const {
    return broadcast(checked(parameter), otherAxes(), definer_.where());
  }

  /// The sizes with the channels as [groups, channels of a group].
  std::vector<Scalar> groupedSizes(int groups) const {
    const Expr channels = definer_.shape(x_)[axis_];
    definer_.require(
        groups < 1 ? Expr(0) : equal(floorMod(channels, groups), 0),
        [&](Message& m) {
          m << "the channels of " << x_ << " do not make " << groups << " groups";
        },
        "give a number of groups that divides the number of channels");
    std::vector<Scalar> sizes = x_.sizes();
    sizes[axis_] = definer_.handle(floorDiv(channels, groups));
    sizes.insert(sizes.begin() + axis_, groups);
    return sizes;
  }

 private:
  Definer& definer_;
  TensorView x_;
  int axis_ = 0;
};

struct Trained {
  NormResult result;
  TensorView variance;
};

SINTER_DECL Trained train(const Channels& channels, const TensorView& x, const TensorView& weight,
                          const TensorView& bias, const Scalar& epsilon, Location where) {
  const TensorView scale = channels.spread(weight);
  const TensorView shift = channels.spread(bias);
  const Axes axes = channels.otherAxes();
  const Standardized batch = standardize(x, axes, epsilon, where);
  return {{affine(batch.unit, scale, shift, x.dtype(), where), withoutAxes(batch.mean, axes, where),
           withoutAxes(batch.rstd, axes, where)},
          batch.variance};
}

}  // namespace detail::norms

SINTER_DECL NormResult layerNormForward(const TensorView& x, const TensorView& weight,
                                        const TensorView& bias, const Scalar& epsilon,
                                        Location where) {
  using namespace detail::norms;
  detail::Definer definer("layerNorm", where);
  const Axes axes = trailingAxes(definer, x, weight);
  definer.requireShape(bias, definer.shape(weight), weight);
  const Standardized rows = standardize(x, axes, epsilon, where);
  return {affine(rows.unit, weight, bias, x.dtype(), where), rows.mean, rows.rstd};
}

SINTER_DECL TensorView layerNorm(const TensorView& x, const TensorView& weight,
                                 const TensorView& bias, const Scalar& epsilon, Location where) {
  return layerNormForward(x, weight, bias, epsilon, where).output;
}

SINTER_DECL NormGradients layerNormBackward(const TensorView& gradient, const TensorView& x,
                                            const TensorView& mean, const TensorView& rstd,
                                            const TensorView& weight, Location where) {
  using namespace detail::norms;
  detail::Definer definer("layerNormBackward", where);
  const Axes axes = trailingAxes(definer, x, weight);
  definer.requireShape(gradient, definer.shape(x), x);
  const TensorView scale = rowStatistic(definer, rstd, x, axes);
  const TensorView unit = restandardize(x, rowStatistic(definer, mean, x, axes), scale, where);
  const TensorView g = detail::widened(gradient, where);
  const Axes rows = axesFrom(0, axes[0]);
  return {detail::narrowed(inputGradient(mul(g, weight, where), unit, scale, axes, where),
                           x.dtype(), where),
          parameterGradient(mul(g, unit, where), rows, weight.dtype(), where),
          parameterGradient(g, rows, weight.dtype(), where)};
}

SINTER_DECL NormResult rmsNormForward(const TensorView& x, const TensorView& weight,
                                      const Scalar& epsilon, Location where) {
  detail::Definer definer("rmsNorm", where);
  const Axes axes = detail::norms::trailingAxes(definer, x, weight);
  const TensorView wide = detail::widened(x, where);
  const TensorView power = mean(mul(wide, wide, where), axes, true, where);
  const TensorView rstd = rsqrt(add(power, epsilon, where), where);
  return {detail::narrowed(mul(mul(wide, rstd, where), weight, where), x.dtype(), where), {}, rstd};
}

SINTER_DECL TensorView rmsNorm(const TensorView& x, const TensorView& weight, const Scalar& epsilon,
                               Location where) {
  return rmsNormForward(x, weight, epsilon, where).output;
}

SINTER_DECL NormGradients rmsNormBackward(const TensorView& gradient, const TensorView& x,
                                          const TensorView& rstd, const TensorView& weight,
                                          Location where) {
  using namespace detail::norms;
  detail::Definer definer("rmsNormBackward", where);
  const Axes axes = trailingAxes(definer, x, weight);
  definer.requireShape(gradient, definer.shape(x), x);
  const TensorView scale = rowStatistic(definer, rstd, x, axes);
  const TensorView unit = mul(detail::widened(x, where), scale, where);
  const TensorView g = detail::widened(gradient, where);
  const TensorView weighted = mul(g, weight, where);
  const TensorView along = mean(mul(weighted, unit, where), axes, true, where);
  const TensorView input = mul(sub(weighted, mul(unit, along, where), where), scale, where);
  return {detail::narrowed(input, x.dtype(), where),
          parameterGradient(mul(g, unit, where), axesFrom(0, axes[0]), weight.dtype(), where),
          {}};
}

SINTER_DECL NormResult groupNormForward(const TensorView& x, int groups, const TensorView& weight,
                                        const TensorView& bias, const Scalar& epsilon,
                                        Location where) {
  using namespace detail::norms;
  detail::Definer definer("groupNorm", where);
  const Channels channels(definer, x, 1);
  const TensorView scale = channels.spread(weight);
  const TensorView shift = channels.spread(bias);
  const Axes axes = axesFrom(2, x.rank() + 1);
  const Standardized group =
      standardize(reshape(x, channels.groupedSizes(groups), where), axes, epsilon, where);
  return {affine(reshape(group.unit, x.sizes(), where), scale, shift, x.dtype(), where),
          withoutAxes(group.mean, axes, where), withoutAxes(group.rstd, axes, where)};
}

SINTER_DECL TensorView groupNorm(const TensorView& x, int groups, const TensorView& weight,
                                 const TensorView& bias, const Scalar& epsilon, Location where) {
  return groupNormForward(x, groups, weight, bias, epsilon, where).output;
}

SINTER_DECL NormGradients groupNormBackward(const TensorView& gradient, const TensorView& x,
                                            int groups, const TensorView& mean,
                                            const TensorView& rstd, const TensorView& weight,
                                            Location where) {
  using namespace detail::norms;
  detail::Definer definer("groupNormBackward", where);
  const Channels channels(definer, x, 1);
  definer.requireShape(gradient, definer.shape(x), x);
  const std::vector<Scalar> sizes = channels.groupedSizes(groups);
  const Axes axes = axesFrom(2, x.rank() + 1);
  const TensorView grouped = reshape(x, sizes, where);
  const TensorView scale = rowStatistic(definer, rstd, grouped, axes);
  const TensorView unit =
      restandardize(grouped, rowStatistic(definer, mean, grouped, axes), scale, where);
  const TensorView g = detail::widened(gradient, where);
  const TensorView weighted = reshape(mul(g, channels.spread(weight), where), sizes, where);
  const TensorView input =
      detail::narrowed(inputGradient(weighted, unit, scale, axes, where), x.dtype(), where);
  const TensorView terms = mul(g, reshape(unit, x.sizes(), where), where);
  return {reshape(input, x.sizes(), where),
          parameterGradient(terms, channels.otherAxes(), weight.dtype(), where),
          parameterGradient(g, channels.otherAxes(), weight.dtype(), where)};
}

SINTER_DECL TensorView batchNorm(const TensorView& x, const TensorView& weight,
                                 const TensorView& bias, const TensorView& mean,
                                 const TensorView& variance, const BatchNormOptions& options,
                                 Location where) {
  using namespace detail::norms;
  detail::Definer definer("batchNorm", where);
  const Channels channels(definer, x, options.channelAxis);
  const TensorView rstd = rsqrt(add(channels.spread(variance), options.epsilon, where), where);
  const TensorView unit = restandardize(x, channels.spread(mean), rstd, where);
  const TensorView scale = channels.spread(weight);
  return affine(unit, scale, channels.spread(bias), x.dtype(), where);
}

SINTER_DECL NormResult batchNormTraining(const TensorView& x, const TensorView& weight,
                                         const TensorView& bias, const BatchNormOptions& options,
                                         Location where) {
  detail::Definer definer("batchNormTraining", where);
  const detail::norms::Channels channels(definer, x, options.channelAxis);
  return train(channels, x, weight, bias, options.epsilon, where).result;
}

SINTER_DECL BatchNormResult batchNormTraining(const TensorView& x, const TensorView& weight,
                                              const TensorView& bias, const TensorView& runningMean,
                                              const TensorView& runningVariance,
                                              const BatchNormOptions& options, Location where) {
  using namespace detail::norms;
  detail::Definer definer("batchNormTraining", where);
  const Channels channels(definer, x, options.channelAxis);
  const Scalar count = detail::countAlong(x, channels.otherAxes(), where);
  definer.require(
      detail::negation(detail::equal(definer.use(count), 1)),
      [&](detail::Message& m) {
        m << x << " has one value for each channel, and so no unbiased variance";
      },
      "give a larger batch, or leave out the running statistics");
  const auto [result, variance] = train(channels, x, weight, bias, options.epsilon, where);
  const auto advance = [&](const TensorView& running, const TensorView& latest) {
    const TensorView old = channels.checked(running);
    const TensorView next = lerp(old, latest, options.momentum, where);
    const DataType type = next.dtype();
    // The statistics of an empty batch are NaN, which the running ones would keep for ever.
    const TensorView kept = pointwise(definer, detail::Op::Where, {count, next, old},
                                      {DataType::Bool, type, type}, type);
    return detail::narrowed(kept, running.dtype(where), where);
  };
  const TensorView unbiased =
      mul(withoutAxes(variance, channels.otherAxes(), where), count / (count - 1.0), where);
  return {result.output, result.mean, result.rstd, advance(runningMean, result.mean),
          advance(runningVariance, unbiased)};
}

SINTER_DECL NormGradients batchNormBackward(const TensorView& gradient, const TensorView& x,
                                            const TensorView& mean, const TensorView& rstd,
                                            const TensorView& weight, int channelAxis,
                                            Location where) {
  using namespace detail::norms;
  detail::Definer definer("batchNormBackward", where);
  const Channels channels(definer, x, channelAxis);
  definer.requireShape(gradient, definer.shape(x), x);
  const Axes axes = channels.otherAxes();
  const TensorView scale = channels.spread(rstd);
  const TensorView unit = restandardize(x, channels.spread(mean), scale, where);
  const TensorView g = detail::widened(gradient, where);
  // The parameters' gradients are the two sums that the input's needs.
  const TensorView ofWeight = sum(mul(g, unit, where), axes, false, where);
  const TensorView ofBias = sum(g, axes, false, where);
  const auto average = [&](const TensorView& total) {
    return broadcast(divide(total, detail::countAlong(x, axes, where), where), axes, where);
  };
  const TensorView centred = sub(g, average(ofBias), where);
  const TensorView across = sub(centred, mul(unit, average(ofWeight), where), where);
  const TensorView input = mul(across, mul(scale, channels.spread(weight), where), where);
  return {detail::narrowed(input, x.dtype(), where), cast(ofWeight, weight.dtype(), where),
          cast(ofBias, weight.dtype(), where)};
}

}  // namespace sinter
