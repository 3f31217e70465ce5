#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "sinter/emulator/machine.hpp"

namespace sinter::detail::emulator {

/// A function of this library that kernels call. It takes at most four integers or pointers.
struct Hook {
  std::string name;
  Address address;
  /// For the kernel's text, with @ for the name. Empty if only the compiler's instrumentation calls
  /// it.
  std::string_view declaration;
};

std::span<const Hook> hooks();

/// Receives the shared variables that a kernel declares as it is loaded on this host thread.
inline thread_local std::vector<SharedVariable>* variablesBeingLoaded = nullptr;

}  // namespace sinter::detail::emulator
