// Differentiates an elementwise expression, from its argument forwards.
#pragma once

#include <numbers>
#include <unordered_map>
#include <unordered_set>

#include "sinter/dsl/attention_functions.hpp"
#include "sinter/dsl/factories.hpp"
#include "sinter/support/error.hpp"

namespace sinter::detail {
namespace derivatives {

/// One operation, with its operands and its result in the type of the derivative.
class Step {
 public:
  Step(const TensorView& result, DataType type)
      : result_(result),
        operation_(Access::graph(result)[Access::graph(result)[Access::id(result)].definition]),
        type_(type) {}

  const Operation& operation() const { return operation_; }

  /// How far the result moves if operand `place` moves by `d`. Ties and corners go as in PyTorch.
  std::optional<TensorView> change(int place, const TensorView& d) const {
    const bool first = place == 0;
    switch (operation_.op) {
      case Op::Copy:
      case Op::Cast:
      case Op::Add:
        return d;
      case Op::Sub:
        return first ? d : -d;
      case Op::Neg:
        return -d;
      case Op::Mul:
        return d * x(1 - place);
      case Op::Div:
      case Op::ExactDiv:
        return first ? d / x(1) : -d * y() / x(1);
      case Op::Where:
        return place == 1 ? where(test(), d, 0) : where(test(), 0, d);
      case Op::Remainder:
        return first ? d : -d * floorDivide(x(0), x(1));
      case Op::Fmod:
        return first ? d : -d * truncDivide(x(0), x(1));
      case Op::Pow:
        return first ? where(x(1) == 0, 0, d * x(1) * pow(x(0), x(1) - 1))
                     : where((x(0) == 0) & (x(1) >= 0), 0, d * y() * log(x(0)));
      case Op::Atan2:
        return d * (first ? x(1) : -x(0)) / (x(0) * x(0) + x(1) * x(1));
      case Op::Copysign:
        return first ? std::optional(d * sign(x(0)) * sign(y())) : std::nullopt;
      case Op::Lerp:
        return d * (first ? 1 - x(2) : place == 1 ? x(2) : x(1) - x(0));
      case Op::Maximum:
      case Op::Minimum:
        return where(x(0) == x(1), d * 0.5, where(x(place) == y(), d, 0));
      case Op::Clamp:
        return where(first        ? (x(0) >= x(1)) & (x(0) <= x(2))
                     : place == 1 ? (x(0) < x(1)) & (x(1) < x(2))
                                  : (x(0) > x(2)) | (x(2) < x(1)),
                     d, 0);
      case Op::Abs:
        return d * sign(x(0));
      case Op::Relu:
        return where(x(0) > 0, d, 0);
      case Op::Reciprocal:
        return -d * y() * y();
      case Op::Sqrt:
        return d * 0.5 / y();
      case Op::Rsqrt:
        return d * -0.5 * y() * y() * y();
      case Op::Exp:
        return d * y();
      case Op::Exp2:
        return d * std::numbers::ln2 * y();
      case Op::Expm1:
        return d * (y() + 1);
      case Op::Log:
        return d / x(0);
      case Op::Log2:
        return d * std::numbers::log2e / x(0);
      case Op::Log1p:
        return d / (x(0) + 1);
      case Op::Sin:
        return d * cos(x(0));
      case Op::Cos:
        return -d * sin(x(0));
      case Op::Tanh:
        return d * (1 - y() * y());
      case Op::Erf:
        return d * (2 * std::numbers::inv_sqrtpi) * exp(-x(0) * x(0));
      case Op::Sigmoid:
        return d * y() * (1 - y());
      case Op::Silu:
        return d * (y() + sigmoid(x(0)) * (1 - y()));
      case Op::Gelu:
        return geluBackward(d, x(0));
      case Op::GeluTanh:
        return geluTanhBackward(d, x(0));
      case Op::GeluBackward:
      case Op::GeluTanhBackward:
        if (first) return pointwise(operation_.op, {d, x(1)}, {});
        fail<DefinitionError>(Access::graph(result_)[Access::id(result_)].definedAt,
                              "attentionBackward: the score function takes the slope of a GELU, "
                              "which has no derivative here",
                              "write that slope with erf, tanh and exp");
      default:  // steps and bits
        return std::nullopt;
    }
  }

 private:
  TensorView typed(const TensorView& tensor) const {
    return tensor.dtype() == type_ ? tensor : cast(tensor, type_);
  }
  TensorView y() const { return typed(result_); }
  TensorView x(int place) const { return typed(operandAt(place)); }
  TensorView test() const { return operandAt(0); }
  TensorView operandAt(int place) const {
    const Operand& operand = operation_.operands[place];
    if (operand.tensor) return Access::tensor(Access::shared(result_), operand.tensor);
    Definer definer("full", {});
    definer.use(result_);
    return definer.define({.operands = {operand}}, operand.type,
                          std::vector<Axis>(result_.rank(), axisOfSize(1)));
  }

  TensorView result_;
  Operation operation_;
  DataType type_;
};

/// Whether the result ignores an operand over whole ranges of values.
SINTER_DECL bool selects(Op op) {
  return op == Op::Where || op == Op::Maximum || op == Op::Minimum || op == Op::Clamp ||
         op == Op::Relu;
}

}  // namespace derivatives

SINTER_DECL std::optional<TensorView> derivative(const TensorView& result,
                                                 const TensorView& argument) {
  const SharedGraph& graph = Access::shared(result);
  Fusion fusion = Access::fusion(graph);
  std::unordered_map<TensorId, TensorView> slopes;
  std::unordered_set<TensorId> selected;  // whose slopes come through a selection
  slopes[Access::id(argument)] =
      full(fusion, std::vector<Scalar>(argument.rank(), 1), 1, argument.dtype());
  for (const TensorId tensor : graph->ancestry({Access::id(result)})) {
    if (tensor <= Access::id(argument) || !isFloating((*graph)[tensor].dtype) ||
        graph->isInput(tensor) || (*graph)[(*graph)[tensor].definition].kind != OpKind::Pointwise) {
      continue;
    }
    const derivatives::Step step(Access::tensor(graph, tensor), argument.dtype());
    for (int place = 0; place < length(step.operation().operands); ++place) {
      const auto known = slopes.find(step.operation().operands[place].tensor);
      if (known == slopes.end()) continue;
      std::optional<TensorView> part = step.change(place, known->second);
      if (!part) continue;
      // What is flat stays so, even where the next slope is infinite, as in sqrt(relu(x)).
      const bool mayBeFlat = selected.contains(known->first);
      if (mayBeFlat) part = where(known->second == 0, 0, *part);
      if (mayBeFlat || derivatives::selects(step.operation().op)) selected.insert(tensor);
      const auto [sum, isFirst] = slopes.emplace(tensor, *part);
      if (!isFirst) sum->second = sum->second + *part;
    }
  }
  const auto found = slopes.find(Access::id(result));
  return found == slopes.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace sinter::detail
