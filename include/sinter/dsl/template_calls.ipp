#pragma once

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "sinter/dsl/template_calls.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/support/characters.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter {
namespace detail {
namespace template_calls {

/// More would overflow a launch's parameters.
inline constexpr int mostNames = 64;

SINTER_DECL std::vector<Axis> axesOf(const std::vector<Expr>& sizes) {
  std::vector<Axis> root;
  for (const Expr& size : sizes) root.push_back(axisOfSize(size));
  return root;
}

/// Whether each element of `result` reads just the element of `operand` in the same place.
SINTER_DECL bool readsInPlace(const Graph& graph, TensorId result, const Operand& operand) {
  const TensorNode& node = graph[result];
  const OpKind kind = graph[node.definition].kind;
  bool same = (kind == OpKind::Pointwise || (kind == OpKind::View && operand.isIndex)) &&
              node.root == node.logical && node.root.size() == operand.axes.size();
  for (int axis = 0; axis < length(operand.axes); ++axis) {
    same = same && operand.axes[axis].root == axis;
  }
  return same;
}

SINTER_DECL void markInHook(Definer& definer, TensorId result) {
  Graph& graph = definer.graph();
  std::unordered_set<TensorId> fromArguments;
  for (const TensorId tensor : graph.ancestry({result})) {
    if (graph.isInput(tensor)) continue;
    const Operation& operation = graph[graph[tensor].definition];
    if (operation.kind == OpKind::HookArgument) fromArguments.insert(tensor);
    if (operation.kind == OpKind::HookArgument || operation.call) continue;
    for (const Operand& operand : operation.operands) {
      if (!operand.tensor || !graph[operand.tensor].inHook) continue;
      graph[tensor].inHook = operation.kind == OpKind::Pointwise || operation.kind == OpKind::View;
      if (!fromArguments.contains(operand.tensor)) continue;
      fromArguments.insert(tensor);
      if (readsInPlace(graph, tensor, operand)) continue;
      definer.refuse(concat("a hook has one element of its value at a time, which `",
                            operation.name, "` cannot work on"),
                     "use only elementwise operations on it");
    }
  }
}

SINTER_DECL std::vector<Expr> extentsOf(Definer& definer, const std::vector<Scalar>& sizes) {
  std::vector<Expr> extents;
  for (const Scalar& size : sizes) extents.push_back(definer.extent(size));
  checkShapeLimits("call", extents, definer.where());
  return extents;
}

SINTER_DECL TensorView defineModification(Definer& definer,
                                          const TemplateArguments::Modification& modification) {
  if (!modification.function) {
    definer.refuse(concat("the modification `", modification.name, "` has no function"), "set it");
  }
  const std::vector<Expr> sizes = extentsOf(definer, modification.sizes);
  std::vector<TensorView> values;
  std::vector<TensorView> indices;
  for (const DataType type : modification.types) {
    values.push_back(hookArgument(definer, length(values), type, sizes));
  }
  for (int axis = 0; axis < length(sizes); ++axis)
    indices.push_back(hookIndex(definer, sizes, axis));
  TensorView result =
      defineInHook(definer, sizes, [&] { return modification.function(values, indices); });
  refuseForeignValues(definer, result, values);
  return result;
}

/// What a name stands for, to the hooks that mention it.
struct Named {
  std::string name;
  std::optional<Hook::Kind> kind;
  int values, rank;
};

SINTER_DECL std::vector<Named> namesIn(const Definer& definer, const TemplateArguments& arguments) {
  std::vector<Named> names;
  for (const auto& [name, tensor] : arguments.inputs) {
    names.push_back({name, Hook::Kind::Load, 0, tensor.rank()});
  }
  for (const auto& each : arguments.modifications) {
    names.push_back({each.name, Hook::Kind::Modify, length(each.types), length(each.sizes)});
  }
  for (const auto& each : arguments.values) names.push_back({each.name, std::nullopt, 0, 0});
  for (const auto& each : arguments.outputs) {
    names.push_back({each.name, Hook::Kind::Store, 1, length(each.sizes)});
  }
  if (length(names) > mostNames) {
    fail<LimitError>(
        definer.where(),
        concat("call: a template takes at most ", mostNames, " arguments, not ", names.size()),
        "join some tensors with cat");
  }
  for (const Named& named : names) {
    if (isPlainName(named.name) && std::ranges::count(names, named.name, &Named::name) == 1)
      continue;
    definer.refuse(concat("'", named.name, "' is no identifier, or names two arguments"),
                   "give each argument a name of its own");
  }
  return names;
}

SINTER_DECL void checkHook(const Definer& definer, const KernelTemplate& pattern, const Hook& hook,
                           const std::vector<Named>& names) {
  const std::string place =
      concat("the hook ", hook.id, " in line ", hook.line, " of `", pattern.name(), "`");
  if (hook.kind == Hook::Kind::Epilogue) {
    definer.refuse(place + " is for sinter's own templates", "use @store");
  }
  const auto named = std::ranges::find(names, hook.target, &Named::name);
  if (named == names.end() || named->kind != hook.kind) {
    const char* const role = hook.kind == Hook::Kind::Load    ? "inputs"
                             : hook.kind == Hook::Kind::Store ? "outputs"
                                                              : "modifications";
    definer.refuse(concat(place, " names none of the ", role), "list it in the arguments");
  }
  const int values = named->values + (hook.kind == Hook::Kind::Load && hook.lanes > 0 ? 1 : 0);
  if (hook.argumentCount != values + named->rank) {
    definer.refuse(concat(place, " has ", hook.argumentCount, " arguments after the name"),
                   concat("give it ", values, " for its values, then ", named->rank,
                          " indices; put an argument with commas of its own in parentheses"));
  }
  if (hook.lanes > 0 && (hook.axis < -named->rank || hook.axis >= named->rank)) {
    definer.refuse(concat(place, " has lanes along axis ", hook.axis, " of ", named->rank),
                   "name one of its axes");
  }
}

SINTER_DECL void checkHooks(const Definer& definer, const KernelTemplate& pattern,
                            const TemplateArguments& arguments) {
  if (arguments.inputs.empty() || arguments.outputs.empty()) {
    definer.refuse(concat("`", pattern.name(), "` needs an input and an output"), "list them");
  }
  const std::vector<Named> names = namesIn(definer, arguments);
  for (const Hook& hook : pattern.hooks()) {
    if (hook.kind != Hook::Kind::Signature) checkHook(definer, pattern, hook, names);
  }
  for (const auto& output : arguments.outputs) {
    if (std::ranges::count(pattern.hooks(), output.name, &Hook::target) > 0) continue;
    definer.refuse(concat("`", pattern.name(), "` never stores its output `", output.name, "`"),
                   concat("add @store(", output.name, ", value, index...)"));
  }
  if (std::ranges::min(arguments.block) < 1) {
    definer.refuse(concat("a block of `", pattern.name(), "` has no threads"), "give it some");
  }
}

}  // namespace template_calls

SINTER_DECL Operand unpairedOperand(Definer& definer, const TensorView& tensor) {
  Operand operand = definer.operand(tensor);
  std::ranges::fill(operand.axes, AxisSource{});
  return operand;
}

SINTER_DECL TensorView hookArgument(Definer& definer, int place, DataType type,
                                    const std::vector<Expr>& sizes, const TensorView* meaning) {
  Operation operation{.kind = OpKind::HookArgument, .axis = place};
  if (meaning != nullptr) operation.operands = {definer.operand(*meaning)};
  const TensorView value =
      definer.define(std::move(operation), type, template_calls::axesOf(sizes));
  definer.graph()[Access::id(value)].inHook = true;
  return value;
}

SINTER_DECL TensorView hookIndex(Definer& definer, const std::vector<Expr>& sizes, int axis) {
  std::vector<Axis> root(sizes.size(), axisOfSize(1));
  root[axis] = axisOfSize(sizes[axis]);
  const Operand index{.scalar = indexAlong(root, axis), .type = DataType::Int64};
  const TensorView value = definer.define({.operands = {index}}, DataType::Int64, root);
  definer.graph()[Access::id(value)].inHook = true;
  return value;
}

SINTER_DECL TensorView defineInHook(Definer& definer, const std::vector<Expr>& sizes,
                                    const std::function<TensorView()>& define) {
  TensorView result = define();
  if (definer.shape(result) != sizes) {
    std::vector<Scalar> wanted;
    for (const Expr& size : sizes) wanted.push_back(definer.handle(size));
    result = expand(result, wanted, definer.where());
  }
  template_calls::markInHook(definer, Access::id(result));
  return result;
}

SINTER_DECL void refuseForeignValues(const Definer& definer, const TensorView& tensor,
                                     const std::vector<TensorView>& own) {
  const Graph& graph = definer.graph();
  std::vector<TensorId> pending = {Access::id(tensor)};
  std::unordered_set<TensorId> seen;
  for (const TensorView& value : own) seen.insert(Access::id(value));
  while (!pending.empty()) {
    const TensorId next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second || graph.isInput(next)) continue;
    const Operation& operation = graph[graph[next].definition];
    if (operation.kind == OpKind::HookArgument) {
      definer.refuse(
          [&](Message& m) {
            m << tensor << " follows from a value that was handed to another function";
          },
          "use a score, or a modification's value, only in its own function");
    }
    if (operation.call) continue;
    for (const TensorId producer : graph.producers(next)) pending.push_back(producer);
  }
}

}  // namespace detail

