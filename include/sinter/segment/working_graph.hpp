#pragma once

#include <string_view>
#include <vector>

#include "sinter/analysis/visible_axes.hpp"
#include "sinter/ir/graph.hpp"
#include "sinter/scalar/facts.hpp"

namespace sinter::detail {

/// A user's graph, simplified for one class of calls:
/// - Every expression is specialized, and an extent that is 0 or 1 is that constant.
/// - No operation with elements reads a tensor without, and no reduction is over under two.
/// - Of equal operations one is left.
/// - The pieces of a cat, and the `x` and `rows` of an IndexCopy, have the result's type.
/// - The indices of an IndexCopy are checked, and -1 wherever a later one is equal.
/// - A user's kernel has blocks to run, and an operand without a tensor for each empty one.
/// - A hook's argument has no operand, and a product of no terms is zero.
/// Tensors keep their ids, but their lists of uses mean nothing.
struct WorkingGraph {
  Graph graph;
  std::vector<TensorId> standIns;  // by tensor of the user's graph: the one that has its value

  WorkingGraph(const Graph& original, Facts& facts);
};

/// `facts.specialize(extent)`, or the constant where that is 0 or 1.
Expr specializedExtent(Facts& facts, const Expr& extent);

bool isCat(const Operation& operation);

/// The name of a Cast that planning adds to store a template's operand, with its `axis` innermost.
inline constexpr std::string_view packingName = "pack";
bool isPacking(const Graph& graph, TensorId tensor);

}  // namespace sinter::detail
