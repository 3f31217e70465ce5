// The slow path of a call: from checked arguments to kernels. It needs no device.
#pragma once

#include <string>
#include <vector>

#include "sinter/exec/binding.hpp"
#include "sinter/exec/options.hpp"
#include "sinter/segment/program.hpp"

namespace sinter::detail {

/// No plan depends on whether an address is a multiple of more than this.
inline constexpr int largestAlignment = 256;

struct PlannedCall {
  Program program;
  std::vector<std::string> sources;  // one for each kernel
  /// The program serves every call of the same form for which all of these hold.
  std::vector<Expr> guards;
  /// "name: reason", for each of the user's schedulers that did not take the fusion.
  std::vector<std::string> declined;
};

/// Throws for what is wrong whatever the arguments: an illegal schedule, or unusable options.
void checkCompilable(const Fusion& fusion, const CompileOptions& options, Location where);

/// Throws ArgumentError if the arguments break one of the fusion's requirements.
PlannedCall planCall(const Fusion& fusion, const Interface& interface, const Bindings& bound,
                     const CallForm& form, const Target& target, const CompileOptions& options,
                     Location where);

}  // namespace sinter::detail
