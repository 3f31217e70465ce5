// The sinter side of each memory-bound workload. definitions.py has the PyTorch side.
#include "workloads.hpp"

#include <cmath>
#include <map>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "builder.hpp"

namespace benchmarks {
namespace {

using namespace sinter;

void add(Builder& w) {
  const TensorView a = w.input("a");
  const TensorView b = w.input("b");
  w.output("sum", a + b);
}

void biasGelu(Builder& w) {
  const TensorView x = w.input("x");
  w.output("y", geluTanh(x + w.row("bias")));
}

void swiglu(Builder& w) {
  const std::vector<TensorView> halves = chunk(w.input("x"), 2, -1);
  w.output("y", silu(halves.at(0)) * halves.at(1));
}

void rope(Builder& w) {
  const TensorView x = w.input("x");
  const TensorView cosines = w.input("cosines", {w.sizes[2], w.sizes[3]});
  const TensorView sines = w.input("sines", {w.sizes[2], w.sizes[3]});
  const std::vector<TensorView> halves = chunk(x, 2, -1);
  w.output("y", x * cosines + cat({-halves.at(1), halves.at(0)}, -1) * sines);
}

void adamw(Builder& w) {
  const TensorView p = w.input("p");
  const TensorView g = w.input("g");
  const TensorView m = 0.9 * w.input("m") + 0.1 * g;
  const TensorView v = 0.999 * abs(w.input("v")) + 0.001 * g * g;
  w.output("next_p", p * 0.9999 - 1e-3 * m / (sqrt(v) + 1e-8));
  w.output("next_m", m);
  w.output("next_v", v);
}

std::vector<Shape> gpt2Parameters(const Shape& model) {
  const std::int64_t width = model[1];
  std::vector<Shape> shapes = {{model[2], width}, {model[3], width}, {width}, {width}};
  for (std::int64_t layer = 0; layer < model[0]; ++layer) {
    shapes.insert(shapes.end(), 4, Shape{width});  // of the two layer norms
    for (const Shape& weight : {Shape{width, 3 * width}, Shape{width, width},
                                Shape{width, 4 * width}, Shape{4 * width, width}}) {
      shapes.push_back(weight);
      shapes.push_back({weight[1]});
    }
  }
  return shapes;
}

/// The tenth step, in place, with the settings of programs.py.
void adamwGpt2(Builder& w) {
  constexpr double rate = 0.01, decay = 0.1, beta1 = 0.9, beta2 = 0.999, step = 10;
  const double stepSize = rate / (1 - std::pow(beta1, step));
  const double correction = 1 / std::sqrt(1 - std::pow(beta2, step));
  for (const Shape& shape : gpt2Parameters(w.sizes)) {
    const std::string number = std::to_string(w.workload.inputs.size() / 4);
    const TensorView p = w.input("p" + number, shape);
    const TensorView g = w.input("g" + number, shape);
    const TensorView m = w.input("m" + number, shape);
    const TensorView v = w.input("v" + number, shape);
    const TensorView nextM = beta1 * m + (1 - beta1) * g;
    const TensorView nextV =
        beta2 * abs(v) + (1 - beta2) * g * g;  // Random inputs may be negative.
    w.update(p, p * (1 - rate * decay) - stepSize * nextM / (sqrt(nextV) * correction + 1e-8),
             shape);
    w.update(m, nextM, shape);
    w.update(v, nextV, shape);
  }
}

/// Scales the gradients, in place, so that their joint norm is at most 1.
void clipGpt2(Builder& w) {
  const std::vector<Shape> shapes = gpt2Parameters(w.sizes);
  std::vector<TensorView> gradients;
  TensorView squares;
  for (const Shape& shape : shapes) {
    const TensorView g = w.input("g" + std::to_string(gradients.size()), shape);
    squares = gradients.empty() ? sum(g * g) : squares + sum(g * g);
    gradients.push_back(g);
  }
  const TensorView scale = minimum(1.0 / (sqrt(squares) + 1e-6), 1.0);
  for (std::size_t k = 0; k < shapes.size(); ++k) {
    w.update(gradients[k], gradients[k] * scale, shapes[k]);
  }
  w.workload.traffic = 3 * w.workload.updatedBytes;  // The norm is known only after one whole pass.
}

void catPointwise(Builder& w) {
  const TensorView a = w.input("a");
  const TensorView b = w.input("b", {w.sizes[0], 2 * w.sizes[1]});
  const TensorView c = w.input("c", {w.sizes[0], w.sizes[1] / 2});
  w.output("y", cat({relu(a), sigmoid(b), c * 2}, -1));
}

void transposeAdd(Builder& w) {
  const TensorView a = w.input("a");
  const TensorView b = w.input("b", {w.sizes[1], w.sizes[0]});
  w.output("y", contiguous(b + transpose(a, 0, 1)));
}

void geluBackwardBias(Builder& w) {
  const TensorView dy = w.input("dy");
  const TensorView dx = geluTanhBackward(dy, w.input("x"));
  w.output("dx", dx);
  w.output("dbias", sum(dx, {0}));
}

void layerNormForward(Builder& w) {
  const TensorView x = w.input("x");
  const TensorView weight = w.row("weight");
  w.output("y", layerNorm(x, weight, w.row("bias")));
}

void rmsNormForward(Builder& w) {
  const TensorView x = w.input("x");
  w.output("y", rmsNorm(x, w.row("weight")));
}

void addRmsNorm(Builder& w) {
  const TensorView x = w.input("x");
  const TensorView h = x + w.input("residual");
  w.output("h", h);
  w.output("y", rmsNorm(h, w.row("weight")));
}

void layerNormGradients(Builder& w) {
  const TensorView dy = w.input("dy");
  const TensorView x = w.input("x");
  const TensorView mean = w.input("mean", {w.sizes[0], 1}, DataType::Float32);
  const TensorView rstd = w.input("rstd", {w.sizes[0], 1}, DataType::Float32);
  const NormGradients gradients = layerNormBackward(dy, x, mean, rstd, w.row("weight"));
  w.output("dx", gradients.input);
  w.output("dweight", gradients.weight);
  w.output("dbias", gradients.bias);
}

void crossEntropyLoss(Builder& w) {
  const TensorView logits = w.input("logits");
  const TensorView labels = w.input("labels", {w.sizes[0]}, DataType::Int64);
  w.output("loss", crossEntropy(logits, labels, LossReduction::None));
}

void batchNormReluNhwc(Builder& w) {
  const TensorView x = w.input("x");
  const TensorView weight = w.input("weight", {w.sizes[3]}, DataType::Float32);
  const TensorView bias = w.input("bias", {w.sizes[3]}, DataType::Float32);
  w.output("y", relu(batchNormTraining(x, weight, bias, {.channelAxis = 3}).output));
}

void groupNormSilu(Builder& w) {
  const TensorView x = w.input("x");
  const TensorView weight = w.input("weight", {w.sizes[1]});
  w.output("y", silu(groupNorm(x, 32, weight, w.input("bias", {w.sizes[1]}))));
}

/// The schedule of examples/02_transpose.cpp.
void transposeByHand(Builder& w, bool swizzled) {
  const TensorView x = w.input("x");
  const TensorView turned = transpose(x, 0, 1).setName("turned");
  const TensorView y = contiguous(turned);
  w.output("y", y);
  const TensorView loaded = x.cacheAfter().setName("loaded");
  const TensorView tile = loaded.cacheAfter().setName("tile").setMemoryType(MemoryType::Shared);

  y.split(1, 32).split(0, 32).reorder({{1, 2}}).merge(0);
  propagateTransforms(y);
  loaded.reorder({{1, 2}});
  tile.reorder({{1, 2}});
  if (swizzled) tile.swizzle(SwizzleType::XOR, 1, 2);
  for (const TensorView& tensor : {loaded, tile, turned, y}) {
    const bool global = tensor.sameAs(loaded) || tensor.sameAs(y);
    tensor.merge(1).split(1, 4).split(1, 128);
    tensor.parallelize(0, ParallelType::BIDx).parallelize(1, ParallelType::Unroll);
    tensor.parallelize(2, ParallelType::TIDx);
    tensor.parallelize(3, global ? ParallelType::Vectorize : ParallelType::Unroll);
  }
  for (const TensorView& tensor : {loaded, tile, turned}) tensor.inlineAt(1);
}

Kinds memoryKinds() {
  return {
      {"add", {0, add}},
      {"bias_gelu", {0, biasGelu}},
      {"swiglu", {0, swiglu}},
      {"rope", {4, rope}},
      {"adamw", {0, adamw}},
      {"adamw_gpt2", {4, adamwGpt2}},
      {"clip_gpt2", {4, clipGpt2}},
      {"cat_pointwise", {2, catPointwise}},
      {"transpose_add", {2, transposeAdd}},
      {"sum_inner", {2, [](Builder& w) { w.output("y", sum(w.input("x"), {1})); }}},
      {"sum_outer", {2, [](Builder& w) { w.output("y", sum(w.input("x"), {0})); }}},
      {"sum_all", {0, [](Builder& w) { w.output("y", sum(w.input("x"))); }}},
      {"variance", {2, [](Builder& w) { w.output("y", variance(w.input("x"), {1})); }}},
      {"gelu_backward_bias", {2, geluBackwardBias}},
      {"softmax", {0, [](Builder& w) { w.output("y", softmax(w.input("x"), -1)); }}},
      {"layer_norm", {0, layerNormForward}},
      {"rms_norm", {0, rmsNormForward}},
      {"add_rms_norm", {0, addRmsNorm}},
      {"layer_norm_backward", {2, layerNormGradients}},
      {"cross_entropy", {2, crossEntropyLoss}},
      {"batch_norm_relu_nhwc", {4, batchNormReluNhwc}},
      {"group_norm_silu", {4, groupNormSilu}},
      {"transpose_swizzled", {2, [](Builder& w) { transposeByHand(w, true); }}},
      {"transpose_unswizzled", {2, [](Builder& w) { transposeByHand(w, false); }}},
  };
}

Kinds allKinds() {
  Kinds kinds = memoryKinds();
  kinds.merge(productKinds());
  kinds.merge(attentionKinds());
  kinds.merge(jobKinds());
  return kinds;
}

template <class Value>
const Value& lookUp(const std::map<std::string, Value>& table, const std::string& name) {
  const auto found = table.find(name);
  if (found != table.end()) return found->second;
  std::string message = "`" + name + "` is none of:";
  for (const auto& entry : table) message += " " + entry.first;
  throw std::invalid_argument(message);
}

std::vector<std::string> splitAt(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

}  // namespace

Workload makeWorkload(const std::string& row) {
  static const Kinds kinds = allKinds();
  static const std::map<std::string, DataType> types = {{"bf16", DataType::BFloat16},
                                                        {"f16", DataType::Float16},
                                                        {"f32", DataType::Float32},
                                                        {"f64", DataType::Float64}};
  const std::vector<std::string> fields = splitAt(row, ':');
  if (fields.size() != 3) throw std::invalid_argument("`" + row + "` is not KIND:SIZES:TYPE");
  const Kind& kind = lookUp(kinds, fields[0]);
  Shape sizes;
  for (const std::string& size : splitAt(fields[1], 'x')) sizes.push_back(std::stoll(size));
  if (sizes.empty() || (kind.rank != 0 && sizes.size() != kind.rank)) {
    throw std::invalid_argument(fields[0] + " cannot have " + std::to_string(sizes.size()) +
                                " sizes");
  }
  Builder builder(sizes, lookUp(types, fields[2]));
  kind.define(builder);
  Workload& workload = builder.workload;
  if (workload.classes == 0) workload.classes = workload.inputs[0].sizes.back();
  return std::move(workload);
}

std::int64_t trafficOf(const Workload& workload, const Plan& plan) {
  if (workload.traffic != 0) return workload.traffic;
  return bytesOf(workload.inputs) + bytesOf(plan.outputs) + workload.updatedBytes;
}

std::int64_t bytesOf(const std::vector<TensorSpec>& tensors) {
  std::int64_t total = 0;
  for (const TensorSpec& tensor : tensors) {
    std::int64_t bytes = sizeOf(tensor.dtype);
    for (const std::int64_t size : tensor.sizes) bytes *= size;
    total += bytes;
  }
  return total;
}

}  // namespace benchmarks
