// The twins of the operations in make_pytorch_table.py.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sinter/sinter.hpp"

namespace sinter::test {

using Tensors = std::vector<TensorView>;
using Operations = std::map<std::string, std::function<Tensors(const Tensors&)>>;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CASE(name, ...) {#name, [](const Tensors& x) { return Tensors{__VA_ARGS__}; }}
#define UNARY(name) CASE(name, name(x[0]))
#define BINARY(name) CASE(name, name(x[0], x[1]))
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
inline Operations pointwiseOperations() {
  return {
      UNARY(abs), UNARY(sign), UNARY(reciprocal), UNARY(isnan), UNARY(isinf), UNARY(isfinite),
      UNARY(floor), UNARY(ceil), UNARY(round), UNARY(trunc), UNARY(sqrt), UNARY(rsqrt), UNARY(exp),
      UNARY(exp2), UNARY(expm1), UNARY(log), UNARY(log2), UNARY(log1p), UNARY(sin), UNARY(cos),
      UNARY(tanh), UNARY(erf), UNARY(sigmoid), UNARY(relu), UNARY(logicalNot), UNARY(bitwiseNot),
      UNARY(silu), UNARY(gelu), UNARY(geluTanh),
      BINARY(add), BINARY(sub), BINARY(mul), BINARY(divide), BINARY(remainder), BINARY(fmod),
      BINARY(pow), BINARY(atan2), BINARY(copysign), BINARY(maximum), BINARY(minimum),
      BINARY(floorDivide), BINARY(truncDivide), BINARY(logicalAnd), BINARY(logicalOr),
      BINARY(logicalXor), BINARY(bitwiseAnd), BINARY(bitwiseOr), BINARY(bitwiseXor),
      BINARY(shiftLeft), BINARY(shiftRight), BINARY(geluBackward), BINARY(geluTanhBackward),
      CASE(neg, -x[0]),
      CASE(clamp, clamp(x[0], 1, 3)),
      CASE(clampCrossed, clamp(x[0], 3, 1)),
      CASE(addInteger, x[0] + 3),
      CASE(mulReal, x[0] * 1.5),
      CASE(subFromReal, 0.5 - x[0]),
      CASE(integerOver, 6 / x[0]),
      CASE(overInteger, x[0] / 4),
      CASE(atMostReal, x[0] <= 0.1),
      CASE(square, pow(x[0], 2)),
      CASE(cube, pow(x[0], 3)),
      CASE(twoToThe, pow(2, x[0])),
      CASE(whereReal, where(x[0] > 1, x[0], 0.25)),
      CASE(less, x[0] < x[1]),
      CASE(lessEqual, x[0] <= x[1]),
      CASE(greater, x[0] > x[1]),
      CASE(greaterEqual, x[0] >= x[1]),
      CASE(equal, x[0] == x[1]),
      CASE(notEqual, x[0] != x[1]),
      CASE(lerpNear, lerp(x[0], x[1], 0.25)),
      CASE(lerpFar, lerp(x[0], x[1], 0.75)),
  };
}

inline Operations shapedOperations() {
  return {
      CASE(sum, sum(x[0], {1})),
      CASE(prod, prod(x[0], {1})),
      CASE(mean, mean(x[0], {1}, true)),
      CASE(max, max(x[0], {1})),
      CASE(min, min(x[0], {1})),
      CASE(any, any(x[0], {1})),
      CASE(all, all(x[0], {1})),
      CASE(argmax, argmax(x[0], 1)),
      CASE(argmin, argmin(x[0], 1, true)),
      CASE(variance, variance(x[0], {1})),
      CASE(overCorrected, variance(x[0], {1}, 9)),
      CASE(logsumexp, logsumexp(x[0], {1})),
      CASE(softmax, softmax(x[0], 1)),
      CASE(logSoftmax, logSoftmax(x[0], 1)),
      CASE(sumOfAll, sum(x[0])),
      CASE(sumOfTwoAxes, sum(x[0], {0, -1}, true)),
      CASE(argmaxOfAll, argmax(x[0])),
      CASE(varianceOfAll, variance(x[0])),
      CASE(permute, permute(x[0], {2, 0, 1})),
      CASE(reshape, reshape(transpose(x[0], 0, 1), {3, 1, -1, 2})),
      CASE(reshapeExpanded, reshape(expand(slice(x[0], 2, 0, 1), {2, -1, -1, 2}), {8, -1})),
      CASE(sumExpanded, sum(expand(unsqueeze(x[0], 1), {-1, 5, -1, -1}), {1, 2})),
      CASE(slice, slice(slice(x[0], 1, -3, 100, 2), 2, 0, -1)),
      CASE(sliceBackwards, slice(slice(x[0], 1, 2, 0, -1), 2, -1, INT64_MIN, -2)),
      CASE(flip, flip(x[0], 1)),
      CASE(chunk, chunk(x[0], 2, 2)),
      CASE(pad, pad(x[0], -1, 2, -1, 1.5)),
      CASE(cat, cat({x[0], slice(x[0], 1, 0, 0), slice(x[0], 1, 0, 1) > 0, x[0] * 2}, 1)),
      CASE(indexSelect, indexSelect(x[0], 1, x[1])),
      CASE(gather, gather(x[0], 1, expand(reshape(x[1], {1, 1, 2}), {2, 3, 2}))),
      CASE(indexCopy, indexCopy(x[0], 1, x[1], slice(x[0], 1, 0, 2) * 10)),
      CASE(softmaxGradient, softmax(x[1], 1), softmaxBackward(x[0], softmax(x[1], 1), 1)),
      CASE(logSoftmaxGradient, logSoftmax(x[1], -1), logSoftmaxBackward(x[0], logSoftmax(x[1], -1), -1)),
      CASE(batchNorm, batchNorm(x[0], x[1], x[2], x[2], abs(x[1]))),
      CASE(crossEntropy, crossEntropy(x[0], x[1], LossReduction::None), crossEntropy(x[0], x[1]),
           crossEntropy(x[0], x[1], LossReduction::Sum)),
  };
}
// clang-format on

#undef CASE
#undef UNARY
#undef BINARY

inline void addNorms(Operations& all) {
  all["layerNorm"] = [](const Tensors& x) {
    const NormResult y = layerNormForward(x[1], x[2], x[3]);
    const NormGradients g = layerNormBackward(x[0], x[1], y.mean, y.rstd, x[2]);
    return Tensors{y.output, g.input, g.weight, g.bias};
  };
  all["rmsNorm"] = [](const Tensors& x) {
    const NormResult y = rmsNormForward(x[1], x[2]);
    const NormGradients g = rmsNormBackward(x[0], x[1], y.rstd, x[2]);
    return Tensors{y.output, g.input, g.weight};
  };
  all["groupNorm"] = [](const Tensors& x) {
    const NormResult y = groupNormForward(x[1], 2, x[2], x[3]);
    const NormGradients g = groupNormBackward(x[0], x[1], 2, y.mean, y.rstd, x[2]);
    return Tensors{y.output, g.input, g.weight, g.bias};
  };
  all["batchNormTraining"] = [](const Tensors& x) {
    const NormResult y = batchNormTraining(x[1], x[2], x[3]);
    const NormGradients g = batchNormBackward(x[0], x[1], y.mean, y.rstd, x[2]);
    return Tensors{y.output, g.input, g.weight, g.bias};
  };
  all["runningStatistics"] = [](const Tensors& x) {
    const BatchNormResult y = batchNormTraining(x[0], x[1], x[2], x[2], abs(x[1]));
    return Tensors{y.runningMean, y.runningVariance};
  };
}

inline std::vector<DataType> allTypes() {
  std::vector<DataType> types;
  types.reserve(detail::dataTypeCount);
  for (int type = 0; type < detail::dataTypeCount; ++type)
    types.push_back(static_cast<DataType>(type));
  return types;
}

inline Operations allOperations() {
  Operations all = pointwiseOperations();
  all.merge(shapedOperations());
  addNorms(all);
  for (const DataType type : allTypes()) {
    all["to" + toString(type)] = [type](const Tensors& x) { return Tensors{cast(x[0], type)}; };
    all["bitsAs" + toString(type)] = [type](const Tensors& x) {
      return Tensors{bitCast(x[0], type)};
    };
  }
  return all;
}

}  // namespace sinter::test
