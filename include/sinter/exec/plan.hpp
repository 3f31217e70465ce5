#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "sinter/exec/options.hpp"

namespace sinter {

struct KernelPlan {
  std::string scheduler, source;  // the scheduler is "manual" for a hand schedule
  int indexBits = 32;             // or 64
  std::array<std::int64_t, 3> grid = {1, 1, 1}, block = {1, 1, 1};
  std::string name = {};        // of its function in `source`
  std::string parameters = {};  // the scheduler's, printed
  std::string reason = {};      // why it is not part of an earlier kernel
  std::int64_t sharedBytes = 0;
  std::int64_t workBytes = 0;    // of device memory through which its blocks communicate
  std::int64_t zeroedBytes = 0;  // those of them that are zero before and after the kernel
  int clusterSize = 1;
  bool cooperative = false;
};

struct Plan {
  std::vector<KernelPlan> kernels;
  /// Device memory besides inputs, outputs and kernels' workspaces.
  std::int64_t intermediateBytes = 0;
  /// The tensors that a call returns.
  std::vector<TensorSpec> outputs = {};
  /// "name: reason", for each of CompileOptions::schedulers that did not take the fusion.
  std::vector<std::string> declined = {};
  /// Choices that may surprise, such as a cat whose pieces do not write their own slices.
  std::vector<std::string> notes = {};
};
/// Everything but the sources.
std::string toString(const Plan& plan);
std::ostream& operator<<(std::ostream& out, const Plan& plan);

/// What compile() would run for such arguments, with the errors that the call would give. Needs no
/// device and allocates no tensor.
Plan makePlan(const Fusion& fusion, const std::vector<ArgumentSpec>& arguments,
              const Target& target, const CompileOptions& options = {},
              Location where = Location::current());

/// The value of an integer, such as an extent, for such arguments of its fusion.
std::int64_t evaluate(const Scalar& integer, const std::vector<ArgumentSpec>& arguments,
                      Location where = Location::current());

}  // namespace sinter
