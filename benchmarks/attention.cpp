// The sinter side of attention. attention.py has the PyTorch side.
#include "builder.hpp"

namespace benchmarks {
namespace {

using namespace sinter;

enum class Variant { Causal, Window, Alibi, Softcap, Documents };

constexpr double cap = 50;

/// The sizes are the batch, the heads, the length and the depth. The window is a quarter of the
/// length, and a document about a sixth.
AttentionOptions optionsOf(Builder& w, Variant variant) {
  const std::int64_t heads = w.sizes[1];
  const std::int64_t length = w.sizes[2];
  AttentionOptions options = {.causal = true};
  if (variant == Variant::Window) {
    options.mask = [=](const ScorePosition& p) { return p.query - p.key < length / 4; };
  } else if (variant == Variant::Alibi) {
    options.score = [=](const TensorView& score, const ScorePosition& p) {
      return score + exp2((p.head + 1) * (-8.0 / heads)) * (p.key - p.query);
    };
  } else if (variant == Variant::Softcap) {
    options.score = [](const TensorView& score, const ScorePosition&) {
      return cap * tanh(score / cap);
    };
  } else if (variant == Variant::Documents) {
    const TensorView ids = w.input("ids", {w.sizes[0], length}, DataType::Int64);
    options.mask = [=](const ScorePosition&) {
      return broadcast(ids, {1, 3}) == broadcast(ids, {1, 2});
    };
  }
  return options;
}

/// Of the visible scores' two products, in the forward pass.
double flopsOf(const Shape& sizes, Variant variant) {
  const double share = variant == Variant::Window      ? 7.0 / 32
                       : variant == Variant::Documents ? 1.0 / 12
                                                       : 0.5;
  return 4 * share * static_cast<double>(sizes[0] * sizes[1] * sizes[2] * sizes[2] * sizes[3]);
}

template <Variant Which>
void forward(Builder& w) {
  const TensorView q = w.input("q");
  const TensorView k = w.input("k");
  const TensorView v = w.input("v");
  w.output("y", attention(q, k, v, optionsOf(w, Which)));
  w.workload.flops = flopsOf(w.sizes, Which);
}

template <Variant Which>
void backward(Builder& w) {
  const TensorView q = w.input("q");
  const TensorView k = w.input("k");
  const TensorView v = w.input("v");
  const TensorView gradient = w.input("gradient");
  const TensorView output = w.input("output");
  const TensorView logSumExp =
      w.input("log_sum_exp", {w.sizes[0], w.sizes[1], w.sizes[2]}, DataType::Float32);
  const AttentionGradients gradients =
      attentionBackward(gradient, q, k, v, {output, logSumExp}, optionsOf(w, Which));
  w.output("dq", gradients.q);
  w.output("dk", gradients.k);
  w.output("dv", gradients.v);
  w.workload.flops = 2.5 * flopsOf(w.sizes, Which);
}

/// The sizes are the batch, the query heads, the key heads, the cache's length and the depth.
void decode(Builder& w) {
  const Shape cache = {w.sizes[0], w.sizes[2], w.sizes[3], w.sizes[4]};
  const TensorView q = w.input("q", {w.sizes[0], w.sizes[1], 1, w.sizes[4]});
  const TensorView k = w.input("k", cache);
  const TensorView v = w.input("v", cache);
  const TensorView lengths = w.input("lengths", {w.sizes[0]}, DataType::Int64);
  w.output("y", attention(q, k, v, {.mask = [&](const ScorePosition& p) {
                            return p.key < indexSelect(lengths, 0, p.batch);
                          }}));
  w.workload.flops = 4 * static_cast<double>(w.sizes[0] * w.sizes[1] * w.sizes[3] * w.sizes[4]);
}

}  // namespace

Kinds attentionKinds() {
  using enum Variant;
  return {
      {"attention_causal", {4, forward<Causal>}},
      {"attention_window", {4, forward<Window>}},
      {"attention_alibi", {4, forward<Alibi>}},
      {"attention_softcap", {4, forward<Softcap>}},
      {"attention_documents", {4, forward<Documents>}},
      {"attention_backward", {4, backward<Causal>}},
      {"attention_backward_window", {4, backward<Window>}},
      {"attention_backward_alibi", {4, backward<Alibi>}},
      {"attention_backward_softcap", {4, backward<Softcap>}},
      {"attention_backward_documents", {4, backward<Documents>}},
      {"attention_decode", {5, decode}},
  };
}

}  // namespace benchmarks
