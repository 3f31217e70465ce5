#pragma once

#include <cstdint>

#include "sinter/dsl/scalar.hpp"
#include "sinter/dsl/tensor_view.hpp"

// Compositions of reductions and elementwise operations. They compute in Float32, or in Float64 for
// Float64, and round once, to the type of `x`.

namespace sinter {

TensorView softmax(const TensorView& x, int axis, Location where = Location::current());
TensorView logSoftmax(const TensorView& x, int axis, Location where = Location::current());
/// The gradient of the input, from the forward pass's `result` and that result's `gradient`.
TensorView softmaxBackward(const TensorView& gradient, const TensorView& result, int axis,
                           Location where = Location::current());
TensorView logSoftmaxBackward(const TensorView& gradient, const TensorView& result, int axis,
                              Location where = Location::current());

enum class LossReduction { None, Mean, Sum };
/// Logits of [classes] or [batch, classes, ...], and integer targets without the class axis. A
/// target equal to `ignoreIndex` has no loss and does not count towards the mean.
TensorView crossEntropy(const TensorView& logits, const TensorView& targets,
                        LossReduction reduction = LossReduction::Mean,
                        std::int64_t ignoreIndex = -100, Location where = Location::current());

/// A norm's result, with the statistics that its backward pass takes. `rstd` is the reciprocal of
/// the standard deviation. Both stay in the type that they were computed in.
struct NormResult {
  TensorView output, mean, rstd;
};
struct NormGradients {
  TensorView input, weight, bias;
};

/// Normalizes over as many trailing axes as `weight` has. The statistics keep those with extent 1.
TensorView layerNorm(const TensorView& x, const TensorView& weight, const TensorView& bias,
                     const Scalar& epsilon = 1e-5, Location where = Location::current());
NormResult layerNormForward(const TensorView& x, const TensorView& weight, const TensorView& bias,
                            const Scalar& epsilon = 1e-5, Location where = Location::current());
/// The statistics may come with or without their axes of extent 1.
NormGradients layerNormBackward(const TensorView& gradient, const TensorView& x,
                                const TensorView& mean, const TensorView& rstd,
                                const TensorView& weight, Location where = Location::current());

/// A layer norm with no mean and no bias; those members of its results are null.
TensorView rmsNorm(const TensorView& x, const TensorView& weight, const Scalar& epsilon = 1e-6,
                   Location where = Location::current());
NormResult rmsNormForward(const TensorView& x, const TensorView& weight,
                          const Scalar& epsilon = 1e-6, Location where = Location::current());
NormGradients rmsNormBackward(const TensorView& gradient, const TensorView& x,
                              const TensorView& rstd, const TensorView& weight,
                              Location where = Location::current());

/// `x` is [batch, channels, ...], `weight` and `bias` are [channels], and the statistics are
/// [batch, groups].
TensorView groupNorm(const TensorView& x, int groups, const TensorView& weight,
                     const TensorView& bias, const Scalar& epsilon = 1e-5,
                     Location where = Location::current());
NormResult groupNormForward(const TensorView& x, int groups, const TensorView& weight,
                            const TensorView& bias, const Scalar& epsilon = 1e-5,
                            Location where = Location::current());
NormGradients groupNormBackward(const TensorView& gradient, const TensorView& x, int groups,
                                const TensorView& mean, const TensorView& rstd,
                                const TensorView& weight, Location where = Location::current());

struct BatchNormOptions {
  Scalar epsilon = 1e-5;
  Scalar momentum = 0.1;  // the weight of this batch in the running statistics
  int channelAxis = 1;
};
/// Pass the two running statistics to Fusion::update to keep them.
struct BatchNormResult {
  TensorView output, mean, rstd, runningMean, runningVariance;
};

/// Inference, with given statistics. All operands but `x` are [channels].
TensorView batchNorm(const TensorView& x, const TensorView& weight, const TensorView& bias,
                     const TensorView& mean, const TensorView& variance,
                     const BatchNormOptions& options = {}, Location where = Location::current());
/// Training, with the statistics of this batch.
NormResult batchNormTraining(const TensorView& x, const TensorView& weight, const TensorView& bias,
                             const BatchNormOptions& options = {},
                             Location where = Location::current());
BatchNormResult batchNormTraining(const TensorView& x, const TensorView& weight,
                                  const TensorView& bias, const TensorView& runningMean,
                                  const TensorView& runningVariance,
                                  const BatchNormOptions& options = {},
                                  Location where = Location::current());
/// The backward pass of batchNormTraining.
NormGradients batchNormBackward(const TensorView& gradient, const TensorView& x,
                                const TensorView& mean, const TensorView& rstd,
                                const TensorView& weight, int channelAxis = 1,
                                Location where = Location::current());

}  // namespace sinter
