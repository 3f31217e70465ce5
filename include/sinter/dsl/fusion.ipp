#pragma once

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/fusion.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail::fusion_inputs {

/// The number that the next input will have.
SINTER_DECL int next(const Graph& graph, Location where) {
  if (length(graph.inputs) >= maxInputs) {
    fail<LimitError>(where, concat("a fusion has at most ", maxInputs, " inputs"),
                     "divide the work among several fusions");
  }
  return length(graph.inputs);
}

}  // namespace detail::fusion_inputs

SINTER_DECL Fusion::Fusion() : graph_(std::make_shared<detail::Graph>()) {}

SINTER_DECL TensorView Fusion::input(std::string name, DataType type, const Shape& sizes,
                                     Location where) {
  using namespace detail;
  Definer definer("input", where);
  definer.join(Access::shared(*this, where));
  const int number = fusion_inputs::next(*graph_, where);
  std::vector<Axis> root;
  for (const std::int64_t size : sizes) {
    if (size < dynamic) {
      definer.refuse(concat("`", name, "` ", toString(sizes), " has a negative size"),
                     "give a size of 0 or more, or sinter::dynamic");
    }
    root.push_back(axisOfSize(
        size == dynamic ? argumentSymbol(SymbolKind::Size, number, length(root)) : Expr(size)));
  }
  const TensorId tensor = definer.addTensor(type, root);
  (*graph_)[tensor].name = std::move(name);
  (*graph_)[tensor].memory = MemoryType::Global;
  graph_->inputs.push_back({.tensor = tensor, .dtype = type});
  return definer.handle(tensor);
}

SINTER_DECL Scalar Fusion::scalarInput(std::string name, DataType type, Location where) {
  using namespace detail;
  const int number = fusion_inputs::next(Access::graph(*this, where), where);
  graph_->inputs.push_back({.name = std::move(name), .dtype = type});
  const SymbolKind kind = isFloating(type) ? SymbolKind::Real : SymbolKind::Integer;
  return Access::scalar(graph_, argumentSymbol(kind, number), type == DataType::Bool);
}

SINTER_DECL void Fusion::output(const TensorView& tensor, Location where) {
  detail::Definer definer("output", where);
  definer.join(detail::Access::shared(*this, where));
  const detail::TensorId id = definer.use(tensor);
  graph_->outputs.push_back(id);
  (*graph_)[id].memory = MemoryType::Global;
}

SINTER_DECL void Fusion::update(const TensorView& input, const TensorView& value, Location where) {
  using namespace detail;
  Definer definer("update", where);
  definer.join(Access::shared(*this, where));
  const Update update{definer.use(input), definer.use(value)};
  if (!graph_->isInput(update.input)) {
    definer.refuse([&](Message& m) { m << input << " is not an input"; },
                   "name the input to overwrite first, then its new value");
  }
  for (const Update& earlier : graph_->updates) {
    if (earlier.input != update.input) continue;
    const OpId definition = (*graph_)[update.value].definition;
    // The call of a custom kernel has made this very update.
    if (earlier.value == update.value && definition && (*graph_)[definition].custom) return;
    definer.refuse([&](Message& m) { m << input << " is updated twice"; },
                   "update it once, with its last value");
  }
  if (input.dtype() != value.dtype()) {
    definer.refuse(
        [&](Message& m) {
          m << input << " is " << toString(input.dtype()) << ", but " << value << " is "
            << toString(value.dtype());
        },
        "cast the value");
  }
  definer.requireShape(value, definer.shape(input), input);
  graph_->updates.push_back(update);
  (*graph_)[update.value].memory = MemoryType::Global;
}

SINTER_DECL std::vector<TensorView> Fusion::inputs(Location where) const {
  std::vector<TensorView> tensors;
  for (const detail::Input& input : detail::Access::graph(*this, where).inputs) {
    if (input.tensor) tensors.push_back(detail::Access::tensor(graph_, input.tensor));
  }
  return tensors;
}

SINTER_DECL std::vector<TensorView> Fusion::outputs(Location where) const {
  return detail::Access::tensors(graph_, detail::Access::graph(*this, where).outputs);
}

SINTER_DECL std::vector<TensorView> Fusion::tensors(Location where) const {
  std::vector<TensorView> tensors = inputs(where);
  for (const detail::TensorId tensor : graph_->liveTensors()) {
    if (!graph_->isInput(tensor)) tensors.push_back(detail::Access::tensor(graph_, tensor));
  }
  return tensors;
}

SINTER_DECL Fusion Fusion::clone(Location where) const {
  Fusion twin = detail::Access::fusion(detail::Access::graph(*this, where));
  twin.ancestors_ = ancestors_;
  std::erase_if(twin.ancestors_, [](const Ancestor& ancestor) { return ancestor.graph.expired(); });
  twin.ancestors_.push_back({graph_, graph_->tensors.size(), detail::length(graph_->inputs)});
  return twin;
}

SINTER_DECL TensorView Fusion::find(const TensorView& original, Location where) const {
  using namespace detail;
  const SharedGraph& owner = Access::shared(original, where);
  if (owner == Access::shared(*this, where)) return original;
  for (const Ancestor& ancestor : ancestors_) {
    if (ancestor.graph.lock() == owner && Access::id(original).value < ancestor.tensorCount) {
      return Access::tensor(graph_, Access::id(original));
    }
  }
  fail<DefinitionError>(where, concat("find: `", original.name(), "` has no twin in this fusion"),
                        "give a tensor that the original had when it was cloned");
}

SINTER_DECL Scalar Fusion::find(const Scalar& original, Location where) const {
  using namespace detail;
  const SharedGraph& owner = Access::owner(original);
  if (!owner || owner == Access::shared(*this, where)) return original;
  int lastInput = -1;
  forEachNode(Access::expr(original), [&](const Expr& node) {
    if (node.kind() == ExprKind::Symbol) lastInput = std::max(lastInput, node->symbol.number);
  });
  for (const Ancestor& ancestor : ancestors_) {
    if (ancestor.graph.lock() == owner && lastInput < ancestor.inputCount) {
      return Access::scalar(graph_, Access::expr(original), original.dtype() == DataType::Bool);
    }
  }
  fail<DefinitionError>(where, "find: the scalar has no twin in this fusion",
                        "give one of the inputs that the original had when it was cloned");
}

}  // namespace sinter
