#pragma once

#include <ostream>

#include "sinter/exec/inspect.hpp"
#include "sinter/support/text.hpp"

namespace sinter {

SINTER_DECL std::string toString(const TensorUse& use) {
  return detail::concat(use.write ? "write" : "read", " of `", use.tensor, "` in ",
                        toString(use.memory), " memory, ", use.vectorBytes, " bytes wide",
                        use.bankConflictWays > 1
                            ? detail::concat(", ", use.bankConflictWays, "-way bank conflict")
                            : "");
}

SINTER_DECL std::string toString(const Inspection& inspection) {
  std::string text = toString(inspection.plan);
  for (std::size_t place = 0; place < inspection.kernels.size(); ++place) {
    const KernelCode& kernel = inspection.kernels[place];
    text += detail::concat("code of kernel ", place, ": ", kernel.blockBarriers,
                           " block barriers, ", kernel.gridBarriers, " grid barriers\n");
    for (const TensorUse& use : kernel.accesses) {
      if (use.memory != MemoryType::Local) text += detail::concat("  ", toString(use), "\n");
    }
  }
  return text;
}

SINTER_DECL std::ostream& operator<<(std::ostream& out, const Inspection& inspection) {
  return out << toString(inspection);
}

}  // namespace sinter
