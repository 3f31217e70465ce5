// The whole jobs of examples/. jobs.py has their PyTorch side.
#include <algorithm>

#include "../examples/llama.hpp"
#include "../examples/poisson.hpp"
#include "../examples/training_block.hpp"
#include "builder.hpp"

namespace benchmarks {
namespace {

using namespace sinter;

/// The sizes are layers, width, hidden features, heads, key heads and vocabulary. Only the weights
/// count as traffic, and of the embedding table a step reads just one row.
void llamaStep(Builder& w) {
  constexpr std::int64_t capacity = 512;
  const llama::Config config = {.layers = w.sizes[0],
                                .width = w.sizes[1],
                                .hidden = w.sizes[2],
                                .heads = w.sizes[3],
                                .keyHeads = w.sizes[4],
                                .depth = w.sizes[1] / w.sizes[3],
                                .vocabulary = w.sizes[5],
                                .capacity = capacity,
                                .type = w.type};
  llama::Step step(config, 1);
  Workload& workload = w.workload;
  workload.fusion = std::move(step.fusion);
  workload.inputs = {{DataType::Int64, {capacity}},
                     {DataType::Int64, {1}},
                     {DataType::Float32, {config.depth / 2}}};
  workload.traffic = -bytesOf({{w.type, {config.vocabulary, config.width}}});
  for (const auto& [name, sizes, isCache] : step.tensors) {
    workload.inputs.push_back({w.type, sizes});
    if (!isCache) workload.traffic += bytesOf({workload.inputs.back()});
  }
  workload.classes = std::min(config.vocabulary, capacity / 4);  // The position must not run out.
}

/// Three kernels must pass over a grid nine times: p; then p, r and r; then x, p, r, x and p.
void poissonIteration(Builder& w) {
  const TensorSpec grid = {DataType::Float64, {w.sizes[0], w.sizes[0], w.sizes[0]}};
  w.workload.fusion = poisson::defineIteration(w.sizes[0]);
  w.workload.inputs = {grid, grid, grid, {DataType::Float64, {}}};
  w.workload.traffic = 9 * bytesOf({grid});
}

template <bool IsForward, bool IsByHand>
void trainingPass(Builder& w) {
  constexpr double rate = 0.1;
  const TensorSpec matrix = {training::type, w.sizes};
  const TensorSpec row = {training::type, {w.sizes[1]}};
  const TensorSpec statistic = {DataType::Float32, {w.sizes[0], 1}};
  const TensorSpec seed = {DataType::Int64, {}};
  Workload& workload = w.workload;
  workload.fusion =
      (IsForward ? training::defineForward : training::defineBackward)(w.sizes[1], rate);
  workload.inputs = IsForward ? std::vector{matrix, row, matrix, row, row, seed}
                              : std::vector{matrix, matrix, statistic, statistic, row, seed};
  if (IsByHand) {
    workload.options = training::byHand(IsForward, Tuning::On);
    workload.options.tuningOptions.file = "";
  }
}

}  // namespace

Kinds jobKinds() {
  return {{"llama", {6, llamaStep}},
          {"poisson", {1, poissonIteration}},
          {"training_forward", {2, trainingPass<true, true>}},
          {"training_backward", {2, trainingPass<false, true>}},
          {"training_forward_automatic", {2, trainingPass<true, false>}},
          {"training_backward_automatic", {2, trainingPass<false, false>}}};
}

}  // namespace benchmarks
