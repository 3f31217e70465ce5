#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sinter/support/config.hpp"

namespace sinter::detail {

/// One named piece of CUDA text: a type, a function or an overload set.
struct DeviceDefinition {
  std::string_view name;
  std::string_view text;
};

/// Functions that hold inline PTX. The emulator has a host twin of each.
std::span<const DeviceDefinition> ptxLibrary();
/// Likewise, for the tensor memory accelerator and for warps with different roles.
std::span<const DeviceDefinition> tileLibrary();
/// Likewise, for the tensor cores.
std::span<const DeviceDefinition> mmaLibrary();
/// The overloads of a name such as wgmmaBf16N256; nothing for any other name.
std::optional<std::string> wgmmaDefinition(std::string_view name);
/// The narrow float types, conversions, and the functions that pointwise operations call.
std::span<const DeviceDefinition> mathLibrary();
/// Vector accesses and index arithmetic.
std::span<const DeviceDefinition> accessLibrary();
/// Reductions across threads and blocks, and the grid barrier.
std::span<const DeviceDefinition> collectiveLibrary();

/// `code` after the definitions that it names, directly or through others, each once and after
/// those that it needs. The PTX functions stand inside `#ifndef SINTER_EMULATED`.
std::string withDeviceLibrary(std::string_view code);

enum class NameOwner {
  Nobody,
  Language,  // a keyword, a macro or a built-in variable
  Cuda,      // a predefined function or vector type
  Library,
};
NameOwner ownerOfName(std::string_view identifier);

/// Whether generated code must not use `identifier` for a tensor: a C++ keyword, or a name that
/// CUDA or the device library defines.
bool isReservedName(std::string_view identifier);

}  // namespace sinter::detail
