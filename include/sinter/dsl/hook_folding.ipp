// A score function runs for every score, so Int64 arithmetic, checked look-ups and divisions are
// dear there. Index expressions are computed in 32 bits where they fit, and need no check.
#pragma once

#include <bit>
#include <cmath>
#include <unordered_map>

#include "sinter/dsl/attention_functions.hpp"

namespace sinter::detail {
namespace hook_folding {

/// Whether no number in it is so large that the planner's own arithmetic could wrap.
SINTER_DECL bool isModest(const Expr& expr) {
  const auto small = [](std::int64_t x) { return -(1 << 24) < x && x < (1 << 24); };
  bool modest = !expr.uses(SymbolKind::Integer);
  forEachNode(expr, [&](const Expr& node) {
    modest = modest && !node.isReal() && node.kind() != ExprKind::Product && small(node->value) &&
             std::ranges::all_of(node->coefficients, small);
  });
  return modest;
}

class Folder {
 public:
  explicit Folder(Definer& definer) : definer_(definer), graph_(definer.graph()) {}

  void fold(TensorId tensor) {
    const OpId id = graph_[tensor].definition;
    if (graph_[id].kind == OpKind::View) return foldLookUp(id);
    const std::optional<Expr> value = valueOf(tensor);
    if (!value || !isModest(*value)) return;
    values_[tensor] = *value;
    graph_.replaceOperation(id, {.name = graph_[id].name,
                                 .operands = {{.scalar = *value, .type = DataType::Int64}},
                                 .results = {tensor}});
  }

 private:
  /// Over the indices of the root of `user`.
  std::optional<Expr> valueOf(const Operand& operand, TensorId user) const {
    if (operand.type != DataType::Int64) return std::nullopt;
    if (!operand.tensor) return operand.scalar;
    const auto found = values_.find(operand.tensor);
    if (found == values_.end()) return std::nullopt;
    std::vector<Expr> indices;
    for (const AxisId axis : graph_[operand.tensor].root) {
      const int place = operand.axes[indices.size()].root;
      indices.emplace_back();
      if (graph_[axis].isBroadcast()) continue;
      // Another extent may mean that this one is 1 in some calls.
      if (place < 0 || graph_[graph_[user].root[place]].extent != graph_[axis].extent) {
        return std::nullopt;
      }
      indices.back() = variable(SymbolKind::Index, place, graph_[axis].extent);
    }
    return substitute(found->second, SymbolKind::Index, indices);
  }

  /// Only sums of multiples, whose bounds are exact.
  std::optional<Expr> valueOf(TensorId tensor) const {
    if (graph_[tensor].dtype != DataType::Int64 || graph_[tensor].root != graph_[tensor].logical) {
      return std::nullopt;
    }
    const Operation& operation = graph_[graph_[tensor].definition];
    if (operation.kind != OpKind::Pointwise) return std::nullopt;
    std::vector<Expr> x;
    for (const Operand& operand : operation.operands) {
      const std::optional<Expr> value = valueOf(operand, tensor);
      if (!value || !isModest(*value)) return std::nullopt;
      x.push_back(*value);
    }
    switch (operation.op) {
      case Op::Copy:
        return x[0];
      case Op::Neg:
        return -x[0];
      case Op::Add:
        return x[0] + x[1];
      case Op::Sub:
        return x[0] - x[1];
      case Op::Mul:
        return x[0] * x[1];
      default:
        return std::nullopt;
    }
  }

  void foldLookUp(OpId id) {
    Operation view = graph_[id];
    const Operand checked = view.operands.back();
    if (!checked.isIndex || graph_.isInput(checked.tensor)) return;
    const Operation check = graph_[graph_[checked.tensor].definition];
    if (check.op != Op::CheckIndex || check.operands[2].tensor) return;
    const std::optional<Expr> unchecked = valueOf(check.operands[0], checked.tensor);
    if (!unchecked) return;
    values_[checked.tensor] = *unchecked;
    const std::optional<Expr> index = valueOf(checked, view.results[0]);
    values_.erase(checked.tensor);
    if (!index) return;
    const std::optional<Expr> low = lowerBound(*index, isVariable);
    const std::optional<Expr> high = upperBound(*index, isVariable);
    if (!low || !high) return;
    view.operands.pop_back();
    Operand& table = view.operands[0];
    definer_.require(
        anyOf({equal(productOf(graph_.shape(checked.tensor)), 0),
               allOf({lessEqual(0, *low), less(*high, check.operands[1].scalar)})}),
        [&](Message& m) {
          m << "a function reads " << definer_.handle(table.tensor) << " at the indices " << *low
            << " to " << *high;
        },
        "give it an element for every position, hidden or not, or else clamp the index");
    table.condition = 1;
    for (AxisSource& source : table.axes) {
      source.index = substitute(source.index, {SymbolKind::Data, 1}, *index);
    }
    graph_.replaceOperation(id, std::move(view));
  }

  Definer& definer_;
  Graph& graph_;
  std::unordered_map<TensorId, Expr> values_;
};

/// Whether the least error in a floating operand can change the result altogether.
SINTER_DECL bool takesSteps(const Graph& graph, TensorId tensor) {
  const Operation& operation = graph[graph[tensor].definition];
  const auto isReal = [](const Operand& operand) { return isFloating(operand.type); };
  return std::ranges::any_of(operation.operands, isReal) &&
         (info(operation.op).continuity == Continuity::Steps || !isFloating(graph[tensor].dtype));
}

/// The compiler then sees what a score function and its derivative have in common.
SINTER_DECL void multiplyByReciprocal(Operation& division) {
  if (division.op != Op::Div || division.operands[1].tensor) return;
  const Expr inverse =
      realOperation(ExprKind::RealDiv, {realConstant(1), division.operands[1].scalar});
  const double size = std::fabs(std::bit_cast<double>(inverse->value));
  if (inverse.kind() != ExprKind::RealConstant || !(size > 0x1p-60 && size < 0x1p60)) return;
  division.op = Op::Mul;
  division.operands[1].scalar = inverse;
}

}  // namespace hook_folding

SINTER_DECL void foldHooks(Definer& definer, const std::vector<TensorId>& tensors) {
  hook_folding::Folder folder(definer);
  for (const TensorId tensor : tensors) folder.fold(tensor);
  Graph& graph = definer.graph();
  const auto takesSteps = [&](TensorId x) { return hook_folding::takesSteps(graph, x); };
  if (std::ranges::any_of(tensors, takesSteps)) return;
  for (const TensorId tensor : tensors) {
    if (graph[tensor].dtype != DataType::Float32) continue;
    hook_folding::multiplyByReciprocal(graph[graph[tensor].definition]);
  }
}

}  // namespace sinter::detail
