#pragma once

#include <array>

#include "sinter/ir/schedule_types.hpp"

namespace sinter {

SINTER_DECL std::string toString(ParallelType type) {
  constexpr std::array names = {"Serial",    "BIDx",   "BIDy",     "BIDz",  "TIDx", "TIDy", "TIDz",
                                "Vectorize", "Unroll", "Unswitch", "Group", "Bulk", "Mma"};
  return names[static_cast<int>(type)];
}

SINTER_DECL std::string toString(MemoryType type) {
  constexpr std::array names = {"Local", "Shared", "Global"};
  return names[static_cast<int>(type)];
}

SINTER_DECL std::string toString(SwizzleType type) {
  constexpr std::array names = {"XOR", "CyclicShift", "ZShape", "Transpose"};
  return names[static_cast<int>(type)];
}

}  // namespace sinter
