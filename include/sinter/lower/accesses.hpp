#pragma once

#include "sinter/lower/part.hpp"

namespace sinter::detail {

/// The element of `tensor` that its own statement writes.
Element resultAccess(KernelPart& part, TensorId tensor);

/// Whether a loop point that is no element of `tensor` still has a place of its own to write to.
bool hasPlacesForHoles(const KernelPart& part, TensorId tensor);

/// Where along its axis a Scatter stores, or -1.
Expr scatterIndex(const Operation& scatter);

/// Which threads and blocks store a result, where several compute it.
Expr writerPredicate(const KernelPart& part, TensorId tensor);

/// The element of `producer` at `indices`, as the statement of `reader` finds it.
///
/// This is where a schedule is proved right. The indices are taken forward to the loop point at
/// which the producer computes the element. Along each loop that the producer shares or does not
/// store, that point must be the reader's own; along a thread or block type it need not, but then
/// the read needs a barrier and memory that both can reach. Throws ScheduleError otherwise.
Element operandAccess(KernelPart& part, const LoopFrame& reader, TensorId producer,
                      const std::vector<Expr>& indices);

/// How many loops, from the outermost, the statements of two tensors share.
int sharedDepth(const Loops& loops, TensorId a, TensorId b);

}  // namespace sinter::detail
