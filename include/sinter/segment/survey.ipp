#pragma once

#include <algorithm>
#include <iterator>

#include "sinter/scalar/tape.hpp"
#include "sinter/segment/survey.hpp"
#include "sinter/segment/working_graph.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace surveying {

/// The operations that a value may take and still be computed again at each use.
inline constexpr int mostRecomputed = 24;
/// The reshapes and views that an index may pass through on its way to a load.
inline constexpr int deepestView = 32;
inline constexpr int typicalSize = 256;

/// Whether the result is one of its operands' values, give or take a sign or a fraction.
SINTER_DECL bool keepsPrecision(const Operation& operation) {
  if (operation.kind == OpKind::Reduction) {
    const auto picks = [](Reducer r) { return r == Reducer::Max || r == Reducer::Min; };
    return std::ranges::all_of(operation.reducers, picks);
  }
  static constexpr Op picking[] = {Op::Copy,  Op::Where, Op::Maximum,  Op::Minimum, Op::Clamp,
                                   Op::Neg,   Op::Abs,   Op::Copysign, Op::Relu,    Op::Sign,
                                   Op::Floor, Op::Ceil,  Op::Round,    Op::Trunc};
  return operation.kind == OpKind::View || contains(picking, operation.op);
}

/// What it takes to compute a tensor from those that are kept.
struct Recipe {
  std::vector<TensorId> leaves = {};  // sorted
  int steps = 0;
};

SINTER_DECL void gather(Recipe& recipe, const Recipe& operand) {
  std::vector<TensorId> both;
  std::ranges::set_union(recipe.leaves, operand.leaves, std::back_inserter(both));
  recipe.leaves = std::move(both);
}

class Surveyor {
 public:
  Surveyor(Survey& survey, const Graph& graph, const Budget& budget)
      : survey_(survey), graph_(graph), budget_(budget) {}

  void run(const std::vector<Delivery>& deliveries) {
    for (const Delivery& delivery : deliveries) ++uses_[delivery.value.value];
    for (int place = length(survey_.order) - 1; place >= 0; --place) {
      countUses(survey_.order[place]);
    }
    for (const TensorId tensor : survey_.order) {
      survey_.exact[tensor.value] = isExact(tensor);
      if (graph_.isInput(tensor)) {
        keep(tensor);
        continue;
      }
      const Operation& operation = graph_[graph_[tensor].definition];
      TensorId& reduction = survey_.reduction[tensor.value];
      if (operation.kind == OpKind::Reduction || operation.call) reduction = tensor;
      for (const Operand& operand : operation.operands) {
        if (operand.tensor && !reduction) reduction = survey_.reduction[operand.tensor.value];
      }
      if (followsHookArgument(tensor, operation)) continue;
      const bool computed = operation.kind == OpKind::Pointwise || operation.kind == OpKind::View;
      if (operation.custom ||
          (isCat(operation) && length(operation.operands) > mostPiecesSelected)) {
        keep(tensor);
        continue;
      }
      fitLeaves(tensor, operation);
      if (!computed || isPacking(graph_, tensor) || whole_[tensor.value].steps > deepestView) {
        keep(tensor);
      } else {
        weigh(tensor, operation);
      }
    }
    for (const Delivery& delivery : deliveries) refuseIfHooked(delivery.value);
  }

 private:
  /// Such a tensor exists only within a hook, so it is never kept.
  bool followsHookArgument(TensorId tensor, const Operation& operation) {
    bool follows = operation.kind == OpKind::HookArgument;
    for (const Operand& operand : operation.operands) {
      if (!operand.tensor || operation.call) continue;
      if (!graph_[tensor].inHook) refuseIfHooked(operand.tensor);
      follows = follows || hooked_[operand.tensor.value];
    }
    return hooked_[tensor.value] = follows;
  }

  void refuseIfHooked(TensorId tensor) const {
    if (!hooked_[tensor.value]) return;
    fail<DefinitionError>(graph_[tensor].definedAt,
                          concat("`", graph_.nameOf(tensor),
                                 "` follows from the value of a hook, and is used outside it"),
                          "use that value only in its own function");
  }

  void countUses(TensorId tensor) {
    if (graph_.isInput(tensor)) return;
    const int times = isAlias(graph_, tensor) ? std::min(uses_[tensor.value], 2) : 1;
    for (const Operand& operand : graph_[graph_[tensor].definition].operands) {
      if (operand.tensor) uses_[operand.tensor.value] += times;
    }
  }

  bool isExact(TensorId tensor) const {
    if (graph_.isInput(tensor) || !isNarrowFloat(graph_[tensor].dtype)) return true;
    const Operation& operation = graph_[graph_[tensor].definition];
    if (operation.kind == OpKind::IndexCopy || operation.custom || operation.call) return true;
    if (operation.op == Op::Cast || operation.op == Op::BitCast) return true;
    return keepsPrecision(operation) &&
           std::ranges::all_of(operation.operands, [&](const Operand& operand) {
             if (operand.isIndex || operand.type == DataType::Bool) return true;
             if (!operand.tensor)
               return operand.type == graph_[tensor].dtype || operand.scalar == 0;
             return graph_[operand.tensor].dtype == graph_[tensor].dtype &&
                    survey_.exact[operand.tensor.value];
           });
  }

