#pragma once

#include <string_view>

#include "sinter/support/config.hpp"

namespace sinter::detail {

/// What SINTER_DUMP, a list of names separated by commas, can select.
enum class Dump {
  Fusion,
  Propagation,
  Plan,
  Kernel,
  Passes,
  Cuda,
  Ptx,
  Options,
  Tuning,
  Cache,
  Launch,
  Arguments
};

/// Reads SINTER_DUMP on first use. An unknown name is an ArgumentError that lists the valid ones.
bool dumping(Dump what);

/// Writes one titled section to standard error, whole even if other threads dump too.
void dump(Dump what, std::string_view title, std::string_view text);

/// Replaces what SINTER_DUMP selected.
void selectDumps(std::string_view names);

}  // namespace sinter::detail