SINTER_DECL std::vector<TensorView> call(const KernelTemplate& pattern,
                                         const TemplateArguments& arguments, Location where) {
  using namespace detail;
  Definer definer("call", where);
  template_calls::checkHooks(definer, pattern, arguments);
  UserTemplate user{.pattern = pattern, .block = arguments.block};
  Operation operation{.kind = OpKind::Template};
  for (const auto& [name, tensor] : arguments.inputs) {
    user.operands.push_back(name);
    user.valueTypes.emplace_back();
    operation.operands.push_back(unpairedOperand(definer, tensor));
    refuseForeignValues(definer, tensor);
  }
  for (const auto& modification : arguments.modifications) {
    user.operands.push_back(modification.name);
    user.valueTypes.push_back(modification.types);
    operation.operands.push_back(
        unpairedOperand(definer, template_calls::defineModification(definer, modification)));
  }
  for (const auto& [name, scalar] : arguments.values) {
    const Expr value = definer.use(scalar);
    user.operands.push_back(name);
    operation.operands.push_back(
        {.scalar = value, .type = value.isReal() ? DataType::Float64 : DataType::Int64});
  }
  for (int axis = 0; axis < 3; ++axis) user.grid[axis] = definer.extent(arguments.grid[axis]);
  user.sharedBytes = definer.extent(arguments.sharedBytes);
  user.workBytes = definer.extent(arguments.workBytes);
  user.counterCount = definer.extent(arguments.counterCount);
  for (const auto& [name, dtype, sizes] : arguments.outputs) {
    user.results.push_back(name);
    operation.results.push_back(definer.addTensor(
        dtype, template_calls::axesOf(template_calls::extentsOf(definer, sizes))));
  }
  const std::vector<TensorId> results = operation.results;
  operation.call = std::make_shared<const TemplateCall>(
      TemplateCall{.family = "template",
                   .user = std::make_shared<UserTemplate>(std::move(user)),
                   .where = where});
  definer.addOperation(std::move(operation));
  definer.graph()[definer.graph()[results[0]].definition].name = pattern.name();
  return Access::tensors(Access::shared(arguments.inputs[0].tensor), results);
}

}  // namespace sinter
