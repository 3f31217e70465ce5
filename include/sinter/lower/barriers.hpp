#pragma once

#include "sinter/kernel/kernel.hpp"

namespace sinter::detail {

/// How far the barriers reach that every run of the statement passes.
Reach synchronizes(const Statement& statement);

}  // namespace sinter::detail
