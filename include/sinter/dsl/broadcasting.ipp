// Defines an elementwise operation: the shape that its operands broadcast to, and their types.
#pragma once

#include <algorithm>
#include <numeric>

#include "sinter/dsl/definer.hpp"
#include "sinter/dsl/promotion.hpp"
#include "sinter/dsl/views.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail {
namespace broadcasting {

/// Widens `root` so that `tensor` broadcasts to it, as `earlier` do.
SINTER_DECL void meet(Definer& definer, std::vector<Axis>& root, const TensorView& tensor,
                      const std::vector<TensorView>& earlier) {
  const std::vector<Axis> axes = definer.axesLike(tensor);
  if (axes.size() > root.size())
    root.insert(root.begin(), axes.size() - root.size(), axisOfSize(1));
  for (int fromEnd = 1; fromEnd <= length(axes); ++fromEnd) {
    Axis& result = root[root.size() - fromEnd];
    const Axis& axis = axes[axes.size() - fromEnd];
    const Expr size = commonExtent(result.size(), axis.size());
    const auto explain = [&](Message& m) {
      for (const TensorView& other : earlier) m << other << " and ";
      m << tensor << " do not broadcast along axis " << -fromEnd;
    };
    for (const Expr& given : {result.size(), axis.size()}) {
      definer.require(Requirement::Kind::BroadcastsTo, given, size, explain,
                      "make the two sizes equal, or one of them 1");
    }
    result = result.isBroadcast() && axis.isBroadcast() ? broadcastOfSize(size) : axisOfSize(size);
  }
}

SINTER_DECL DataType operandType(const Definer& definer, TypeRule rule, DataType promoted) {
  const auto refuseIf = [&](bool wrong, std::string_view fix) {
    if (wrong) definer.refuse(concat("it is not defined for ", toString(promoted)), fix);
  };
  switch (rule) {
    case TypeRule::Numeric:
      refuseIf(promoted == DataType::Bool, "cast to an integer type, or use a logical operation");
      break;
    case TypeRule::FloatOnly:
      refuseIf(!isFloating(promoted), "cast to a floating type");
      break;
    case TypeRule::Bitwise:
      refuseIf(isFloating(promoted), "cast or bitCast to an integer type");
      break;
    case TypeRule::Integer:
      refuseIf(!isInteger(promoted), "cast or bitCast to an integer type");
      break;
    case TypeRule::Floating:
      return isFloating(promoted) ? promoted : DataType::Float32;
    case TypeRule::Logical:
      return DataType::Bool;
    case TypeRule::Special:
    case TypeRule::Any:
    case TypeRule::Selecting:
    case TypeRule::Predicate:
      break;
  }
  return promoted;
}

/// Whether an integer operand that wrapped would spoil more than the result's high bits.
SINTER_DECL bool needsWholeOperands(Op op) {
  constexpr Op divisions[] = {Op::FloorDivide, Op::TruncDivide, Op::Remainder, Op::Fmod,
                              Op::Pow,         Op::ShiftLeft,   Op::ShiftRight};
  return info(op).rule == TypeRule::Selecting || contains(divisions, op);
}

/// The integer `promoted`, or Int64 if that would wrap a Scalar or a tensor without axes.
SINTER_DECL DataType comparedType(DataType promoted, const std::vector<TensorOrScalar>& operands) {
  const auto fits = [&](const TensorOrScalar& operand) {
    Bounds range = {};
    if (const TensorView* const tensor = operand.tensor()) {
      range = {info(tensor->dtype()).lowest, info(tensor->dtype()).highest};
    } else {
      range = Access::expr(*operand.scalar())->bounds;
    }
    return range.low >= info(promoted).lowest && range.high <= info(promoted).highest;
  };
  return std::ranges::all_of(operands, fits) ? promoted : DataType::Int64;
}

}  // namespace broadcasting

SINTER_DECL TensorView withRank(const TensorView& tensor, int rank, Location where) {
  Axes leading(rank - tensor.rank());
  std::iota(leading.begin(), leading.end(), 0);
  return leading.empty() ? tensor : broadcast(tensor, leading, where);
}

SINTER_DECL TensorView pointwise(Definer& definer, Op op,
                                 const std::vector<TensorOrScalar>& operands,
                                 const std::vector<DataType>& types, DataType result) {
  std::vector<Axis> root;
  std::vector<TensorView> tensors;
  for (const TensorOrScalar& operand : operands) {
    if (operand.tensor() == nullptr) {
      definer.use(*operand.scalar());
      continue;
    }
    broadcasting::meet(definer, root, *operand.tensor(), tensors);
    tensors.push_back(*operand.tensor());
  }
  if (tensors.empty()) definer.refuse("no operand is a tensor", "make one with `full`");
  Operation operation{.op = op};
  for (int place = 0; place < length(operands); ++place) {
    const TensorView* tensor = operands[place].tensor();
    if (tensor == nullptr && broadcasting::needsWholeOperands(op)) {
      definer.element(*operands[place].scalar(), types[place]);
    }
    operation.operands.push_back(
        tensor == nullptr ? Operand{.scalar = Access::expr(*operands[place].scalar())}
                          : definer.operand(withRank(*tensor, length(root), definer.where())));
    operation.operands.back().type = types[place];
  }
  return definer.define(std::move(operation), result, root);
}

SINTER_DECL TensorView pointwise(Op op, const std::vector<TensorOrScalar>& operands,
                                 Location where) {
  const OpInfo& row = info(op);
  Definer definer(row.name, where);
  DataType type = broadcasting::operandType(definer, row.rule, resultType(operands, where));
  if (row.rule == TypeRule::Predicate && isInteger(type)) {
    type = broadcasting::comparedType(type, operands);
  }
  const bool roundsScalars = row.rule == TypeRule::Selecting || row.rule == TypeRule::Predicate;
  std::vector<DataType> types;
  types.reserve(operands.size());
  for (const TensorOrScalar& operand : operands) {
    // Like a Scalar, a tensor without axes may be finer than the result, as a loss scale is.
    const bool isOfType = operand.tensor() != nullptr &&
                          (operand.tensor()->rank() > 0 || operand.tensor()->dtype() == type);
    types.push_back(isOfType || roundsScalars ? type : computeType(type));
  }
  return pointwise(definer, op, operands, types,
                   row.rule == TypeRule::Predicate ? DataType::Bool : type);
}

SINTER_DECL TensorView widened(const TensorView& x, Location where) {
  return isNarrowFloat(x.dtype(where)) ? cast(x, DataType::Float32, where) : x;
}

SINTER_DECL TensorView narrowed(const TensorView& last, DataType type, Location where) {
  if (last.dtype() != computeType(type)) return cast(last, type, where);
  Access::graph(last)[Access::id(last)].dtype = type;
  return last;
}

}  // namespace sinter::detail
