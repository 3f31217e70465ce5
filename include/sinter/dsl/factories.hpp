#pragma once

#include <vector>

#include "sinter/dsl/fusion.hpp"
#include "sinter/dsl/pointwise.hpp"

// Tensors that are computed from their indices alone.

namespace sinter {

TensorView full(Fusion& fusion, const std::vector<Scalar>& sizes, const Scalar& value,
                DataType type, Location where = Location::current());
TensorView fullLike(const TensorView& like, const Scalar& value,
                    Location where = Location::current());
/// 0, 1, ..., length - 1.
TensorView iota(Fusion& fusion, const Scalar& length, DataType type = DataType::Int64,
                Location where = Location::current());
/// Each element's index along `axis`, as Int64, expanded to the shape of `like`.
TensorView iotaLike(const TensorView& like, int axis, Location where = Location::current());

// A random element depends only on the seed, on how many random operations the fusion had before,
// and on its row-major index. The seed is an integer Scalar, or an integer tensor of one element,
// which lets each replay of a CUDA graph draw anew.

/// In [0, 1).
TensorView uniform(Fusion& fusion, const std::vector<Scalar>& sizes, DataType type,
                   const TensorOrScalar& seed, Location where = Location::current());
TensorView uniformLike(const TensorView& like, const TensorOrScalar& seed,
                       Location where = Location::current());
/// With mean 0 and variance 1.
TensorView normal(Fusion& fusion, const std::vector<Scalar>& sizes, DataType type,
                  const TensorOrScalar& seed, Location where = Location::current());
TensorView normalLike(const TensorView& like, const TensorOrScalar& seed,
                      Location where = Location::current());
/// Zeroes each element with `probability`, and divides the others by 1 - probability.
TensorView dropout(const TensorView& x, const Scalar& probability, const TensorOrScalar& seed,
                   Location where = Location::current());

}  // namespace sinter
