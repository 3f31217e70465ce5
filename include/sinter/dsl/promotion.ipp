#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "sinter/dsl/promotion.hpp"

namespace sinter::detail {
namespace promotion {

SINTER_DECL int kindOf(DataType type) {
  if (type == DataType::Bool) return 0;
  return isFloating(type) ? 2 : 1;
}

}  // namespace promotion

SINTER_DECL DataType promote(DataType a, DataType b) {
  if (a == b || promotion::kindOf(a) != promotion::kindOf(b) || sizeOf(a) != sizeOf(b)) {
    return std::max(a, b);
  }
  // Of two types of one kind and size, neither holds the other.
  if (isInteger(a)) return DataType::Int16;
  return sizeOf(a) == 1 ? DataType::Float16 : DataType::Float32;
}

SINTER_DECL DataType resultType(const std::vector<TensorOrScalar>& operands, Location where) {
  std::array<std::optional<DataType>, 3> byPriority;
  for (const TensorOrScalar& operand : operands) {
    const TensorView* tensor = operand.tensor();
    DataType type = tensor != nullptr ? tensor->dtype(where) : operand.scalar()->dtype();
    if (tensor == nullptr && isFloating(type)) type = DataType::Float32;
    std::size_t priority = 2;
    if (tensor != nullptr) priority = tensor->rank() > 0 ? 0 : 1;
    byPriority[priority] = promote(byPriority[priority].value_or(type), type);
  }
  DataType result = DataType::Bool;
  for (const std::optional<DataType>& type : byPriority) {
    if (type && promotion::kindOf(*type) > promotion::kindOf(result)) result = *type;
  }
  return result;
}

}  // namespace sinter::detail
