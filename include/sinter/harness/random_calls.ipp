#pragma once

#include <algorithm>

#include "sinter/dsl/attention.hpp"
#include "sinter/dsl/factories.hpp"
#include "sinter/dsl/matmul.hpp"
#include "sinter/dsl/mma.hpp"
#include "sinter/dsl/normalizations.hpp"
#include "sinter/dsl/pointwise.hpp"
#include "sinter/dsl/propagation.hpp"
#include "sinter/dsl/reductions.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/harness/random_calls.hpp"
#include "sinter/matmul/params.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/id.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {

/// Reads a step's tensors and numbers. The plural ones take all from the k-th on.
class StepArguments {
 public:
  StepArguments(Playback& playback, const harness::RandomStep& step)
      : playback_(playback), step_(step) {}

  Fusion& fusion(int /*unused*/) const { return playback_.fusion; }
  TensorView t(int k) const { return playback_.tensors.at(step_.tensors.at(k)); }
  Scalar scalar(int k) const { return playback_.scalars.at(n(k)); }
  int n(int k) const { return static_cast<int>(step_.numbers.at(k)); }
  double eighths(int k) const { return n(k) / 8.0; }
  bool flag(int k) const { return n(k) != 0; }
  DataType type(int k) const { return static_cast<DataType>(n(k)); }
  ParallelType parallel(int k) const { return static_cast<ParallelType>(n(k)); }
  SplitSide side(int k) const { return static_cast<SplitSide>(n(k)); }
  MemoryType memory(int k) const { return static_cast<MemoryType>(n(k)); }
  SwizzleType swizzle(int k) const { return static_cast<SwizzleType>(n(k)); }
  SwizzleMode swizzleMode(int k) const { return static_cast<SwizzleMode>(n(k)); }
  ComputeAtMode mode(int k) const { return static_cast<ComputeAtMode>(n(k)); }

  std::vector<TensorView> ts(int k) const;
  Axes axes(int k) const { return {step_.numbers.begin() + k, step_.numbers.end()}; }
  std::vector<std::pair<int, int>> moves(int k) const;
  std::vector<Scalar> sizes(int k) const;
  std::vector<ParallelType> parallels(int k) const;

 private:
  Playback& playback_;
  const harness::RandomStep& step_;
};

SINTER_DECL std::vector<TensorView> StepArguments::ts(int k) const {
  std::vector<TensorView> tensors;
  for (; k < length(step_.tensors); ++k) tensors.push_back(t(k));
  return tensors;
}

SINTER_DECL std::vector<std::pair<int, int>> StepArguments::moves(int k) const {
  std::vector<std::pair<int, int>> pairs;
  for (; k + 1 < length(step_.numbers); k += 2) pairs.emplace_back(n(k), n(k + 1));
  return pairs;
}

SINTER_DECL std::vector<Scalar> StepArguments::sizes(int k) const {
  std::vector<Scalar> list;
  for (const int size : axes(k)) {
    list.push_back(size >= -1 ? Scalar(size)
                              : ts(0).back().size(static_cast<int>(sizeOfAxis(size))));
  }
  return list;
}

SINTER_DECL std::vector<ParallelType> StepArguments::parallels(int k) const {
  std::vector<ParallelType> types;
  for (; k < length(step_.numbers); ++k) types.push_back(parallel(k));
  return types;
}

