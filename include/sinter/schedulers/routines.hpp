#pragma once

#include <vector>

#include "sinter/schedulers/problem.hpp"

namespace sinter {
class Fusion;
class TensorView;
}  // namespace sinter

namespace sinter::detail {

/// The copy that carries out an access: the one to vectorize or unroll.
struct Mover {
  MemoryAccess access;
  /// For a load, the Local tensor that it fills. For a store, the output.
  TensorId tensor;
};

struct Movers {
  std::vector<Mover> loads, stores;  // in the order of the problem's
};

/// Gives every access a copy of its own: cacheAfter on the inputs that are used, cacheFork on the
/// outputs that have uses, and cacheBefore on the outputs. A View that loads, a Scatter and an
/// output that is already a plain copy of a Local tensor are kept as they are.
Movers cacheInputsAndOutputs(Fusion& fusion, const Problem& problem);

/// Reorders the loop domain of `tensor`, as yet untransformed, so that the axes of the space come
/// in `order`, and any others last. `axes` says where each of its axes lies.
void arrangeAxes(const TensorView& tensor, const std::vector<int>& axes,
                 const std::vector<int>& order);

/// Merges `count` loop axes from `first` on into one.
void mergeAxes(const TensorView& tensor, int first, int count);

/// Makes the loop axis at `axis` move `width` elements at a time, splitting it if it is longer, in
/// VectorMode::Ragged. A width of 1 changes nothing.
void vectorizeAxis(const TensorView& mover, int axis, int width);

/// The place of the last loop axis that is not a broadcast, or -1.
int lastRealAxis(const TensorView& tensor);

/// The handle of a tensor of `fusion`.
TensorView handleOf(const Fusion& fusion, TensorId tensor);

/// Inlines all that is connected to `reference` at `position`, so that every load is issued before
/// any is used; then all but the movers as deeply as they go.
void inlineAroundMovers(const Fusion& fusion, const TensorView& reference, int position,
                        const std::vector<TensorId>& movers);

/// The axes of the space, outermost first, by the strides of the large accesses. For a canonical
/// graph that is 0, 1, 2...
std::vector<int> memoryOrder(const Problem& problem);

}  // namespace sinter::detail
