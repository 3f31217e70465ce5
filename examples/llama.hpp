// A model of the Llama architecture as one fusion, which reads some tokens and appends the next.
#pragma once

#include <cmath>
#include <cstdint>
#include <sinter/sinter.hpp>
#include <string>
#include <vector>

namespace llama {

using namespace sinter;

struct Config {
  std::int64_t layers, width, hidden, heads, keyHeads, depth, vocabulary;
  std::int64_t capacity;  // in tokens: the prompt and all that follow it
  double epsilon = 1e-5;
  bool isTied = false;  // whether the embedding table also gives the logits
  DataType type = DataType::BFloat16;
};

/// The rotary embedding's angle for each step in position, for each pair along a head's depth.
inline std::vector<double> rotaryFrequencies(std::int64_t depth, double base) {
  std::vector<double> frequencies;
  for (std::int64_t pair = 0; pair < depth / 2; ++pair) {
    frequencies.push_back(std::pow(base, -2.0 * static_cast<double>(pair) / depth));
  }
  return frequencies;
}

/// Turns each pair (x[i], x[i + depth / 2]) of [tokens, heads, depth] by its angle.
inline TensorView rotate(const TensorView& x, const TensorView& angles) {
  const TensorView pairs = reshape(x, {x.size(0), x.size(1), 2, -1});
  const TensorView turn = broadcast(angles, {1, 2});
  const TensorView sign = 2 * iotaLike(pairs, 2) - 1;
  const TensorView turned = pairs * cos(turn) + flip(pairs, 2) * sign * sin(turn);
  return cast(reshape(turned, x.sizes()), x.dtype());
}

/// From [tokens, heads, depth] to attention's [1, heads, tokens, depth].
inline TensorView byHead(const TensorView& x) { return unsqueeze(transpose(x, 0, 1), 0); }

/// A step over `count` tokens. Its output is the logits of the token after them.
///
/// All of its state is in its inputs, so one CUDA graph serves every step: `text` has the tokens,
/// `position` counts those that the caches hold, and the step appends the likeliest next one.
/// Weights have the names of the transformers library, but `qkv_proj` is three of them stacked.
class Step {
 public:
  Step(const Config& config, std::int64_t count) : config_(config) {
    const TensorView text = fusion.input("text", DataType::Int64, {config.capacity});
    const TensorView position = fusion.input("position", DataType::Int64, {1});
    const TensorView frequencies =
        fusion.input("frequencies", DataType::Float32, {config.depth / 2});
    position_ = position;
    positions_ = position + iota(fusion, count);
    angles_ = broadcast(cast(positions_, DataType::Float32), {1}) * frequencies;

    const TensorView table = weight("model.embed_tokens", {config.vocabulary, config.width});
    TensorView x = indexSelect(table, 0, indexSelect(text, 0, positions_));
    for (std::int64_t layer = 0; layer < config.layers; ++layer) {
      const std::string prefix = "model.layers." + std::to_string(layer) + ".";
      x = cast(x + attend(normalize(x, prefix + "input_layernorm"), prefix), config.type);
      x = cast(x + feedForward(normalize(x, prefix + "post_attention_layernorm"), prefix),
               config.type);
    }
    const TensorView last = normalize(slice(x, 0, count - 1, count), "model.norm");
    const TensorView head =
        config.isTied ? table : weight("lm_head", {config.vocabulary, config.width});
    const TensorView logits = linear(last, head, {.resultType = DataType::Float32});
    fusion.output(logits.setName("logits"));
    fusion.update(text, indexCopy(text, 0, position + count, argmax(logits, 1)));
    fusion.update(position, position + count);
  }

  struct Held {
    std::string name;
    Shape sizes;
    bool isCache;
  };

  Fusion fusion;
  std::vector<Held> tensors;  // the inputs after `text`, `position` and `frequencies`

 private:
  TensorView input(const Held& held) {
    tensors.push_back(held);
    return fusion.input(held.name, config_.type, held.sizes);
  }

  TensorView weight(const std::string& name, const Shape& sizes) {
    return input({name + ".weight", sizes, false});
  }

  TensorView normalize(const TensorView& x, const std::string& name) {
    return cast(rmsNorm(x, weight(name, {config_.width}), config_.epsilon), config_.type);
  }

  /// Writes [tokens, key heads, depth] into a cache, and gives the whole of that.
  TensorView remember(const std::string& name, const TensorView& rows) {
    const TensorView cache =
        input({name, {1, config_.keyHeads, config_.capacity, config_.depth}, true});
    const TensorView filled = indexCopy(cache, 2, positions_, byHead(rows));
    fusion.update(cache, filled);
    return filled;
  }

  TensorView attend(const TensorView& x, const std::string& prefix) {
    const std::int64_t heads = config_.heads;
    const std::int64_t keysEnd = heads + config_.keyHeads;
    const std::int64_t valuesEnd = keysEnd + config_.keyHeads;
    const TensorView stacked =
        weight(prefix + "self_attn.qkv_proj", {valuesEnd * config_.depth, config_.width});
    const TensorView qkv =
        reshape(cast(linear(x, stacked), config_.type), {-1, valuesEnd, config_.depth});
    const TensorView queries = byHead(rotate(slice(qkv, 1, 0, heads), angles_));
    const TensorView keys =
        remember(prefix + "key_cache", rotate(slice(qkv, 1, heads, keysEnd), angles_));
    const TensorView values = remember(prefix + "value_cache", slice(qkv, 1, keysEnd, valuesEnd));
    const auto isPast = [&](const ScorePosition& p) { return p.key <= p.query + position_; };
    const TensorView mixed = attention(queries, keys, values, {.mask = isPast});
    return linear(reshape(transpose(mixed, 1, 2), {-1, heads * config_.depth}),
                  weight(prefix + "self_attn.o_proj", {config_.width, heads * config_.depth}));
  }

  TensorView feedForward(const TensorView& x, const std::string& prefix) {
    const TensorView gate = weight(prefix + "mlp.gate_proj", {config_.hidden, config_.width});
    const TensorView up = weight(prefix + "mlp.up_proj", {config_.hidden, config_.width});
    const TensorView down = weight(prefix + "mlp.down_proj", {config_.width, config_.hidden});
    return linear(silu(linear(x, gate)) * linear(x, up), down);
  }

  Config config_;
  TensorView position_, positions_, angles_;
};

}  // namespace llama
