// Finds and runs the host's C++ compiler.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sinter/support/config.hpp"

namespace sinter::detail::host {

/// Of the environment; empty if it is not set.
std::string variable(const char* name);
/// What an errno means.
std::string reason(int error);
std::vector<std::string> split(std::string_view text, char separator);

/// The path of a program, or nothing.
std::string findProgram(const std::string& name);
/// Throws CompileError if there is none.
std::string findCompiler();
/// Runs a program with its output in the file `log`, and returns whether it succeeded.
bool runProgram(std::vector<std::string> words, const std::string& log);

/// A new folder under TMPDIR, which goes with all that it holds. Throws CompileError.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string file(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace sinter::detail::host
