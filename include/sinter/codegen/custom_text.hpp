#pragma once

#include <string>

#include "sinter/ir/nodes.hpp"

namespace sinter::detail {

/// The source of a Custom operation's kernel, which keeps its line numbers, between assertions that
/// compile only if its parameters fit the operands.
std::string customText(const Operation& operation);

}  // namespace sinter::detail
