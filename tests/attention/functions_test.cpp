// What attention derives from the user's functions, and what it refuses.
#include <cmath>
#include <functional>
#include <limits>

#include "attention/cases.hpp"
#include "sinter/dsl/attention_functions.hpp"

namespace sinter::test::attention_functions {

using Position = const ScorePosition&;
using View = const TensorView&;

constexpr int queries = 200;
constexpr int keys = 300;
constexpr int rowBlocks = 4;
constexpr int columnBlocks = 5;

struct MaskCase {
  std::string name;
  bool exact;  // whether it must find every block that is wholly shown or hidden
  std::function<TensorView(Position, View ids)> mask;
};

TEST_CASE("blocks are classified soundly, and for common masks exactly", "[attention]") {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const auto ofQuery = [](Position p, View ids) { return indexSelect(ids, 0, p.query); };
  const auto ofKey = [](View ids) { return reshape(ids, {1, 1, 1, keys}); };
  const std::vector<MaskCase> cases = {
      {"causal", true, [](Position p, View) { return p.key <= p.query; }},
      {"band", true, [](Position p, View) { return abs(p.key - p.query) < 130; }},
      {"prefix", true, [](Position p, View) { return (p.key < 128) | ~(p.key > p.query); }},
      {"chunks", true,
       [](Position p, View) { return floorDivide(p.key, 128) == floorDivide(p.query, 128); }},
      {"periodic", true, [](Position p, View) { return remainder(p.key, 256) >= 64; }},
      {"doubled", true, [](Position p, View) { return -2 * p.query + p.key < 0; }},
      {"documents", true, [&](Position p, View ids) { return ofQuery(p, ids) == ofKey(ids); }},
      {"padding", true, [&](Position, View ids) { return ofKey(ids) != 1; }},
      {"length", true, [](Position p, View ids) { return p.key < max(ids) * 64; }},
      {"floating", true, [](Position p, View) { return sqrt(p.key * p.query) > 70; }},
      {"bits", true, [](Position p, View) { return ((p.key ^ p.query) & 128) == 0; }},
      {"chosen", false,
       [](Position p, View) { return where(p.query < 100, p.key, clamp(p.key, 90, 150)) > 140; }},
      {"either", false, [](Position p, View) { return (p.key < 150) ^ (p.query < 70); }},
      {"wrapping", false, [](Position p, View) { return p.key + (most - 100) > p.query; }},
      {"wrapping product", false, [](Position p, View) { return p.key * (most / 90) > p.query; }},
      {"narrow", false,
       [](Position p, View) { return cast(p.key, DataType::Int8) + 100 > p.query; }},
      {"negative divisor", false,
       [](Position p, View) { return floorDivide(p.key, -3) < -p.query; }},
  };
  std::vector<std::int64_t> values;
  for (int key = 0; key < keys; ++key) values.push_back(key / 140);
  for (const MaskCase& c : cases) {
    Fusion fusion;
    const TensorView ids = fusion.input("ids", DataType::Int64, {keys});
    const ScorePosition position = {{},
                                    {},
                                    broadcast(iota(fusion, queries), {0, 1, 3}),
                                    broadcast(iota(fusion, keys), {0, 1, 2})};
    const TensorView mask = expand(c.mask(position, ids), {1, 1, queries, keys});
    fusion.output(mask);
    fusion.output(detail::classifyBlocks(mask, position, {1, 1, queries, keys}, {}));
    const std::vector<std::vector<double>> outputs = exactOutputs(
        fusion, {Tensor::fromHost(Device::preferred(), DataType::Int64, {keys}, values)});
    std::vector<int> truth(rowBlocks * columnBlocks);
    for (int element = 0; element < queries * keys; ++element) {
      truth[element / keys / 64 * columnBlocks + element % keys / 64] |=
          outputs[0][element] != 0 ? 1 : 2;
    }
    for (int block = 0; block < rowBlocks * columnBlocks; ++block) {
      CAPTURE(c.name, block);
      const auto found = static_cast<int>(outputs[1][block]);
      CHECK((c.exact ? found : found & truth[block]) == truth[block]);
    }
  }
}

TEST_CASE("each elementwise operation has the right derivative", "[attention]") {
  const std::vector<std::function<TensorView(View)>> functions = {
      [](View x) { return (x * x - x) / (x + 3) - -x; },
      [](View x) { return where(x > 0, exp(x), exp2(x)) + where(x > 1, 2, expm1(x)); },
      [](View x) { return log(x + 3) * log2(x + 4) + log1p(abs(x)); },
      [](View x) { return sqrt(x + 3) + rsqrt(x + 3) * reciprocal(x + 4); },
      [](View x) { return sin(x) * cos(2 * x) + atan2(x, x * x + 1); },
      [](View x) { return tanh(x) + erf(x) * sigmoid(x); },
      [](View x) { return relu(x) * silu(x) + gelu(x) + geluTanh(2 * x); },
      [](View x) { return pow(x + 3, x) + pow(x, 5) + pow(2, x); },
      [](View x) { return maximum(x, 0.5 * x) + minimum(x, 0.3) + clamp(x, -0.5, x * x); },
      [](View x) { return clamp(x * x, x, 1.0) + copysign(x + 0.1, x - 1); },
      [](View x) {
        return remainder(x, 0.8) + fmod(5, x + 3) + remainder(7, x + 3) + fmod(x, 0.7);
      },
      [](View x) { return lerp(x, x * x, sin(x)) + floor(x) * sign(x) * x; },
      [](View x) { return sqrt(2 * relu(x)) + pow(clamp(x, 0.0, 1.0), 0.5); },
      [](View x) { return exp(log(maximum(x, 0))) + exp(-1 / where(x > 0, x, 0)); },
      [](View x) { return geluBackward(x, fullLike(x, 0.4)) + cast(x * 3, DataType::Int32); },
  };
  const std::vector<double> points = {-1.73, -0.62, -0.21, 0.17, 0.44, 1.29};
  for (std::size_t place = 0; place < functions.size(); ++place) {
    Fusion fusion;
    const TensorView x = fusion.input("x", f64, {dynamic});
    fusion.output(detail::derivative(functions[place](x), x).value());
    fusion.output((functions[place](x + 1e-6) - functions[place](x - 1e-6)) / 2e-6);
    const std::vector<std::vector<double>> slopes =
        exactOutputs(fusion, {Tensor::fromHost(Device::preferred(), f64, {6}, points)});
    for (std::size_t point = 0; point < points.size(); ++point) {
      CAPTURE(place, point, slopes[0][point], slopes[1][point]);
      CHECK(std::fabs(slopes[0][point] - slopes[1][point]) < 1e-6);
    }
  }
}

TEST_CASE("ill-formed attention is refused with its cause", "[attention]") {
  Fusion fusion;
  const auto input = [&](const Shape& shape, DataType type = bf16) {
    return fusion.input("", type, shape);
  };
  const TensorView x = input({2, 4, 10, 8});
  const auto refusal = [&](View k, View v, const AttentionOptions& options = {}) {
    return messageOf<DefinitionError>([&] { attention(x, k, v, options); });
  };
  CHECK_THAT(refusal(input({4, 10, 8}), x), has("four axes") && has("functions_test.cpp"));
  CHECK_THAT(refusal(x, input({2, 4, 10, 8}, f16)), has("must be BFloat16"));
  CHECK_THAT(refusal(input({2, 4, 10, 9}), x), has("[2, 4, 10, 8]"));
  CHECK_THAT(refusal(x, input({2, 4, 11, 8})), has("[2, 4, 10, 8]"));
  CHECK_THAT(refusal(input({2, 3, 10, 8}), input({2, 3, 10, 8})), has("no multiple"));
  CHECK_THAT(refusal(x, x, {.mask = [](Position p) { return p.key; }}), has("return Bool"));
  CHECK_THAT(refusal(x, x, {.mask = [](Position) { return TensorView(); }}), has("null"));
  CHECK_THAT(refusal(x, x, {.mask = [&](Position) { return x > 0; }}), has("does not broadcast"));
  CHECK_THAT(refusal(x, x, {.score = [](View s, Position) { return s - max(s, {3}, true); }}),
             has("`max`") && has("elementwise"));
  CHECK_THAT(refusal(x, x, {.score = [](View s, Position) { return transpose(s, 2, 3); }}),
             has("`transpose`"));
  const auto byHead = [&](View s, Position p) { return s * indexSelect(input({3}), 0, p.head); };
  CHECK_THAT(refusal(x, x, {.score = byHead}), has("indices 0 to 3"));
  CHECK_THAT(messageOf<DefinitionError>([&] { attentionBackward(x, x, x, x, {x, x}); }),
             has("attentionBackward") && has("[2, 4, 10]"));
}

TEST_CASE("scores are refused outside their own function", "[attention]") {
  Fusion fusion;
  const TensorView x = fusion.input("x", bf16, {1, 2, 8, 8});
  TensorView kept;
  const auto keep = [&](View score, Position) { return kept = cast(score, bf16); };
  const AttentionResult first = attentionWithLogSumExp(x, x, x, {.score = keep});
  const auto refusal = [&](View q, const AttentionOptions& options) {
    return messageOf<DefinitionError>([&] { attention(q, x, x, options); });
  };
  const auto positive = [&](Position) { return kept > 0; };
  const auto foreign = has("handed to another function");
  CHECK_THAT(refusal(x, {.score = [&](View score, Position) { return score + kept; }}), foreign);
  CHECK_THAT(refusal(x, {.mask = positive}), foreign);
  CHECK_THAT(refusal(kept, {}), foreign);
  CHECK_THAT(messageOf<DefinitionError>([&] { attentionBackward(kept, x, x, x, first); }), foreign);
  CHECK_THAT(refusal(x, {.score = keep, .mask = positive}), foreign);
  CHECK_NOTHROW(attention(first.output, x, x,
                          {.score = [&](View score, Position) { return score + first.output; }}));
}

TEST_CASE("sizes that do not fit are refused at the call", "[attention]") {
  const auto planOf = [](const Shape& q, const Shape& k) {
    FusionCase c;
    const TensorView first = c.declare("q", {bf16, q});
    const TensorView second = c.declare("k", {bf16, k});
    c.fusion.output(attention(first, second, second));
    c.plan();
  };
  CHECK_THAT(messageOf<ArgumentError>([&] { planOf({1, 4, 5, 8}, {1, 3, 5, 8}); }),
             has("no multiple"));
  CHECK_THAT(messageOf<LimitError>([&] { planOf({1, 1, 5, 264}, {1, 1, 5, 264}); }),
             has("at most 256"));
  CHECK_THAT(messageOf<LimitError>([&] { planOf({1, 1, 5, 8}, {1, 1, 3000000000, 8}); }),
             has("2^30"));
}

}  // namespace sinter::test::attention_functions
