#pragma once

#include <cstdint>

namespace sinter::detail {

/// The elementwise operations.
enum class Op : std::uint8_t {
  Copy,        // also a broadcast, squeeze, expand, permute or reshape: see Operation
  Cast,        // always rounds to the result's type
  CheckIndex,  // (index, extent, active): the index if in [0, extent); else -1, and if `active`
               // the kernel reports a fault
};

}  // namespace sinter::detail
