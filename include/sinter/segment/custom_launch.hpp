// How a user's kernel fits into a plan. It is a task, a group and a launch of its own.
#pragma once

#include "sinter/segment/group.hpp"

namespace sinter::detail {

/// Whether a user's kernel can take the elements at `layout` as they lie: row-major and aligned.
bool suitsCustomKernel(Facts& facts, const Layout& layout, const std::vector<Expr>& extents,
                       DataType type);
/// The same of a box in a storage. One that has no strides yet gets row-major ones if they suit.
bool claimForCustomKernel(Facts& facts, Residence& storage, const std::vector<Expr>& origin,
                          const std::vector<Expr>& box);

/// The first tensor of the chain of reshapes that ends in `tensor`.
TensorId beforeReshapes(const Graph& graph, TensorId tensor);

Group customGroup(const Segmentation& segmentation, int task);
ProgramKernel customLaunch(const Segmentation& segmentation, const Task& task);

}  // namespace sinter::detail
