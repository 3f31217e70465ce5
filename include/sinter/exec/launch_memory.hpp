// What the emulator lets one launch touch. The frame holds its packed parameters.
#pragma once

#include "sinter/exec/frame.hpp"

namespace sinter::detail {

/// Just the memory that the kernel is given, writable only where its signature says so.
MemoryMap mapMemory(const Variant& variant, const Variant::Launch& launch,
                    const Interface& interface, const Frame& frame);

}  // namespace sinter::detail
