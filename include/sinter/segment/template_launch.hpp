#pragma once

#include <optional>

#include "sinter/segment/grouping.hpp"

namespace sinter::detail {

/// Gives the templates of `grouping` the packed operands that their families ask for, in the
/// working graph that it was made from. Returns whether the graph changed; `segmentation` and
/// `grouping` are then stale.
bool packOperands(Graph& graph, const Segmentation& segmentation, const Grouping& grouping);

/// The kernel of a group that holds a template. Nothing, with the reason in `error`, if the group
/// must be cut.
std::optional<ProgramKernel> templateLaunch(const Segmentation& segmentation, const Group& group,
                                            const SymbolNamer& symbolName, std::string& error);

}  // namespace sinter::detail
