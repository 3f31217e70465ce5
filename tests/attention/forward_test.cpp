#include <cmath>
#include <limits>

#include "attention/cases.hpp"

namespace sinter::test::attention_forward {

using harness::HasKernelCount;

TEST_CASE("each variant of attention matches the reference", "[attention]") {
  const std::string name = GENERATE("plain", "causal", "window", "alibi", "softcap", "documents");
  CAPTURE(name);
  AttentionCase c({2, 2, 1, 150, 270, 16});
  c.forward(c.variant(name));
  CHECK_THAT(c.plan(), HasKernelCount(name == "documents" ? 3 : 1));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("attention is right at ragged lengths, with either instructions", "[attention]") {
  const bool portable = GENERATE(false, true);
  const Instructions instructions(portable);
  Fusion fusion;
  const Shape shape = {1, 2, dynamic, 8};
  const TensorView q = fusion.input("q", f16, shape);
  const TensorView k = fusion.input("k", f16, shape);
  const AttentionResult result =
      attentionWithLogSumExp(q, k, fusion.input("v", f16, shape), {.causal = true});
  fusion.output(result.output);
  fusion.output(result.logSumExp);
  const Executable executable = compile(fusion, Device::preferred());
  for (const auto& [queries, keys] :
       {std::pair(1, 1), {63, 63}, {65, 65}, {130, 65}, {3, 4097}, {4097, 3}, {0, 5}, {5, 0}}) {
    CAPTURE(portable, queries, keys);
    const auto random = [](int length, int seed) {
      return Tensor::randn(Device::preferred(), f16, {1, 2, length, 8}, seed);
    };
    const harness::Report report = harness::validate(
        fusion, {random(queries, 1), random(keys, 2), random(keys, 3)}, executable);
    CAPTURE(report);
    CHECK(report.ok);
  }
}

TEST_CASE("attention is right at every kind of depth", "[attention]") {
  const auto [depth, valueDepth, portable] = GENERATE(table<int, int, bool>(
      {{64, 64, false}, {128, 128, false}, {256, 256, false}, {192, 84, false}, {21, 131, true}}));
  CAPTURE(depth, valueDepth, portable);
  const Instructions instructions(portable);
  AttentionCase c({1, 2, 2, 66, 140, depth, valueDepth});
  c.forward();
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("every candidate of attention is right", "[attention][.]") {
  AttentionCase c(
      GENERATE(AttentionSizes{1, 4, 2, 200, 400, 32}, AttentionSizes{1, 4, 1, 2, 900, 32}));
  c.forward(c.variant("alibi"));
  for (int place = 0, count = 1; place < count; ++place) {
    const detail::Trial trial(place);
    CAPTURE(c.plan());
    CHECK_THAT(c.fusion, c.matchesReference());
    count = trial.listed();
  }
}

TEST_CASE("a query that sees no key gives zeros", "[attention]") {
  const DataType type = GENERATE(bf16, f32);
  AttentionCase c({1, 2, 2, 200, 70, 8}, type);
  // Whole tiles are hidden by the mask, and single rows by the mask and by the scores.
  c.forward({.score =
                 [](const TensorView& score, const ScorePosition& p) {
                   return where(p.query == 5, -std::numeric_limits<double>::infinity(), score);
                 },
             .mask = [](const ScorePosition& p) { return (p.query != 3) & (p.query < 128); }});
  const std::vector<Tensor> outputs = c.run();
  const std::vector<float> output = outputs[0].toHost<float>();
  const std::vector<float> logSums = outputs[1].toHost<float>();
  for (const int row : {3, 5, 128, 199}) {
    CHECK(std::vector(&output[row * 8], &output[row * 8 + 8]) == std::vector<float>(8, 0));
    CHECK(logSums[row] == -std::numeric_limits<float>::infinity());
  }
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a score that ends in a product may be huge", "[attention]") {
  const Device device = Device::preferred();
  FusionCase c;
  const TensorView q = c.random("q", {1, 1, 3, 8}, bf16);
  const TensorView v = c.add("v", Tensor::fromHost(device, bf16, {1, 1, 4, 1}, {1, 2, 3, 6}));
  c.fusion.output(attention(q, c.random("k", {1, 1, 4, 8}, bf16), v,
                            {.score = [](const TensorView& score, const ScorePosition&) {
                              return (score - 1e30) * 0.3;
                            }}));
  CHECK(c.run()[0].toHost<double>() == std::vector<double>(3, 3));
}

TEST_CASE("hidden keys, and keys past the end, weigh exactly nothing", "[attention]") {
  const Instructions instructions(GENERATE(false, true));
  constexpr int keys = 300, depth = 64;
  const Device device = Device::preferred();
  std::vector<int> values;
  for (int key = 0; key < keys; ++key) values.insert(values.end(), depth, key + 1);
  FusionCase c;
  const TensorView q = c.add("q", Tensor::zeros(device, f16, {1, 1, 3, depth}));
  const TensorView k = c.add("k", Tensor::zeros(device, f16, {1, 1, keys, depth}));
  const TensorView v = c.add("v", Tensor::fromHost(device, f16, {1, 1, keys, depth}, values));
  c.fusion.output(attention(q, k, v, {.mask = [](const ScorePosition& p) {
                              return (p.query == 0) | ((p.query == 2) & (p.key >= keys - 2));
                            }}));
  const std::vector<double> output = c.run()[0].toHost<double>();
  REQUIRE(std::ssize(output) == 3 * depth);
  for (int column = 0; column < depth; ++column) {
    CHECK(std::abs(output[column] - 150.5) <= 0.25);
    CHECK(output[depth + column] == 0);
    CHECK(std::abs(output[2 * depth + column] - 299.5) <= 0.25);
  }
}

TEST_CASE("attention reads a bias, a whole mask and a scale of any sign", "[attention]") {
  AttentionCase c({2, 2, 2, 70, 130, 8});
  const TensorView bias = c.random("bias", {1, 2, 70, 130}, bf16);
  TensorView shown = c.random("shown", {2, 1, 70, 130}, DataType::Bool);
  c.forward({.score = [&](const TensorView& score, const ScorePosition&) { return score + bias; },
             .mask = [&](const ScorePosition&) { return shown; },
             .scale = -0.3});
  CHECK_THAT(c.fusion, c.matchesReference());

  AttentionCase scaled({1, 1, 1, 5, 9, 8});
  scaled.forward({.scale = scaled.fusion.scalarInput("scale", f32)});
  scaled.arguments.emplace_back(-0.5);
  CHECK_THAT(scaled.fusion, scaled.matchesReference());
}

TEST_CASE("a dynamic extent of a bias may meet a constant 1 of the scores", "[attention]") {
  FusionCase c;
  const TensorView x = reshape(c.random("x", {5, 8}, bf16), {1, 1, 5, 8});
  const TensorView bias = c.random("bias", {1, 1, 1, 5});
  c.fusion.output(attention(x, x, x, {.score = [&](const TensorView& score, const ScorePosition&) {
                              return score + bias;
                            }}));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("functions look tables up by positions and by data", "[attention]") {
  // The expected values come from the plain form, which does not rewrite look-ups.
  const auto define = [](AttentionCase& c) {
    const TensorView relative = c.random("relative", {2 * 70 + 20 - 2});
    const TensorView buckets = c.random("buckets", {2, 4});
    const TensorView limits = c.indices("limits", {20, 7});
    c.forward(
        {.score =
             [&](const TensorView& score, const ScorePosition& p) {
               const TensorView bucket = p.head * 4 + clamp(p.key - p.query, 0, 3);
               return score + indexSelect(relative, 0, 2 * p.query - p.key + c.k.size(2) - 1) +
                      indexSelect(reshape(buckets, {-1}), 0, bucket);
             },
         .mask = [&](const ScorePosition& p) { return p.key < indexSelect(limits, 0, p.batch); }});
  };
  AttentionCase fused({2, 2, 1, 70, 20, 8});
  AttentionCase plain(fused.sizes, f64);
  define(fused);
  define(plain);
  CHECK_THAT(fused.fusion, fused.matchesReference());
  std::vector<Tensor> inputs;
  for (const Argument& argument : fused.arguments) inputs.push_back(*argument.tensor());
  const std::vector<double> found = exactOutputs(fused.fusion, inputs)[0];
  const std::vector<double> wanted = exactOutputs(plain.fusion, inputs)[0];
  CHECK(std::ranges::equal(found, wanted,
                           [](double a, double b) { return std::fabs(a - b) < 1e-6; }));
}

TEST_CASE("views of one packed tensor go in, and an epilogue goes into a cat", "[attention]") {
  FusionCase c;
  const TensorView packed = c.random("qkv", {2, 70, 3, 2, 16}, bf16);
  const auto part = [&](int place) {
    return permute(squeeze(slice(packed, 2, place, place + 1), 2), {0, 2, 1, 3});
  };
  const TensorView gate = c.random("gate", {2, 2, 70, 16}, bf16);
  const TensorView gated = attention(part(0), part(1), part(2), {.causal = true}) * sigmoid(gate);
  c.fusion.output(cat({gated, attention(part(1), part(0), part(2))}, 3));
  CHECK_THAT(c.plan(), HasKernelCount(2));
  CHECK(c.plan().intermediateBytes == 0);
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("inputs that tile copies cannot read are packed first", "[attention]") {
  FusionCase c;
  const TensorView q = c.add("q", strided({1, 2, 9, 16}, {0, 150, 16, 1}, 3, bf16));
  const TensorView k = c.add("k", strided({1, 2, 20, 16}, {0, 320, 1, 20}, 0, bf16));
  const TensorView v = c.add("v", strided({1, 2, 20, 16}, {0, 0, 16, 1}, 0, bf16));
  c.fusion.output(attention(q, k * 2, v));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("decoding reads the valid length on the device, and nothing past it", "[attention]") {
  const bool portable = GENERATE(false, true);
  const Instructions instructions(portable);
  const Device device = Device::preferred();
  constexpr int capacity = 1100;
  constexpr int depth = 8;
  Fusion fusion;
  const TensorView q = fusion.input("q", bf16, {1, 6, 3, depth});
  const TensorView cache = fusion.input("cache", bf16, {1, 2, capacity, depth});
  const TensorView length = fusion.input("length", DataType::Int32, {});
  fusion.output(attention(q, cache, cache, {.mask = [&](const ScorePosition& p) {
                            return p.key <= p.query + (length - 3);
                          }}));
  const Executable executable = compile(fusion, device);
  const Tensor queries = Tensor::randn(device, bf16, {1, 6, 3, depth}, 1);
  const Tensor whole = Tensor::randn(device, bf16, {1, 2, capacity, depth}, 2);
  for (const int valid : {0, 2, 130, 1100}) {
    CAPTURE(portable, valid);
    const Tensor count = Tensor::fromHost(device, DataType::Int32, {}, std::vector{valid});
    CHECK(harness::validate(fusion, {queries, whole, count}, executable).ok);
    std::vector<float> values = whole.toHost<float>();
    for (std::size_t place = 0; place < values.size(); ++place) {
      if (static_cast<int>(place / depth % capacity) >= valid) values[place] = std::nanf("");
    }
    const Tensor unfilled = Tensor::fromHost(device, bf16, whole.sizes(), values);
    CHECK(executable({queries, unfilled, count})[0].toHost<float>() ==
          executable({queries, whole, count})[0].toHost<float>());
  }
  CHECK(executable.statistics().variants == 1);
}

TEST_CASE("hidden blocks are not read", "[attention]") {
  AttentionCase c({1, 2, 2, 130, 400, 8});
  const TensorView unused =
      c.add("unused", Tensor::empty(Device::preferred(), bf16, {1, 2, 400, 8}));
  // The emulator reports a read of memory that was never written.
  c.fusion.output(attention(
      c.q, unused, unused, {.mask = [](const ScorePosition& p) { return p.key > p.query + 400; }}));
  CHECK(c.run()[0].toHost<float>() == std::vector<float>(2 * 130 * 8, 0));
}

TEST_CASE("wide types are decomposed", "[attention]") {
  const DataType type = GENERATE(f32, f64);
  AttentionCase c({2, 4, 2, 9, 33, 5, 7}, type);
  c.forward(c.variant("alibi"));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("attention is one kernel, in memory that is linear in the length", "[attention]") {
  const auto planOf = [](std::int64_t length, bool documents) {
    FusionCase c;
    const TensorView x = c.declare("x", {bf16, {4, 32, length, 128}});
    const TensorView ids = c.declare("ids", {DataType::Int32, {4, length}});
    c.fusion.output(attention(x, x, x, {.causal = true, .mask = [&](const ScorePosition& p) {
                                          return documents ? broadcast(ids, {1, 3}) ==
                                                                 broadcast(ids, {1, 2})
                                                           : p.query - p.key < 1024;
                                        }}));
    return c.plan();
  };
  CHECK_THAT(planOf(40960, false), HasKernelCount(1));
  CHECK(planOf(40960, false).intermediateBytes == 0);
  CHECK(planOf(40960, false).kernels[0].workBytes < 1024);
  CHECK(planOf(40960, true).intermediateBytes <= 10 * planOf(4096, true).intermediateBytes);
}

TEST_CASE("attention compiles for both architectures", "[attention]") {
  AttentionCase c({1, 4, 2, 1, 2000, 64});
  c.forward(c.variant("softcap"));
  const harness::Report report = harness::compilesWithNvrtc(c.fusion, c.specs);
  CAPTURE(report);
  CHECK(report.ok);
}

}  // namespace sinter::test::attention_forward
