#pragma once

#include <string>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail::cuda {

/// As the driver writes versions: 12.9 is 12090.
int nvrtcRelease();

/// Where the library lies, with a final slash; or nothing.
std::string nvrtcFolder();
/// Opens a shared library from the loader's path, or else from that folder. Null if neither has it.
void* openCompanion(const std::string& name);

/// Every option that compileCubin passes. Capability 90 selects sm_90a.
std::vector<std::string> compileOptions(int computeCapability);

/// The exact NVRTC and its options: all that a cubin depends on besides its source.
std::string compilerIdentity(int computeCapability);

/// Needs no GPU, and may run on several threads at once. Throws CompileError with NVRTC's log.
std::string compileCubin(const std::string& source, int computeCapability,
                         const std::vector<std::string>& extraOptions = {});

struct CompiledKernel {
  std::string cubin, symbol;
};
/// Also finds the symbol of the `__global__` function `entry`, unless that is empty. Given the
/// path of a file that holds the source, the cubin gets line information that refers to it.
CompiledKernel compileKernel(const std::string& source, int computeCapability,
                             const std::string& entry,
                             const std::vector<std::string>& extraOptions = {},
                             const std::string& sourceFile = {});

}  // namespace sinter::detail::cuda