namespace random_calls {

// A row holds its call once, as code that is both run and printed.
// clang-format off
#define SINTER_VALUE(family, name, ...) \
  {name, RandomCall::Family::family, #__VA_ARGS__, [](const StepArguments& a) -> TensorView { return __VA_ARGS__; }, true}
#define SINTER_ACTION(family, name, ...) \
  {name, RandomCall::Family::family, #__VA_ARGS__, [](const StepArguments& a) { __VA_ARGS__; return TensorView(); }, false}
#define SINTER_UNARY(f) SINTER_VALUE(Unary, #f, f(a.t(0)))
#define SINTER_BINARY(f) SINTER_VALUE(Binary, #f, f(a.t(0), a.t(1)))
#define SINTER_INFIX(name, symbol) SINTER_VALUE(Binary, name, a.t(0) symbol a.t(1))
#define SINTER_GRADIENT(of) SINTER_VALUE(Attention, "attention's gradient " #of, attentionBackward(a.t(3), a.t(0), a.t(1), a.t(2), {a.t(4), a.t(5)}, {a.flag(0), [](const auto& s, const auto&) { return sin(s); }, [&](const auto& p) { return p.query - p.key < a.n(1); }}).of)
#define SINTER_REDUCE(f) SINTER_VALUE(Reduction, #f, f(a.t(0), a.axes(1), a.flag(0)))

SINTER_DECL std::vector<RandomCall> elementwiseCalls() {
  return {
      SINTER_VALUE(Unary, "neg", -a.t(0)),
      SINTER_UNARY(abs), SINTER_UNARY(sign), SINTER_UNARY(reciprocal), SINTER_UNARY(isnan),
      SINTER_UNARY(isinf), SINTER_UNARY(isfinite), SINTER_UNARY(logicalNot), SINTER_UNARY(bitwiseNot),
      SINTER_UNARY(floor), SINTER_UNARY(ceil), SINTER_UNARY(round), SINTER_UNARY(trunc),
      SINTER_UNARY(sqrt), SINTER_UNARY(rsqrt), SINTER_UNARY(exp), SINTER_UNARY(exp2),
      SINTER_UNARY(expm1), SINTER_UNARY(log), SINTER_UNARY(log2), SINTER_UNARY(log1p),
      SINTER_UNARY(sin), SINTER_UNARY(cos), SINTER_UNARY(tanh), SINTER_UNARY(erf),
      SINTER_UNARY(sigmoid), SINTER_UNARY(relu), SINTER_UNARY(silu), SINTER_UNARY(gelu),
      SINTER_UNARY(geluTanh), SINTER_UNARY(copy), SINTER_UNARY(contiguous),

      SINTER_INFIX("add", +), SINTER_INFIX("sub", -), SINTER_INFIX("mul", *), SINTER_INFIX("divide", /),
      SINTER_INFIX("less", <), SINTER_INFIX("lessEqual", <=), SINTER_INFIX("greater", >),
      SINTER_INFIX("greaterEqual", >=), SINTER_INFIX("equal", ==), SINTER_INFIX("notEqual", !=),
      SINTER_BINARY(floorDivide), SINTER_BINARY(remainder), SINTER_BINARY(truncDivide),
      SINTER_BINARY(fmod), SINTER_BINARY(pow), SINTER_BINARY(atan2), SINTER_BINARY(copysign),
      SINTER_BINARY(maximum), SINTER_BINARY(minimum), SINTER_BINARY(logicalAnd),
      SINTER_BINARY(logicalOr), SINTER_BINARY(logicalXor), SINTER_BINARY(bitwiseAnd),
      SINTER_BINARY(bitwiseOr), SINTER_BINARY(bitwiseXor), SINTER_BINARY(shiftLeft),
      SINTER_BINARY(shiftRight), SINTER_BINARY(geluBackward), SINTER_BINARY(geluTanhBackward),

      SINTER_VALUE(WithNumber, "addReal", a.t(0) + a.eighths(0)),
      SINTER_VALUE(WithNumber, "mulReal", a.t(0) * a.eighths(0)),
      SINTER_VALUE(WithNumber, "realOver", a.eighths(0) / a.t(0)),
      SINTER_VALUE(WithNumber, "integerMinus", a.n(0) - a.t(0)),
      SINTER_VALUE(WithNumber, "mulInteger", a.t(0) * a.n(0)),
      SINTER_VALUE(WithNumber, "modInteger", remainder(a.t(0), a.n(0))),
      SINTER_VALUE(WithNumber, "square", pow(a.t(0), 2)),
      SINTER_VALUE(WithNumber, "above", a.t(0) > a.eighths(0)),
      SINTER_VALUE(WithNumber, "clamp", clamp(a.t(0), -1, a.eighths(0))),
      SINTER_VALUE(WithNumber, "fullLike", fullLike(a.t(0), a.n(0))),

      SINTER_VALUE(Ternary, "where", where(a.t(0) > 0, a.t(1), a.t(2))),
      SINTER_VALUE(Ternary, "lerp", lerp(a.t(0), a.t(1), a.t(2))),

      SINTER_VALUE(Elementwise, "cast", cast(a.t(0), a.type(0))),
      SINTER_VALUE(Elementwise, "bitCast", bitCast(a.t(0), a.type(0))),
      SINTER_VALUE(Elementwise, "mulScalar", a.t(0) * a.scalar(0)),
      SINTER_VALUE(Elementwise, "addSize", a.t(0) + a.t(0).size(a.n(0))),
      SINTER_VALUE(Elementwise, "iotaLike", a.t(0) + iotaLike(a.t(0), a.n(0))),
      SINTER_VALUE(Elementwise, "iota", a.t(0) - iota(a.fusion(0), a.t(0).size(-1))),
      SINTER_VALUE(Elementwise, "dropout by a tensor seed", dropout(a.t(0), a.eighths(0), a.t(1))),
      SINTER_VALUE(Elementwise, "dropout", dropout(a.t(0), a.eighths(0), a.n(1))),
      SINTER_VALUE(Elementwise, "uniformLike", uniformLike(a.t(0), a.scalar(0))),
      SINTER_VALUE(Elementwise, "normalLike", normalLike(a.t(0), a.t(1))),
  };
}

SINTER_DECL std::vector<RandomCall> shapingCalls() {
  return {
      SINTER_VALUE(View, "broadcast", broadcast(a.t(0), a.axes(0))),
      SINTER_VALUE(View, "squeeze", squeeze(a.t(0), a.n(0))),
      SINTER_VALUE(View, "expand", expand(a.t(0), a.sizes(0))),
      SINTER_VALUE(View, "reshape", reshape(a.t(0), a.sizes(0))),
      SINTER_VALUE(View, "permute", permute(a.t(0), a.axes(0))),
      SINTER_VALUE(View, "flip", flip(a.t(0), a.n(0))),
      SINTER_VALUE(View, "slice", slice(a.t(0), a.n(0), a.n(1), a.n(2), a.n(3))),
      SINTER_VALUE(View, "chunk", chunk(a.t(0), a.n(0), a.n(1)).back()),
      SINTER_VALUE(View, "pad", pad(a.t(0), a.n(0), a.n(1), a.n(2), a.n(3))),
      SINTER_VALUE(View, "cat", cat(a.ts(0), a.n(0))),
      SINTER_VALUE(View, "indexSelect", indexSelect(a.t(0), a.n(0), a.t(1))),
      SINTER_VALUE(View, "gather", gather(a.t(0), a.n(0), a.t(1))),
      SINTER_VALUE(View, "indexCopy", indexCopy(a.t(0), a.n(0), a.t(1), a.t(2))),

      SINTER_REDUCE(sum), SINTER_REDUCE(prod), SINTER_REDUCE(mean), SINTER_REDUCE(max),
      SINTER_REDUCE(min), SINTER_REDUCE(any), SINTER_REDUCE(all), SINTER_REDUCE(logsumexp),
      SINTER_VALUE(Reduction, "argmax", argmax(a.t(0), a.n(1), a.flag(0))),
      SINTER_VALUE(Reduction, "argmin", argmin(a.t(0), a.n(1), a.flag(0))),
      SINTER_VALUE(Reduction, "variance", variance(a.t(0), a.axes(1), 0, a.flag(0))),
      SINTER_VALUE(Reduction, "welford", welford(a.t(0), a.axes(1)).mean),
      SINTER_VALUE(Reduction, "maxSumExp", maxSumExp(a.t(0), a.axes(1)).sum),

      SINTER_VALUE(Normalization, "softmax", softmax(a.t(0), a.n(0))),
      SINTER_VALUE(Normalization, "logSoftmax", logSoftmax(a.t(0), a.n(0))),
      SINTER_VALUE(Normalization, "softmaxBackward", softmaxBackward(a.t(0), a.t(1), a.n(0))),
      SINTER_VALUE(Normalization, "layerNorm", layerNorm(a.t(0), a.t(1), a.t(2))),
      SINTER_VALUE(Normalization, "rmsNorm", rmsNorm(a.t(0), a.t(1))),
      SINTER_VALUE(Normalization, "groupNorm", groupNorm(a.t(0), a.n(0), a.t(1), a.t(2))),
      SINTER_VALUE(Normalization, "batchNorm", batchNormTraining(a.t(0), a.t(1), a.t(2)).output),
      SINTER_VALUE(Normalization, "crossEntropy", crossEntropy(a.t(0), a.t(1))),

      SINTER_VALUE(Product, "matmul", matmul(a.t(0), a.t(1), {a.flag(0), a.type(1)})),
      SINTER_VALUE(Product, "linear", linear(a.t(0), a.t(1), MatmulOptions{a.flag(0), a.type(1)})),
      SINTER_VALUE(Product, "linear with a bias", linear(a.t(0), a.t(1), a.t(2), {a.flag(0), a.type(1)})),
      SINTER_VALUE(Product, "scaledMatmul", scaledMatmul(a.t(0), a.t(1), a.t(2), a.t(3), {a.flag(0), a.type(1)})),
      SINTER_VALUE(Product, "conv2d", conv2d(a.t(0), a.t(1), Conv2dOptions{{a.n(2), a.n(3)}, {a.n(4), a.n(5)}, {a.n(6), a.n(7)}, a.flag(0), a.type(1)})),
      SINTER_VALUE(Product, "conv2d with a bias", conv2d(a.t(0), a.t(1), a.t(2), {{a.n(2), a.n(3)}, {a.n(4), a.n(5)}, {a.n(6), a.n(7)}, a.flag(0), a.type(1)})),

      SINTER_VALUE(Attention, "attention", attention(a.t(0), a.t(1), a.t(2), {a.flag(0)})),
      SINTER_VALUE(Attention, "attention in a band", attention(a.t(0), a.t(1), a.t(2), {a.flag(0), {}, [&](const auto& p) { return abs(p.query - p.key) < a.n(1); }})),
      SINTER_VALUE(Attention, "attention with a bias and a mask", attention(a.t(0), a.t(1), a.t(2), {a.flag(0), [&](const auto& s, const auto&) { return tanh(s) + a.t(3); }, [&](const auto&) { return a.t(4) > 0; }})),
      SINTER_VALUE(Attention, "attention within documents", attention(a.t(0), a.t(1), a.t(2), {a.flag(0), {}, [&](const auto&) { return a.t(3) == a.t(4); }})),
      SINTER_VALUE(Attention, "attention's log-sum-exp", attentionWithLogSumExp(a.t(0), a.t(1), a.t(2), {a.flag(0), {}, {}, 0.125}).logSumExp),
      SINTER_GRADIENT(q), SINTER_GRADIENT(k), SINTER_GRADIENT(v),
      SINTER_ACTION(Product, "scheduleMatmul", scheduleMatmul(a.t(0), {static_cast<MatmulKernel>(a.n(0)), a.n(1), a.n(2), 0, a.n(3), a.n(4), a.n(5), a.flag(6), a.flag(7), a.n(8), a.flag(9)})),

      SINTER_ACTION(Naming, "output", a.fusion(0).output(a.t(0))),
      SINTER_ACTION(Naming, "update", a.fusion(0).update(a.t(0), a.t(1))),
      SINTER_VALUE(Naming, "producer", a.t(0).producers().at(a.n(0))),
      SINTER_VALUE(Naming, "sibling", a.t(0).siblings().at(a.n(0))),
  };
}

SINTER_DECL std::vector<RandomCall> schedulingCalls() {
  using Tree = MaxRootDomainInfoSpanningTree;
  return {
      SINTER_ACTION(Schedule, "split", a.t(0).split(a.n(0), a.n(1), a.side(2))),
      SINTER_ACTION(Schedule, "symbolic split", a.t(0).split(a.n(0), a.scalar(1), a.side(2))),
      SINTER_ACTION(Schedule, "merge", a.t(0).merge(a.n(0), a.n(1))),
      SINTER_ACTION(Schedule, "reorder", a.t(0).reorder(a.moves(0))),
      SINTER_ACTION(Schedule, "swizzle", a.t(0).swizzle(a.swizzle(0), a.n(1), a.n(2), a.swizzleMode(3))),
      SINTER_ACTION(Schedule, "parallelize", a.t(0).parallelize(a.n(0), a.parallel(1))),
      SINTER_ACTION(Schedule, "cluster", a.t(0).axis(a.n(0)).cluster()),
      SINTER_VALUE(ByHand, "mma", mma(a.t(0), a.t(1), a.axes(0))),
      SINTER_ACTION(Schedule, "scheduleMmaTile", scheduleMmaTile(a.t(0))),
      SINTER_ACTION(Schedule, "setMemoryType", a.t(0).setMemoryType(a.memory(0))),
      SINTER_ACTION(Schedule, "ragged vectors", a.t(0).setVectorMode(VectorMode::Ragged)),
      SINTER_ACTION(Schedule, "asynchronous copy", a.t(0).setCopyMode(CopyMode::Async)),
      SINTER_ACTION(Schedule, "circularBuffer", a.t(0).circularBuffer(a.n(0))),
      SINTER_VALUE(Schedule, "cacheAfter", a.t(0).cacheAfter()),
      SINTER_VALUE(Schedule, "cacheAfter for some", a.t(0).cacheAfter(a.ts(1))),
      SINTER_VALUE(Schedule, "cacheBefore", a.t(0).cacheBefore()),
      SINTER_VALUE(Schedule, "cacheFork", a.t(0).cacheFork()),
      SINTER_VALUE(Schedule, "rFactor", a.t(0).rFactor(a.axes(0))),
      SINTER_ACTION(Schedule, "recompute", recompute({a.t(0)}, a.ts(1))),
      SINTER_ACTION(Schedule, "groupReductions", groupReductions(a.ts(0))),
      SINTER_ACTION(Schedule, "propagateTransforms", propagateTransforms(a.t(0), a.n(0))),
      SINTER_ACTION(Schedule, "TransformPropagator", Tree(a.t(0)).traverse(CheckedTransformPropagator(a.t(0), a.n(0)))),
      SINTER_ACTION(Schedule, "SetSelector", Tree(a.t(0), SetSelector(a.ts(1))).traverse(CheckedTransformPropagator(a.t(0)))),
      SINTER_ACTION(Schedule, "parallelizeAllLike", parallelizeAllLike(a.t(0), {}, a.parallels(0))),
      SINTER_ACTION(Schedule, "InlinePropagator", Tree(a.t(0)).traverse(InlinePropagator(a.t(0), a.n(0), a.mode(1)))),
      SINTER_ACTION(Schedule, "computeAt", a.t(0).computeAt(a.t(1), a.n(0), a.mode(1))),
      SINTER_ACTION(Schedule, "inlineAt", a.t(0).inlineAt(a.n(0), a.flag(1))),
      SINTER_ACTION(Schedule, "inlineMost", inlineMost(a.fusion(0))),
      SINTER_ACTION(Schedule, "inlineMost of some", inlineMost(a.ts(0))),
      SINTER_ACTION(Schedule, "inlineAllAt", inlineAllAt(a.t(0), a.n(0), a.flag(1))),
      SINTER_ACTION(Schedule, "inlineSelectedAt", inlineSelectedAt(a.ts(1), a.t(0), a.n(0), a.flag(1))),
  };
}
// clang-format on

#undef SINTER_VALUE
#undef SINTER_ACTION
#undef SINTER_UNARY
#undef SINTER_BINARY
#undef SINTER_INFIX
#undef SINTER_GRADIENT
#undef SINTER_REDUCE

SINTER_DECL std::string tensorName(int name) { return concat("t", name); }

template <class Enum>
std::string enumerator(std::string_view type, std::int64_t value) {
  return concat(type, "::", toString(static_cast<Enum>(value)));
}

SINTER_DECL std::string listArgument(const harness::RandomStep& step, std::string_view kind,
                                     int k) {
  if (kind == "ts")
    return join(std::vector(step.tensors.begin() + k, step.tensors.end()), ", ", tensorName);
  std::vector<std::string> items;
  for (int place = k; place < length(step.numbers); ++place) {
    const std::int64_t number = step.numbers[place];
    if (kind == "moves") {
      items.push_back(concat("{", number, ", ", step.numbers.at(++place), "}"));
    } else if (kind == "parallels") {
      items.push_back(enumerator<ParallelType>("ParallelType", number));
    } else if (kind == "sizes" && number < -1) {
      items.push_back(concat(tensorName(step.tensors.back()), ".size(", sizeOfAxis(number), ")"));
    } else {
      items.push_back(concat(number));
    }
  }
  return join(items, ", ");
}

/// What StepArguments's member `kind` gives for `k`, as C++.
SINTER_DECL std::string argumentText(const harness::RandomStep& step, std::string_view kind,
                                     int k) {
  if (kind == "fusion") return "fusion";
  if (kind == "t") return tensorName(step.tensors.at(k));
  if (kind.ends_with('s') && kind != "eighths")
    return concat("{", listArgument(step, kind, k), "}");
  const std::int64_t number = step.numbers.at(k);
  if (kind == "scalar") return concat("s", number);
  if (kind == "eighths") {
    return concat(static_cast<double>(number) / 8, number % 8 == 0 ? ".0" : "");
  }
  if (kind == "flag") return number != 0 ? "true" : "false";
  if (kind == "type") return enumerator<DataType>("DataType", number);
  if (kind == "parallel") return enumerator<ParallelType>("ParallelType", number);
  if (kind == "memory") return enumerator<MemoryType>("MemoryType", number);
  if (kind == "swizzle") return enumerator<SwizzleType>("SwizzleType", number);
  if (kind == "side") return number == 0 ? "SplitSide::Inner" : "SplitSide::Outer";
  if (kind == "swizzleMode") return number == 0 ? "SwizzleMode::Data" : "SwizzleMode::Loop";
  if (kind != "mode") return concat(number);
  if (number == 0) return "ComputeAtMode::Standard";
  return number == 1 ? "ComputeAtMode::BestEffort" : "ComputeAtMode::MostInlined";
}

}  // namespace random_calls

SINTER_DECL const std::vector<RandomCall>& randomCalls() {
  static const std::vector<RandomCall> calls = [] {
    std::vector<RandomCall> all = random_calls::elementwiseCalls();
    for (const RandomCall& call : random_calls::shapingCalls()) all.push_back(call);
    for (const RandomCall& call : random_calls::schedulingCalls()) all.push_back(call);
    return all;
  }();
  return calls;
}

SINTER_DECL const RandomCall& randomCall(std::string_view name) {
  const auto found = std::ranges::find(randomCalls(), name, &RandomCall::name);
  if (found != randomCalls().end()) return *found;
  fail<ArgumentError>({}, concat("a random case has the unknown call `", name, "`"),
                      "use the calls that randomCase draws");
}

SINTER_DECL std::string statementOf(const harness::RandomStep& step) {
  const RandomCall& call = randomCall(step.call);
  std::string text = call.hasResult
                         ? concat("const TensorView ", random_calls::tensorName(step.result), " = ")
                         : "";
  std::string_view rest = call.text;
  if (rest.starts_with("Tree")) {
    text += "MaxRootDomainInfoSpanningTree";
    rest.remove_prefix(4);
  }
  for (auto start = rest.find("a."); start != std::string_view::npos; start = rest.find("a.")) {
    const auto open = rest.find('(', start);
    text += rest.substr(0, start);
    text += random_calls::argumentText(step, rest.substr(start + 2, open - start - 2),
                                       rest[open + 1] - '0');
    rest.remove_prefix(open + 3);
  }
  return concat(text, rest, ";");
}

SINTER_DECL Playback::Playback(const harness::RandomCase& drawn) {
  for (const harness::RandomInput& input : drawn.inputs) declare(input);
  for (const harness::RandomStep& step : drawn.steps) play(step);
}

SINTER_DECL void Playback::declare(const harness::RandomInput& input) {
  if (input.scalar) {
    scalars.emplace(input.name, fusion.scalarInput(concat("s", input.name), input.tensor.dtype));
  } else {
    tensors[input.name] =
        fusion.input(random_calls::tensorName(input.name), input.tensor.dtype, input.declared);
  }
}

SINTER_DECL void Playback::play(const harness::RandomStep& step) {
  const RandomCall& call = randomCall(step.call);
  TensorView result = call.run(StepArguments(*this, step));
  if (call.hasResult) tensors[step.result] = std::move(result);
}

}  // namespace sinter::detail
