#pragma once

#include "sinter/segment/program.hpp"

namespace sinter::detail {

/// Gives each kernel that differs from an earlier one only in its names that one's names, so that
/// the repeated layers of a model have one text and are compiled once.
void shareNames(Program& program);

}  // namespace sinter::detail
