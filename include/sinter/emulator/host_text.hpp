#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "sinter/support/config.hpp"

namespace sinter::detail::emulator {

/// The forbidden bytes after each aligned local array of a kernel.
inline constexpr std::size_t localGapBytes = 32;
inline constexpr const char* descriptorSymbol = "__sinterDescriptor";

struct HostText {
  std::string text;
  bool hasGlobalVariables = false;  // __device__ or __constant__ ones
};

/// CUDA text as C++ for the host: the twins that it names, the text itself, and a Descriptor.
/// Only declarations change, and every line keeps its number. Throws CompileError.
HostText hostTextOf(std::string_view source, const std::string& entry);

/// Writes this process's addresses into a shared object built from such text.
std::string linkHooks(std::string object);

}  // namespace sinter::detail::emulator
