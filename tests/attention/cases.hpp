// Attention of given sizes, and the variants that the tests share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinter/dsl/access.hpp"
#include "sinter/harness/reference.hpp"
#include "sinter/schedulers/trial.hpp"
#include "support/fusion_case.hpp"

namespace sinter::test {

inline constexpr DataType f16 = DataType::Float16;
inline constexpr DataType f64 = DataType::Float64;

struct AttentionSizes {
  std::int64_t batch, heads, keyHeads, queries, keys, depth, valueDepth = depth;
};

struct AttentionCase : FusionCase {
  explicit AttentionCase(const AttentionSizes& s, DataType type = bf16)
      : sizes(s),
        q(random("q", {s.batch, s.heads, s.queries, s.depth}, type)),
        k(random("k", {s.batch, s.keyHeads, s.keys, s.depth}, type)),
        v(random("v", {s.batch, s.keyHeads, s.keys, s.valueDepth}, type)) {}

  /// For each sequence, documents that end every 70 + 30 * batch positions.
  TensorView documents(const std::string& name, std::int64_t length) {
    std::vector<std::int64_t> ids;
    for (std::int64_t place = 0; place < sizes.batch * length; ++place) {
      ids.push_back(place % length / (70 + 30 * (place / length)));
    }
    return add(name,
               Tensor::fromHost(Device::preferred(), DataType::Int32, {sizes.batch, length}, ids));
  }

  AttentionOptions variant(const std::string& name) {
    AttentionOptions options = {.causal = name != "plain"};
    if (name == "window") {
      options.mask = [](const ScorePosition& p) { return p.query - p.key < 40; };
    } else if (name == "alibi") {
      const TensorView slopes = abs(random("slopes", {sizes.heads})) * 0.05;
      options.score = [=](const TensorView& score, const ScorePosition& p) {
        return score + indexSelect(slopes, 0, p.head) * (p.key - p.query);
      };
    } else if (name == "softcap") {
      options.score = [](const TensorView& score, const ScorePosition&) {
        return 2 * tanh(score / 2);
      };
    } else if (name == "documents") {
      const TensorView ofQuery = broadcast(documents("queryIds", sizes.queries), {1, 3});
      const TensorView ofKey = broadcast(documents("keyIds", sizes.keys), {1, 2});
      options.mask = [=](const ScorePosition&) { return ofQuery == ofKey; };
    }
    return options;
  }

  void forward(const AttentionOptions& options = {}) {
    const AttentionResult result = attentionWithLogSumExp(q, k, v, options);
    fusion.output(result.output);
    fusion.output(result.logSumExp);
  }

  void backward(const AttentionOptions& options = {}) {
    const TensorView gradient =
        random("gradient", {sizes.batch, sizes.heads, sizes.queries, sizes.valueDepth}, q.dtype());
    const AttentionGradients gradients =
        attentionBackward(gradient, q, k, v, attentionWithLogSumExp(q, k, v, options), options);
    for (const TensorView& tensor : {gradients.q, gradients.k, gradients.v}) fusion.output(tensor);
  }

  AttentionSizes sizes;
  TensorView q, k, v;
};

/// While one lives with `portable` set, attention uses mma.sync, which is its last candidate.
class Instructions {
 public:
  explicit Instructions(bool portable) {
    if (portable) trial_.emplace(1000);
  }

 private:
  std::optional<detail::Trial> trial_;
};

/// The outputs' values in Float64, with no kernel.
inline std::vector<std::vector<double>> exactOutputs(const Fusion& fusion,
                                                     const std::vector<Tensor>& inputs) {
  std::vector<detail::HostArgument> arguments;
  for (const Tensor& input : inputs) {
    detail::HostArgument& argument = arguments.emplace_back();
    argument.sizes = input.sizes();
    if (isFloating(input.dtype())) {
      for (const double value : input.toHost<double>()) argument.values.emplace_back(value);
    } else {
      for (const auto value : input.toHost<std::int64_t>()) argument.values.emplace_back(value);
    }
  }
  std::vector<std::vector<double>> outputs;
  for (const detail::Expected& output :
       detail::evaluateReference(detail::Access::graph(fusion), arguments).outputs) {
    std::vector<double>& values =
        outputs.emplace_back(output.integers.begin(), output.integers.end());
    for (const detail::Estimate& estimate : output.reals) values.push_back(estimate.value);
  }
  return outputs;
}

}  // namespace sinter::test
