#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "sinter/emulator/host_compiler.hpp"
#include "sinter/support/error.hpp"
#include "sinter/support/text.hpp"

namespace sinter::detail::host {

inline constexpr std::string_view compilerFix =
    "install g++ 12 or later or clang++, or name one in SINTER_HOST_CXX";

SINTER_DECL std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

SINTER_DECL std::string reason(int error) { return std::generic_category().message(error); }

SINTER_DECL std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  for (const char c : text) {
    if (c == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

SINTER_DECL std::string findProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) return access(name.c_str(), X_OK) == 0 ? name : "";
  for (const std::string& folder : split(variable("PATH"), ':')) {
    std::string path = concat(folder, '/', name);
    if (!folder.empty() && access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

SINTER_DECL std::string findCompiler() {
  const std::string chosen = variable("SINTER_HOST_CXX");
  for (const std::string& name : split(chosen.empty() ? "c++\ng++\nclang++" : chosen, '\n')) {
    if (std::string path = findProgram(name); !path.empty()) return path;
  }
  fail<CompileError>({},
                     chosen.empty()
                         ? "the emulator needs a C++ compiler, and PATH has none"
                         : concat("SINTER_HOST_CXX names ", chosen, ", which is no program"),
                     compilerFix);
}

SINTER_DECL bool runProgram(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail<CompileError>({}, concat("cannot start ", words[0], ": ", reason(error)), compilerFix);
  }
  // If the program ignores SIGCHLD the status is lost, and the caller's check of the output
  // decides.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

SINTER_DECL TemporaryFolder::TemporaryFolder() {
  const std::string chosen = variable("TMPDIR");
  const std::string root = chosen.empty() ? "/tmp" : std::filesystem::absolute(chosen).string();
  // The loader takes a path that it has seen before for the same library.
  static std::atomic<unsigned> count = 0;
  path_ = concat(root, "/sinter-", count++, "-XXXXXX");
  if (mkdtemp(path_.data()) == nullptr) {
    fail<CompileError>({}, concat("cannot make a folder in ", root, ": ", reason(errno)),
                       "set TMPDIR to a writable folder");
  }
}

SINTER_DECL TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

SINTER_DECL std::string TemporaryFolder::file(std::string_view name) const {
  return concat(path_, '/', name);
}

}  // namespace sinter::detail::host
