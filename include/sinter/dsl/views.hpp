#pragma once

#include <cstdint>
#include <vector>

#include "sinter/dsl/scalar.hpp"
#include "sinter/dsl/tensor_view.hpp"

// Operations that only change where elements are found. None makes a copy in memory. Sizes that
// cannot fit are a DefinitionError, or if they are dynamic, an ArgumentError at the call.

namespace sinter {

/// Adds axes of extent 1, given by their places in the result.
TensorView broadcast(const TensorView& x, const Axes& newAxes,
                     Location where = Location::current());
TensorView unsqueeze(const TensorView& x, int axis, Location where = Location::current());
/// Removes an axis of extent 1. Any other constant extent is kept, as in PyTorch; a dynamic one
/// must be 1 in every call.
TensorView squeeze(const TensorView& x, int axis, Location where = Location::current());
/// Repeats axes of extent 1, and may add leading axes. A size of -1 keeps an extent.
TensorView expand(const TensorView& x, const std::vector<Scalar>& sizes,
                  Location where = Location::current());
/// The same elements in the same row-major order. One size may be -1, and is inferred.
TensorView reshape(const TensorView& x, const std::vector<Scalar>& sizes,
                   Location where = Location::current());
TensorView permute(const TensorView& x, const Axes& newToOld, Location where = Location::current());
TensorView transpose(const TensorView& x, int a, int b, Location where = Location::current());

TensorView flip(const TensorView& x, int axis, Location where = Location::current());
/// x[start:stop:step] along `axis`, as in Python: negative bounds count from the end, and bounds
/// past an end are clamped.
TensorView slice(const TensorView& x, int axis, const Scalar& start, const Scalar& stop,
                 std::int64_t step = 1, Location where = Location::current());
/// Slices of ceilDiv(extent, count) elements, the last perhaps shorter. A constant extent gives
/// only as many as it fills; a dynamic one always gives `count`, of which the last may be empty.
std::vector<TensorView> chunk(const TensorView& x, int count, int axis,
                              Location where = Location::current());
/// A negative amount removes elements.
TensorView pad(const TensorView& x, int axis, const Scalar& before, const Scalar& after,
               const Scalar& value = 0, Location where = Location::current());
TensorView cat(const std::vector<TensorView>& pieces, int axis,
               Location where = Location::current());

// Indices are integers. One outside [0, extent) touches no memory: it reads as zero or writes
// nothing, and the next synchronisation throws.

/// Replaces `axis` by the axes of `indices`, as an embedding does.
TensorView indexSelect(const TensorView& x, int axis, const TensorView& indices,
                       Location where = Location::current());
/// Has the shape of `indices`; along axis 1, result[i][j] = x[i][indices[i][j]].
TensorView gather(const TensorView& x, int axis, const TensorView& indices,
                  Location where = Location::current());
/// `x` with its row indices[k] replaced by row k of `rows`; of equal indices, the last wins. As an
/// update of `x` it writes only those rows, even where the result is read too.
TensorView indexCopy(const TensorView& x, int axis, const TensorView& indices,
                     const TensorView& rows, Location where = Location::current());

}  // namespace sinter
