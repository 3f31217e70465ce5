// Tensor cores in a hand schedule. For a product that sinter schedules, use `matmul`.
#pragma once

#include "sinter/dsl/tensor_view.hpp"

namespace sinter {

/// The sum over `axes` of `a * b`, in Float32. Both are Float16 or both BFloat16, and they
/// broadcast. An axis that only one of them has is an M or an N axis, and one that both have is a K
/// axis if it is summed and a batch axis if not.
TensorView mma(const TensorView& a, const TensorView& b, const Axes& axes,
               Location where = Location::current());

/// Gives the last three loops of an `mma` to one warp's instruction. They must be 16 rows, 8
/// columns and 16 steps of the sum, `[16, 8, r16]`, and become `[r16 Mma, 32 TIDx, 2 Mma, 2 Mma]`:
/// a lane holds two neighbouring columns in each of two rows.
void scheduleMmaTile(const TensorView& tensor, Location where = Location::current());

}  // namespace sinter
