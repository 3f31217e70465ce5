#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/exec/executable.hpp"

namespace sinter::harness {

/// The outcome of a check. If it failed, the message says how.
struct Report {
  bool ok = true;
  std::string message = {};

  explicit operator bool() const { return ok; }
};
std::ostream& operator<<(std::ostream& out, const Report& report);

/// Compiles and runs the fusion, and compares its outputs and updated inputs with the reference
/// evaluator's, to within the error that the evaluator allows each element. The arguments end as
/// they began. Errors from compiling and running are thrown, not reported.
Report validate(const Fusion& fusion, const std::vector<Argument>& arguments, Device device,
                const CompileOptions& options = {}, Location where = Location::current());

/// The same for an executable compiled from `fusion`, whose variants serve one call after another.
Report validate(const Fusion& fusion, const std::vector<Argument>& arguments,
                const Executable& executable, Location where = Location::current());

}  // namespace sinter::harness
