// Accounts of one launch, for people and for the emulator. The frame holds its packed parameters.
#pragma once

#include <string>

#include "sinter/exec/frame.hpp"

namespace sinter::detail {

std::string describeLaunch(const Variant::Launch& launch, const LaunchConfig& config);
std::string describeArguments(const Variant& variant, const Variant::Launch& launch,
                              const Frame& frame);

/// Just the memory that the kernel is given, writable only where its signature says so.
MemoryMap mapMemory(const Variant& variant, const Variant::Launch& launch,
                    const Interface& interface, const Frame& frame);

}  // namespace sinter::detail
