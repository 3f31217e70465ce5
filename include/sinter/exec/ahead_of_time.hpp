// Executables that are compiled on one machine and run on another.
#pragma once

#include <string>
#include <vector>

#include "sinter/exec/executable.hpp"

namespace sinter {

/// Plans and compiles the variants that serve `calls`, and saves them in one file. Needs no device.
///
/// A call that lists the inputs stands for an allocating call, and for runInto with outputs that
/// are row-major or laid out as that call's. One that lists the outputs too stands for that
/// runInto.
void compileToFile(const std::string& path, const Fusion& fusion,
                   const std::vector<std::vector<ArgumentSpec>>& calls, const Target& target,
                   const CompileOptions& options = {}, Location where = Location::current());

/// Loads what compileToFile or Executable::save wrote. On a GPU it never compiles, and a call that
/// no saved variant serves is an ArgumentError. The file holds code, so it must be one you trust.
Executable loadExecutable(const std::string& path, Device device,
                          Location where = Location::current());

}  // namespace sinter