  void keep(TensorId tensor) {
    survey_.keeping[tensor.value] = Survey::Keeping::Always;
    whole_[tensor.value] = cheap_[tensor.value] = {.leaves = {tensor}};
  }

  int costOf(const Recipe& recipe) const {
    int bytes = 0;
    for (const TensorId leaf : recipe.leaves) bytes += parameterCost(graph_, leaf);
    return bytes;
  }

  /// Keeps the operands with the most leaves until one kernel can reach all that are left.
  void fitLeaves(TensorId tensor, const Operation& operation) {
    const bool moves =
        operation.kind == OpKind::View || graph_[tensor].root != graph_[tensor].logical;
    while (true) {
      Recipe recipe;
      TensorId heaviest;
      std::size_t most = 1;
      for (const Operand& operand : operation.operands) {
        if (!operand.tensor) continue;
        const Recipe& part = whole_[operand.tensor.value];
        gather(recipe, part);
        recipe.steps = std::max(recipe.steps, part.steps + (moves ? 1 : 0));
        if (graph_[operand.tensor].inHook) continue;
        if (part.leaves.size() > most) heaviest = operand.tensor;
        most = std::max(most, part.leaves.size());
      }
      if (!heaviest || costOf(recipe) <= budget_.parameterBytes) {
        whole_[tensor.value] = std::move(recipe);
        return;
      }
      keep(heaviest);
    }
  }

  void weigh(TensorId tensor, const Operation& operation) {
    const bool alias = isAlias(graph_, tensor);
    Recipe recipe{.steps = alias ? 0 : 1};
    for (const Operand& operand : operation.operands) {
      if (!operand.tensor) continue;
      gather(recipe, cheap_[operand.tensor.value]);
      recipe.steps = std::min(recipe.steps + cheap_[operand.tensor.value].steps, 1 << 20);
    }
    if (!alias && !graph_[tensor].inHook && uses_[tensor.value] > 1 && !isCheap(tensor, recipe)) {
      survey_.keeping[tensor.value] = Survey::Keeping::IfShared;
      recipe = {.leaves = {tensor}};
    }
    cheap_[tensor.value] = std::move(recipe);
  }

  /// Whether reading its leaves again moves no more bytes than writing it and reading it back.
  bool isCheap(TensorId tensor, const Recipe& recipe) const {
    if (recipe.steps > mostRecomputed) return false;
    if (recipe.leaves.size() < 2 && recipe.steps < 2) return true;
    const double elements = nominalElements(storedExtents(graph_, tensor));
    double bytes = 0;
    for (const TensorId leaf : recipe.leaves) {
      bytes += std::min(elements, nominalElements(storedExtents(graph_, leaf))) * storedSize(leaf);
    }
    constexpr double slack = 1.25;  // for small operands
    return bytes <= 2 * slack * elements * storedSize(tensor);
  }

  int storedSize(TensorId tensor) const {
    return sizeOf(survey_.exact[tensor.value] ? graph_[tensor].dtype : DataType::Float32);
  }

  Survey& survey_;
  const Graph& graph_;
  const Budget& budget_;
  std::vector<int> uses_ = std::vector<int>(graph_.tensors.size());
  std::vector<bool> hooked_ = std::vector<bool>(graph_.tensors.size());
  // From the tensors that are always kept, counting views; and from all that may be, counting work.
  std::vector<Recipe> whole_ = std::vector<Recipe>(graph_.tensors.size());
  std::vector<Recipe> cheap_ = std::vector<Recipe>(graph_.tensors.size());
};

}  // namespace surveying

SINTER_DECL int parameterCost(const std::vector<Expr>& strides) {
  constexpr int word = 8;
  constexpr int least = 32;
  int bytes = word;
  for (const Expr& stride : strides) bytes += stride.uses(SymbolKind::Stride) ? word : 0;
  return std::max(bytes, least);
}

SINTER_DECL int parameterCost(const Graph& graph, TensorId tensor) {
  const std::optional<Layout>& layout = graph[tensor].layout;
  return layout ? parameterCost(layout->strides) : parameterCost({});
}

SINTER_DECL double nominalElements(const std::vector<Expr>& extents) {
  const auto typical = [](const Symbol&) { return Number(surveying::typicalSize); };
  double elements = 1;
  for (const Expr& extent : extents) elements *= std::max(1.0, evaluate(extent, typical).asReal());
  return elements;
}

SINTER_DECL bool isAlias(const Graph& graph, TensorId tensor) {
  if (graph.isInput(tensor)) return false;
  const Operation& operation = graph[graph[tensor].definition];
  if (!operation.isCopy()) return false;
  const TensorId source = operation.operands[0].tensor;
  return source && graph[source].dtype == graph[tensor].dtype;
}

SINTER_DECL Survey::Survey(const Graph& graph, const std::vector<Delivery>& deliveries,
                           const Budget& budget)
    : keeping(graph.tensors.size()), exact(graph.tensors.size()), reduction(graph.tensors.size()) {
  std::vector<TensorId> wanted;
  wanted.reserve(deliveries.size());
  for (const Delivery& delivery : deliveries) wanted.push_back(delivery.value);
  order = graph.ancestry(wanted);
  surveying::Surveyor(*this, graph, budget).run(deliveries);
}

}  // namespace sinter::detail
