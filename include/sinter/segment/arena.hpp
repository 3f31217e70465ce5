#pragma once

#include "sinter/segment/storage.hpp"

namespace sinter::detail {

/// Numbers the intermediates that the program's kernels use, and places them in one arena. Two
/// share memory if no kernel runs while both are live.
void planArena(Program& program, const Storages& storages);

}  // namespace sinter::detail
