#pragma once

#include <string>

#include "sinter/kernel/kernel.hpp"

namespace sinter::detail {

/// Statements of `kernel` as an indented loop nest, for people.
std::string loopText(const Kernel& kernel, const Block& block);

}  // namespace sinter::detail
