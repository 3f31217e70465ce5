#pragma once

#include "sinter/kernel/launch.hpp"

namespace sinter::detail::emulator {

/// A flag for each byte of `buffer`, set once the byte is written, or null if `allocate` did not
/// make that memory. Throws DeviceError if the buffer runs past the end of its allocation.
unsigned char* writtenFlags(const MemoryMap::Global& buffer);

}  // namespace sinter::detail::emulator
