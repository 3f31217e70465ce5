#pragma once

#include "sinter/exec/frame.hpp"

namespace sinter::detail {

/// Calls cuBLASLt if the launch stands for that, and returns whether it did. The frame holds the
/// launch's parameters.
bool launchInLibrary(const Variant::Launch& launch, const Frame& frame, Device device,
                     Stream stream);

}  // namespace sinter::detail
