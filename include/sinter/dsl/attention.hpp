#pragma once

#include <functional>
#include <optional>

#include "sinter/dsl/scalar.hpp"
#include "sinter/dsl/tensor_view.hpp"

// Sizes are [batch, heads, length, depth]. Keys and values have one length and one number of heads,
// and query head h uses their head h / (query heads / key heads). Values may have a depth of their
// own. In Float16 and BFloat16 the scores are never stored.

namespace sinter {

/// The indices of a score, as Int64 tensors of four axes that broadcast to the scores. Each counts
/// from 0, whether or not there are as many queries as keys.
struct ScorePosition {
  TensorView batch, head, query, key;
};

/// The functions are called once, while the operation is defined. They may read any tensor of the
/// fusion, and their results must broadcast to [batch, heads, queries, keys].
struct AttentionOptions {
  /// Query i sees key j where j <= i + keys - queries, and `mask` agrees.
  bool causal = false;
  /// Changes each scaled score, by elementwise operations. It is handed Float32, or Float64 if the
  /// inputs are.
  std::function<TensorView(TensorView score, const ScorePosition&)> score = {};
  /// True where a key is visible.
  std::function<TensorView(const ScorePosition&)> mask = {};
  /// What the products of queries and keys are multiplied by, in place of 1 / sqrt(depth).
  std::optional<Scalar> scale = {};
};

/// softmax(score(q kᵀ * scale)) v, over the visible keys. A query that sees no key gives zeros.
TensorView attention(const TensorView& q, const TensorView& k, const TensorView& v,
                     const AttentionOptions& options = {}, Location where = Location::current());

struct AttentionResult {
  TensorView output;
  /// [batch, heads, queries], in the scores' type; -infinity for a query that sees no key.
  TensorView logSumExp;
};
AttentionResult attentionWithLogSumExp(const TensorView& q, const TensorView& k,
                                       const TensorView& v, const AttentionOptions& options = {},
                                       Location where = Location::current());

struct AttentionGradients {
  TensorView q, k, v;
};
/// The gradients of the inputs, given the gradient of the output and the `result` that the same
/// inputs and options gave. Tensors that the score function reads count as constants.
AttentionGradients attentionBackward(const TensorView& gradient, const TensorView& q,
                                     const TensorView& k, const TensorView& v,
                                     const AttentionResult& result,
                                     const AttentionOptions& options = {},
                                     Location where = Location::current());

}  // namespace sinter
