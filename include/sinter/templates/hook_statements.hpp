#pragma once

#include <map>
#include <vector>

#include "sinter/dsl/kernel_template.hpp"
#include "sinter/templates/problem.hpp"

namespace sinter::detail {

/// One hook as statements, and what its caller hands it, in that order.
struct HookStatements {
  /// Of an epilogue: variables that say whether the other indices, and the lanes, are in range.
  std::vector<Expr> inside = {};
  std::vector<BufferId> targets = {};  // pointers to fill
  std::vector<BufferId> values = {};
  std::vector<Expr> indices = {};  // variables, or 0; along the lanes, in units of all of them
  int laneAxis = -1;
  BufferId returned = {};
  Block body = {};
};

/// What the hooks of one kernel share.
struct HookKernel {
  Kernel kernel;
  std::map<std::pair<int, DataType>, BufferId> globals;  // by Layout buffer and type
};

/// `valueTypes` are those of the values that the template passes.
HookStatements lowerHook(HookKernel& all, Facts& facts, const Hook& hook, const HookCode& code,
                         const std::vector<Expr>& sizes, const std::vector<DataType>& valueTypes);

}  // namespace sinter::detail
