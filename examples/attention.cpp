// Five variants of attention, each a few lines and one kernel, with their gradients.
#include <iostream>
#include <map>
#include <sinter/harness.hpp>

using namespace sinter;

namespace {

constexpr int heads = 2;
constexpr int length = 100;
constexpr int depth = 16;

/// `slopes` has one number for each head, and `documents` is [batch, length].
std::map<std::string, AttentionOptions> variants(TensorView slopes, TensorView documents) {
  // Positions count from 0. Against a longer cache, add its extra length to `p.query`.
  const auto window = [](const ScorePosition& p) { return p.query - p.key < 32; };
  const auto alibi = [=](TensorView score, const ScorePosition& p) {
    return score + indexSelect(slopes, 0, p.head) * (p.key - p.query);
  };
  const auto softCap = [](TensorView score, const ScorePosition&) { return 50 * tanh(score / 50); };
  // A tensor with the right axes needs no positions: [batch, 1, queries, 1], [batch, 1, 1, keys].
  const auto sameDocument = [=](const ScorePosition&) {
    return broadcast(documents, {1, 3}) == broadcast(documents, {1, 2});
  };
  return {{"causal", {.causal = true}},
          {"sliding window", {.causal = true, .mask = window}},
          {"ALiBi", {.causal = true, .score = alibi}},
          {"soft-capping", {.causal = true, .score = softCap}},
          {"packed documents", {.causal = true, .mask = sameDocument}}};
}

}  // namespace

int main() {
  Fusion fusion;
  const Shape sizes = {dynamic, heads, dynamic, depth};
  const TensorView q = fusion.input("q", DataType::BFloat16, sizes);
  const TensorView k = fusion.input("k", DataType::BFloat16, sizes);
  const TensorView v = fusion.input("v", DataType::BFloat16, sizes);
  const TensorView gradient = fusion.input("gradient", DataType::BFloat16, sizes);
  const TensorView slopes = fusion.input("slopes", DataType::Float32, {heads});
  const TensorView documents = fusion.input("documents", DataType::Int32, {dynamic, dynamic});

  const std::map<std::string, AttentionOptions> all = variants(slopes, documents);
  for (const auto& [name, options] : all) fusion.output(attention(q, k, v, options).setName(name));

  // sinter derives the slope of the score function.
  const AttentionOptions& capped = all.at("soft-capping");
  const AttentionResult saved = attentionWithLogSumExp(q, k, v, capped);
  const AttentionGradients gradients = attentionBackward(gradient, q, k, v, saved, capped);
  for (const TensorView& tensor : {gradients.q, gradients.k, gradients.v}) fusion.output(tensor);

  const Device device = Device::preferred();
  std::vector<Argument> arguments;
  for (int seed = 0; seed < 4; ++seed) {
    arguments.emplace_back(
        Tensor::randn(device, DataType::BFloat16, {1, heads, length, depth}, seed));
  }
  std::vector<int> ids(length);
  for (int place = 0; place < length; ++place) ids[place] = place / 35;
  arguments.emplace_back(Tensor::fromHost(device, DataType::Float32, {heads}, {0.0625, 0.0039}));
  arguments.emplace_back(Tensor::fromHost(device, DataType::Int32, {1, length}, ids));

  const harness::Report report = harness::validate(fusion, arguments, device);
  std::cout << "on " << device.name() << ": " << report << "\n";
  return report ? 0 : 1;
}
