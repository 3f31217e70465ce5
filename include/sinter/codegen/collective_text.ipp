#pragma once

#include "sinter/codegen/collective_text.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::collective_text {

SINTER_DECL int maskOf(const std::array<bool, 3>& marks) {
  return (marks[0] ? 1 : 0) | (marks[1] ? 2 : 0) | (marks[2] ? 4 : 0);
}

SINTER_DECL std::int64_t constantOrZero(const Expr& extent) {
  return extent.constant().value_or(0);
}

SINTER_DECL std::string_view truth(bool value) { return value ? "true" : "false"; }

SINTER_DECL std::string reducerType(const Collective& collective) {
  const std::string groups = concat("ThreadGroups<", maskOf(collective.threads), ", ",
                                    join(collective.blockDim, ", ", constantOrZero), '>');
  const BlockStep step = blockStepOf(collective);
  switch (step.kind) {
    case BlockStep::Kind::Lone:
      return concat("LoneReducer<", groups, '>');
    case BlockStep::Kind::Warp:
      return concat("WarpReducer<", groups, ", ", step.stride, ", ", step.size, '>');
    case BlockStep::Kind::Row:
      return concat("RowReducer<", groups, '>');
    case BlockStep::Kind::Cells:
      return concat("CellReducer<", groups, ", ", step.fold, '>');
    case BlockStep::Kind::Column:
      break;
  }
  return concat("ColumnReducer<", groups, ", ", step.fold, ", ", truth(step.twoSteps), '>');
}

SINTER_DECL std::string blocksType(const Collective& collective) {
  return collective.inRuns ? concat("BlockRuns<", constantOrZero(collective.gridDim[1]), '>')
                           : concat("BlockGroups<", maskOf(collective.blocks), '>');
}

}  // namespace sinter::detail::collective_text

namespace sinter::detail {

SINTER_DECL std::string collectiveCall(const Collective& collective,
                                       const CollectiveArguments& arguments) {
  using namespace collective_text;
  const std::string reducer = reducerType(collective);
  const std::string shared = sharedBytes(collective).constant() == 0 ? "nullptr" : arguments.shared;
  const std::string opening = concat(", ", truth(collective.repeated), ">(", arguments.value, ", ");
  if (collective.form == CollectiveForm::Block) {
    return concat("blockAllReduce<", reducer, opening, shared, ')');
  }
  if (collective.form == CollectiveForm::Cluster) {
    return concat("clusterAllReduce<", reducer, ", ", constantOrZero(collective.gridDim[0]),
                  opening, shared, ')');
  }
  const std::string common =
      concat('<', reducer, ", ", blocksType(collective), opening, arguments.identity, ", ", shared,
             ", ", arguments.workspace, ", ", arguments.counters);
  if (collective.form == CollectiveForm::GridAll) return concat("gridAllReduce", common, ')');
  return concat("lastBlockReduce", common, ", ", arguments.entry, ')');
}

}  // namespace sinter::detail
