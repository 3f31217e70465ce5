#pragma once

#include <algorithm>

#include "sinter/dsl/custom_kernel.hpp"
#include "sinter/dsl/template_calls.hpp"
#include "sinter/support/characters.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::custom_calls {

/// Each takes 8 of a launch's 4,096 bytes.
inline constexpr std::size_t maxParameters = 512;

SINTER_DECL void checkKernel(const Definer& definer, const CustomKernel& kernel,
                             std::size_t parameters, bool mutates) {
  if (!isPlainName(kernel.name)) {
    definer.refuse(concat("the kernel's name, '", kernel.name, "', is not an identifier"),
                   "name a __global__ function that is not a template and not in a namespace");
  }
  if (kernel.source.find('\0') != std::string::npos) {
    definer.refuse(concat("the source of `", kernel.name, "` holds a null character"), "remove it");
  }
  if (!mutates) {
    definer.refuse(concat("`", kernel.name, "` mutates nothing, so it could have no effect"),
                   "list the tensors that it writes; `full` makes a new one");
  }
  if (parameters > maxParameters) {
    fail<LimitError>(definer.where(),
                     concat("call: a custom kernel has at most ", maxParameters,
                            " parameters, and `", kernel.name, "` has ", parameters),
                     "join some tensors with cat, or call it several times");
  }
}

/// The input whose memory `tensor` stands for: itself, or one that calls have mutated into it.
SINTER_DECL TensorId inputBehind(const Graph& graph, TensorId tensor) {
  if (graph.isInput(tensor)) return tensor;
  const Operation& operation = graph[graph[tensor].definition];
  return operation.custom ? operation.custom->inputs[indexOf(operation.results, tensor)]
                          : TensorId{};
}

/// An input has one history, so only its latest value can be mutated.
SINTER_DECL std::vector<TensorId> mutatedInputs(Definer& definer,
                                                const std::vector<TensorView>& mutates) {
  const Graph& graph = definer.graph();
  std::vector<TensorId> inputs;
  for (const TensorView& tensor : mutates) {
    const TensorId input = inputBehind(graph, Access::id(tensor));
    const auto update = std::ranges::find(graph.updates, input, &Update::input);
    const bool stale = update != graph.updates.end() && update->value != Access::id(tensor);
    if (input && (stale || contains(inputs, input))) {
      definer.refuse([&](Message& m) { m << definer.handle(input) << " is updated twice"; },
                     "mutate the value that the last call returned, or else a copy");
    }
    inputs.push_back(input);
  }
  return inputs;
}

/// Like `tensor`, with memory for every element that it only shows.
SINTER_DECL TensorId addResult(Definer& definer, const TensorView& tensor) {
  std::vector<Axis> root = definer.axesLike(tensor);
  for (Axis& axis : root) {
    if (axis.expanded) axis = axisOfSize(axis.size());
  }
  return definer.addTensor(tensor.dtype(), root);
}

SINTER_DECL void setUpdate(Graph& graph, const Update& update) {
  const auto earlier = std::ranges::find(graph.updates, update.input, &Update::input);
  (earlier == graph.updates.end() ? graph.updates.emplace_back() : *earlier) = update;
}

}  // namespace detail::custom_calls

SINTER_DECL std::vector<TensorView> call(const CustomKernel& kernel,
                                         const std::vector<TensorView>& reads,
                                         const std::vector<TensorView>& mutates,
                                         const std::vector<Scalar>& scalars, Location where) {
  using namespace detail;
  Definer definer("call", where);
  custom_calls::checkKernel(definer, kernel, reads.size() + mutates.size() + scalars.size(),
                            !mutates.empty());
  Operation operation{.kind = OpKind::Custom};
  for (const std::vector<TensorView>* tensors : {&reads, &mutates}) {
    for (const TensorView& tensor : *tensors) {
      operation.operands.push_back(unpairedOperand(definer, tensor));
    }
  }
  for (const Scalar& scalar : scalars) {
    const Expr value = definer.use(scalar);
    operation.operands.push_back(
        {.scalar = value, .type = value.isReal() ? DataType::Float64 : DataType::Int64});
  }
  CustomCall launch{kernel.name, kernel.source, {}, {}, length(reads), {}, where};
  for (int axis = 0; axis < 3; ++axis) {
    launch.grid[axis] = definer.extent(kernel.grid[axis]);
    launch.block[axis] = definer.extent(kernel.block[axis]);
  }
  launch.inputs = custom_calls::mutatedInputs(definer, mutates);

  Graph& graph = definer.graph();
  for (const TensorView& tensor : mutates) {
    operation.results.push_back(custom_calls::addResult(definer, tensor));
  }
  const std::vector<TensorId> results = operation.results;
  for (int place = 0; place < length(results); ++place) {
    graph[results[place]].memory = MemoryType::Global;
    const TensorId input = launch.inputs[place];
    if (input) custom_calls::setUpdate(graph, {input, results[place]});
  }
  operation.custom = std::make_shared<const CustomCall>(std::move(launch));
  definer.addOperation(std::move(operation));
  return Access::tensors(Access::shared(mutates[0]), results);
}

}  // namespace sinter
