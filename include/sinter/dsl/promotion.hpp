#pragma once

#include <vector>

#include "sinter/dsl/pointwise.hpp"

namespace sinter::detail {

/// The type that PyTorch gives two tensors of these types. PyTorch mixes no Float8 type with
/// another type; here that gives the narrowest floating type that holds both.
DataType promote(DataType a, DataType b);

/// The type of an operation on `operands`. Tensors with axes decide it, unless a tensor without
/// axes, or then a scalar, is of a higher kind (Bool, integer, floating).
DataType resultType(const std::vector<TensorOrScalar>& operands, Location where);

}  // namespace sinter::detail
