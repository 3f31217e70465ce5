#pragma once

#include <string>

#include "sinter/kernel/kernel.hpp"

namespace sinter::detail {

/// `unaliased` makes the pointer to a buffer `__restrict__`.
std::string cudaParameterType(const Parameter& parameter, bool unaliased);

/// The kernel as CUDA source that includes no header, with the device functions that it uses.
std::string cudaText(const Kernel& kernel);

}  // namespace sinter::detail
