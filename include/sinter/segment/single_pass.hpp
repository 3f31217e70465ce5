// Pairs of reductions that read their elements twice, and the forms that read them once.
#pragma once

#include "sinter/segment/grouping.hpp"

namespace sinter::detail {

/// Rewrites two kinds of pair in the working graph that `grouping` was made from:
///
///     m = max(x);     s = sum(exp(x - m))   ->   (m, s) by Reducer::MaxSumExp
///     c = sum(x) / n; s = sum((x - c)^2)    ->   s from Reducer::Welford, beside sum(x)
///
/// A pair that shares a kernel is left alone, unless its rows are long and nothing else needs them
/// on chip. Returns whether the graph changed; `segmentation` and `grouping` are then stale.
bool makeSinglePass(Graph& graph, const Segmentation& segmentation, const Grouping& grouping);

}  // namespace sinter::detail
