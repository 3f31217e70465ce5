#include <algorithm>
#include <cmath>

#include "attention/cases.hpp"

namespace sinter::test::attention_backward {

TEST_CASE("the gradients of each variant match the reference", "[attention]") {
  const auto [name, portable] = GENERATE(table<std::string, bool>({{"plain", true},
                                                                   {"window", false},
                                                                   {"softcap", false},
                                                                   {"documents", false},
                                                                   {"alibi", true}}));
  CAPTURE(name, portable);
  const Instructions instructions(portable);
  AttentionCase c({2, 2, 1, 135, 150, 8}, portable ? f16 : bf16);
  c.backward(c.variant(name));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("gradients are right at every kind of size", "[attention]") {
  const AttentionSizes sizes =
      GENERATE(AttentionSizes{1, 2, 2, 70, 66, 128}, AttentionSizes{1, 1, 1, 65, 20, 256, 148},
               AttentionSizes{1, 2, 1, 1, 63, 12}, AttentionSizes{1, 1, 1, 0, 5, 8},
               AttentionSizes{1, 1, 1, 5, 0, 8}, AttentionSizes{1, 1, 1, 70, 3, 8, 3});
  CAPTURE(sizes.queries, sizes.keys, sizes.depth);
  AttentionCase c(sizes);
  c.backward({.causal = true});
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("the gradients take two kernels, for any views and any that are wanted", "[attention]") {
  const bool wantsQueries = GENERATE(true, false);
  CAPTURE(wantsQueries);
  AttentionCase c({1, 2, 1, 20, 30, 8, 40});
  const TensorView gradient = c.random("gradient", {1, 2, 20, 40}, bf16);
  const TensorView output = c.add("output", strided({1, 2, 20, 40}, {0, 801, 1, 20}, 3, bf16));
  const TensorView logSumExp = c.random("logSumExp", {1, 2, 20});
  const AttentionGradients gradients =
      attentionBackward(gradient, c.q, c.k, c.v, {output, logSumExp}, {.causal = true});
  if (wantsQueries) c.fusion.output(gradients.q);
  c.fusion.output(gradients.k);
  CHECK_THAT(c.plan(), harness::HasKernelCount(2));
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("a score function that is flat before an infinite slope has finite gradients",
          "[attention]") {
  AttentionCase c({1, 1, 1, 9, 12, 8});
  c.backward(
      {.score = [](const TensorView& score, const ScorePosition&) { return sqrt(relu(score)); }});
  for (const Tensor& gradient : c.run()) {
    CHECK(std::ranges::all_of(gradient.toHost<float>(), [](float x) { return std::isfinite(x); }));
  }
}

TEST_CASE("random numbers must be drawn outside the functions", "[attention]") {
  const auto draw = [](AttentionCase& c) { return uniform(c.fusion, {9, 12}, f32, 7); };
  for (const DataType type : {bf16, f32}) {
    AttentionCase c({1, 1, 1, 9, 12, 8}, type);
    const auto refusal = [&](const AttentionOptions& options) {
      return messageOf<DefinitionError>([&] { c.backward(options); });
    };
    const auto noisy = [&](const TensorView& x, const ScorePosition&) { return x + draw(c); };
    const auto dropping = [&](const ScorePosition&) { return draw(c) > 0.5; };
    CHECK_THAT(refusal({.score = noisy}), has("draws random numbers"));
    CHECK_THAT(refusal({.mask = dropping}), has("draws random numbers"));
  }
  AttentionCase c({1, 1, 1, 9, 12, 8});
  TensorView kept = draw(c) > 0.5;
  c.backward({.mask = [&](const ScorePosition&) { return kept; }});
  CHECK_THAT(c.fusion, c.matchesReference());
}

TEST_CASE("every candidate of the gradients is right", "[attention][.]") {
  AttentionCase c({1, 4, 2, 200, 300, 32});
  c.backward(c.variant("softcap"));
  for (int place = 0, count = 1; place < count; ++place) {
    const detail::Trial trial(place);
    CAPTURE(c.plan());
    CHECK_THAT(c.fusion, c.matchesReference());
    count = trial.listed();
  }
}

TEST_CASE("gradients in Float32 match the reference", "[attention]") {
  AttentionCase c({1, 4, 2, 12, 9, 5, 3}, f32);
  c.backward(c.variant("softcap"));
  CHECK_THAT(c.fusion, c.matchesReference());
}

// The reference of the fused form and the plain form state the gradients independently. Both must
// agree with differences of the output.
TEST_CASE("gradients are the derivatives of the output", "[attention]") {
  const DataType type = GENERATE(bf16, f64);
  const AttentionOptions options = {
      .causal = true, .score = [](const TensorView& score, const ScorePosition& p) {
        return 3 * tanh(score * (p.head + 1) / 3) + 0.1 * (p.key - p.query);
      }};
  const std::vector<Shape> shapes = {{1, 4, 6, 3}, {1, 2, 5, 3}, {1, 2, 5, 2}, {1, 4, 6, 2}};
  const auto declare = [&](Fusion& fusion, DataType dtype) {
    std::vector<TensorView> x;
    for (const Shape& shape : shapes) x.push_back(fusion.input("", dtype, shape));
    return x;
  };
  std::vector<Tensor> inputs;
  for (const Shape& shape : shapes) {
    inputs.push_back(Tensor::randn(Device::preferred(), bf16, shape, inputs.size()));
  }

  Fusion backward;
  const std::vector<TensorView> x = declare(backward, type);
  const AttentionGradients gradients = attentionBackward(
      x[3], x[0], x[1], x[2], attentionWithLogSumExp(x[0], x[1], x[2], options), options);
  for (const TensorView& tensor : {gradients.q, gradients.k, gradients.v}) backward.output(tensor);
  const std::vector<std::vector<double>> derived = exactOutputs(backward, inputs);

  Fusion forward;
  const std::vector<TensorView> y = declare(forward, f64);
  forward.output(sum(attention(y[0], y[1], y[2], options) * y[3]));
  for (int input = 0; input < 3; ++input) {
    for (std::size_t element = 0; element < derived[input].size(); element += 3) {
      const auto lossAt = [&](double step) {
        std::vector<double> values = inputs[input].toHost<double>();
        values[element] += step;
        std::vector<Tensor> moved = inputs;
        moved[input] = Tensor::fromHost(Device::preferred(), f64, shapes[input], values);
        return exactOutputs(forward, moved)[0][0];
      };
      CAPTURE(type, input, element);
      // The saved output is rounded to its type.
      CHECK(std::fabs((lossAt(1e-5) - lossAt(-1e-5)) / 2e-5 - derived[input][element]) <
            (type == f64 ? 1e-7 : 0.02));
    }
  }
}

}  // namespace sinter::test::attention_backward
