#pragma once

#include <vector>

#include "sinter/analysis/linear.hpp"

namespace sinter::detail {

/// A space whose axes are those of another, in a new order and with neighbours joined.
struct JoinedSpace {
  std::vector<Expr> extents;
  std::vector<Expr> oldIndex;  // what stands for each old index in the expressions that were shown
  std::vector<int> newAxis;    // by old axis

  AxisSet carry(AxisSet old) const;
};

/// Puts the axes in `order`, and joins two neighbours wherever `expressions` depend on them only
/// through `outer * extent + inner`, and each of `sets` has both or neither.
JoinedSpace joinAxes(Facts& facts, const std::vector<Expr>& extents, const std::vector<int>& order,
                     const std::vector<Expr*>& expressions, const std::vector<AxisSet>& sets);

}  // namespace sinter::detail
