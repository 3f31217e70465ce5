// The sinter side of the matrix products and convolutions. products.py has the PyTorch side.
#include "../examples/tiled_matmul.hpp"
#include "builder.hpp"

namespace benchmarks {
namespace {

using namespace sinter;

/// The factors of a row whose sizes are M, N and K.
class Factors {
 public:
  explicit Factors(Builder& w) : m(w.sizes[0]), n(w.sizes[1]), k(w.sizes[2]), w_(w) {}

  TensorView left(DataType type) { return w_.input("x", {m, k}, type); }
  TensorView left() { return left(w_.type); }
  /// Each call counts one product.
  TensorView right(const std::string& name, const Shape& sizes, DataType type) {
    w_.workload.flops += 2.0 * static_cast<double>(m * n * k);
    return w_.input(name, sizes, type);
  }
  TensorView weight(const std::string& name = "weight") { return right(name, {n, k}, w_.type); }

  const std::int64_t m, n, k;

 private:
  Builder& w_;
};

void plain(Builder& w, bool allowTf32) {
  Factors f(w);
  const TensorView x = f.left();
  w.output("y", linear(x, f.weight(), {.allowTf32 = allowTf32}));
}

/// As in the backward pass of `linear`: the right factor is [K, N], and the left may be [K, M].
void backward(Builder& w, bool turnsLeft) {
  Factors f(w);
  const TensorView x = turnsLeft ? transpose(w.input("x", {f.k, f.m}), 0, 1) : f.left();
  w.output("y", matmul(x, f.right("other", {f.k, f.n}, w.type)));
}

/// The tutorial's schedule, in BFloat16 whatever the row's type.
void byHand(Builder& w) {
  const Factors f(w);
  lessons::Product product(f.m, f.n, f.k);
  lessons::scheduleTiled(product);
  w.workload = {.fusion = std::move(product.fusion),
                .inputs = {{DataType::BFloat16, {f.m, f.k}}, {DataType::BFloat16, {f.k, f.n}}},
                .flops = 2.0 * static_cast<double>(f.m * f.n * f.k)};
}

void float8(Builder& w) {
  Factors f(w);
  const TensorView x = f.left(DataType::Float8E4M3);
  const TensorView weight = f.right("weight", {f.n, f.k}, DataType::Float8E4M3);
  const TensorView scale = w.input("x_scale", {}, DataType::Float32);
  w.output("y", scaledMatmul(x, transpose(weight, 0, 1), scale,
                             w.input("weight_scale", {}, DataType::Float32)));
}

void int8Weights(Builder& w) {
  Factors f(w);
  const TensorView x = f.left();
  const TensorView product = linear(x, cast(f.right("weight", {f.n, f.k}, DataType::Int8), w.type));
  w.output("y", product * w.input("scales", {f.n}));
}

/// The sizes are the batch, M, N and K.
void batched(Builder& w) {
  const TensorView a = w.input("a", {w.sizes[0], w.sizes[1], w.sizes[3]});
  const TensorView b = w.input("b", {w.sizes[0], w.sizes[2], w.sizes[3]});
  w.workload.flops = 2.0 * static_cast<double>(detail::elementCount(w.sizes));
  w.output("y", matmul(a, transpose(b, 1, 2)));
}

void linearGelu(Builder& w) {
  Factors f(w);
  const TensorView x = f.left();
  const TensorView weight = f.weight();
  w.output("y", geluTanh(linear(x, weight, w.input("bias", {f.n}))));
}

void gatedMlp(Builder& w) {
  Factors f(w);
  const TensorView x = f.left();
  const TensorView gate = silu(linear(x, f.weight("gate")));
  w.output("y", gate * linear(x, f.weight("up")));
}

void catLinear(Builder& w) {
  Factors f(w);
  const TensorView x = f.left();
  const TensorView first = relu(linear(x, f.weight("first")));
  w.output("y", cat({first, linear(x, f.weight("second"))}, -1));
}

/// With a bias and ReLU, channels-last, and as many filters as channels. The sizes are NCHW.
void convolution(Builder& w, int stride) {
  const std::int64_t channels = w.sizes[1];
  const auto channelsLast = [&](const Shape& sizes) {
    const std::int64_t row = sizes[3] * channels;
    return TensorSpec{w.type, sizes, {sizes[2] * row, 1, row, channels}};
  };
  const TensorView x = w.laidOut("x", channelsLast(w.sizes), {dynamic, channels, dynamic, dynamic});
  const TensorView weight =
      w.laidOut("weight", channelsLast({channels, channels, 3, 3}), {dynamic, channels, 3, 3});
  const std::int64_t pixels =
      w.sizes[0] * ((w.sizes[2] - 1) / stride + 1) * ((w.sizes[3] - 1) / stride + 1);
  w.workload.flops = 18.0 * static_cast<double>(pixels * channels * channels);
  w.output("y",
           relu(conv2d(x, weight, w.input("bias", {channels}), {.stride = stride, .padding = 1})));
}

}  // namespace

Kinds productKinds() {
  return {
      {"matmul", {3, [](Builder& w) { plain(w, false); }}},
      {"matmul_tf32", {3, [](Builder& w) { plain(w, true); }}},
      {"matmul_nn", {3, [](Builder& w) { backward(w, false); }}},
      {"matmul_tn", {3, [](Builder& w) { backward(w, true); }}},
      {"matmul_by_hand", {3, byHand}},
      {"matmul_float8", {3, float8}},
      {"matmul_int8", {3, int8Weights}},
      {"batched_matmul", {4, batched}},
      {"linear_gelu", {3, linearGelu}},
      {"gated_mlp", {3, gatedMlp}},
      {"cat_linear", {3, catLinear}},
      {"conv3x3", {4, [](Builder& w) { convolution(w, 1); }}},
      {"conv3x3_stride2", {4, [](Builder& w) { convolution(w, 2); }}},
  };
}

}  // namespace benchmarks
